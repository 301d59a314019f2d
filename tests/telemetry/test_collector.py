"""Whatever the collector does, calls go on, little is said, and export resumes."""

import os
import socket

import pytest

from mcp_otel.core import names
from tests.support.collector import Collector
from tests.support.host import NO_LONG_WAIT_S

TOOLS = """
    @mcp.tool()
    def work(n: int = 1, text: str = "working") -> str:
        for _ in range(n):
            log.info(text)
        return "done"
"""
QUICK = {
    "OTEL_BSP_SCHEDULE_DELAY": "20",
    "OTEL_BLRP_SCHEDULE_DELAY": "20",
    "OTEL_METRIC_EXPORT_INTERVAL": "100",
    "OTEL_EXPORTER_OTLP_TIMEOUT": "0.5",
}


@pytest.fixture
def refusing():
    """A port of ours that nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def own_lines(host):
    return [line for line in host.lines if '"logger":"app"' not in line]


@pytest.mark.parametrize("fault", ["refuses", "refuses grpc", "hangs", 429, 503, 400])
def test_a_failing_collector_costs_a_few_lines_and_no_slow_exit(server, collector, refusing, fault):
    env = {}
    if fault == "hangs":
        collector.answering.clear()
    elif isinstance(fault, int):
        collector.status = fault
    else:
        env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        env["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc" if "grpc" in fault else ""

    with server(TOOLS, **env) as host:
        for _ in range(40):
            assert host.call("work", n=500).text == "done"

    assert host.exit_s < NO_LONG_WAIT_S
    assert len(host.logged("working")) == 20_000
    assert 1 <= len(own_lines(host)) <= 4, own_lines(host)
    assert "mcp-otel check" in own_lines(host)[0]
    assert "Traceback" not in host.stderr


def test_export_resumes_when_the_collector_returns_and_the_loss_is_counted(server, refusing):
    port = refusing.getsockname()[1]
    with server(TOOLS, OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{port}", **QUICK) as host:
        host.call("work", text="lost")
        host.wait_for_stderr("logs could not be exported")
        host.wait_for_stderr("metrics could not be exported")
        refusing.close()
        with Collector(port) as returned:
            host.call("work", text="kept")
            host.wait_for_stderr("the export of logs works again")
            host.stop()

    assert [record.body for record in returned.logs] == ["kept"]
    lost = {names.SIGNAL: "logs", names.REASON: "export_failed"}
    assert returned.total(names.DROPPED.name, lost) == 1


def test_the_queue_is_bounded_while_the_collector_hangs(server, collector):
    collector.answering.clear()
    with server(TOOLS, OTEL_METRIC_EXPORT_INTERVAL="100") as host:
        host.call("work", n=3000, text="x" * 16_000)
        collector.answering.set()
        dropped = lambda: collector.total(names.DROPPED.name, {names.SIGNAL: "logs"})  # noqa: E731
        collector.wait_for(lambda: len(collector.logs) + dropped() == 3000)

    assert 0 < len(collector.logs) * 16_000 < 36 << 20  # The queue, and the batch on its way.


def test_every_span_and_record_of_3000_calls_arrives_or_is_counted(server, refusing):
    port = refusing.getsockname()[1]
    with server(TOOLS, OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{port}", **QUICK) as host:
        for _ in range(30):
            for request in [host.start("work") for _ in range(100)]:
                host.reply(request)
        refusing.close()
        with Collector(port) as returned:

            def accounted_for():
                lost = returned.totals_by(names.DROPPED.name, names.SIGNAL)
                spans, logs = len(returned.spans), len(returned.logs)
                return spans + lost.get("spans", 0), logs + lost.get("logs", 0)

            returned.wait_for(lambda: min(accounted_for()) >= 3000)
            host.stop()

    assert accounted_for() == (3002, 3000)  # With the handshake's two messages.
    assert returned.total(names.DROPPED.name) > 0
    assert returned.total(names.OPERATION_DURATION.name, {names.TOOL: "work"}) == 3000


FORKING = """
    import multiprocessing, time

    @mcp.tool()
    def fork() -> float:
        child = multiprocessing.get_context("fork").Process(target=logging.warning, args=["child"])
        began = time.monotonic()
        child.start()
        child.join()
        return time.monotonic() - began
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")
def test_a_child_does_not_wait_for_a_collector_that_is_known_to_hang(server, collector):
    collector.answering.clear()
    with server(TOOLS + FORKING, **QUICK) as host:
        host.call("work")
        host.wait_for_stderr("logs could not be exported")
        waited_s = [float(host.call("fork").text) for _ in range(5)]

    assert min(waited_s) < 0.5  # A single try would take as long as that to time out.
    assert len(host.logged("child")) == 5
