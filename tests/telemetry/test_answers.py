"""An endpoint's answer is read as OTLP says: a loss is never counted as delivered."""

import socket
import time
import urllib.request

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from mcp_otel.core import names
from tests.support.collector import Collector

TOOLS = """
    @mcp.tool()
    async def work(n: int = 1) -> str:
        for _ in range(n):
            log.info("working")
        return "done"

    @mcp.tool()
    def flush(timeout_s: float) -> str:
        return str(mcp_otel.flush(timeout_s))
"""
ONLY_LOGS = {"OTEL_TRACES_EXPORTER": "none", "OTEL_METRICS_EXPORTER": "none"}


def test_a_redirect_is_followed_but_credentials_stay_at_their_origin(server, collector):
    with Collector() as other:
        collector.status, collector.reply = 307, ({"Location": other.endpoint + "{path}"}, b"")
        with server(TOOLS, OTEL_EXPORTER_OTLP_HEADERS="authorization=a,x-team-key=b") as host:
            host.call("work")
            assert host.call("flush", timeout_s=30).text == "True"

    assert [record.body for record in other.logs] == ["working"]
    assert {sent["x-team-key"] for sent in collector.headers} == {"b"}
    assert {(sent["authorization"], sent["x-team-key"]) for sent in other.headers} == {(None, None)}


@pytest.mark.parametrize(
    "status, reply, said",
    [
        (302, ({"Location": "/login"}, b""), "5 log records did not reach"),
        (200, ({"Content-Type": "text/html"}, b"<p>Log in</p>"), "5 log records did not reach"),
        (
            200,
            (
                {"Content-Type": "application/x-protobuf"},
                ExportLogsServiceResponse(
                    partial_success={"rejected_log_records": 2, "error_message": "too old"}
                ).SerializeToString(),
            ),
            "2 log records did not reach",
        ),
    ],
    ids=["302", "web page", "partial success"],
)
def test_what_was_not_taken_is_said_to_be_lost(server, collector, status, reply, said):
    collector.status, collector.reply = status, reply
    with server(TOOLS, OTEL_BLRP_SCHEDULE_DELAY="600000", **ONLY_LOGS) as host:
        host.call("work", n=5)
        assert host.call("flush", timeout_s=30).text == "False"

    assert said in host.lines[-1]


def test_retry_after_is_waited_for_and_the_batch_kept(server, collector):
    collector.status, collector.reply = 429, ({"Retry-After": "3"}, b"")
    with server(TOOLS, OTEL_EXPORTER_OTLP_TIMEOUT="1", **ONLY_LOGS) as host:
        host.call("work")
        host.wait_for_stderr("HTTP 429")
        refused, collector.status = time.monotonic(), 200
        collector.wait_for(lambda: collector.logs)

    assert time.monotonic() - refused > 2
    assert len(collector.headers) == 2
    assert "was lost" not in host.stderr


def test_a_timeout_above_120_is_milliseconds(server, collector):
    collector.answering.clear()
    with server(TOOLS, OTEL_EXPORTER_OTLP_TIMEOUT="500", **ONLY_LOGS) as host:
        host.call("work")
        host.wait_for_stderr("no answer in time")


def test_the_last_line_counts_all_that_a_refusing_collector_cost(server, collector):
    collector.status = 400
    with server(TOOLS) as host:
        for _ in range(300):
            host.call("work", n=10)

    # The handshake adds a span for its request and one for its notification.
    assert "302 spans, 3,000 log records" in host.lines[-1]


def test_a_slow_collector_gets_a_burst_of_15000_lines(server, collector):
    collector.delay_s = 0.6
    with server(TOOLS) as host:
        host.call("work", n=15_000)
        assert host.call("flush", timeout_s=55).text == "True"

    assert len(collector.logs) == 15_000
    assert collector.total(names.DROPPED.name) == 0


def test_a_standard_variable_that_has_no_effect_is_named_once(server):
    with server(TOOLS, OTEL_CONFIG_FILE="otel.yaml") as host:
        host.call("work")

    assert host.stderr.count("OTEL_CONFIG_FILE has no effect") == 1


def test_prometheus_scrapes_on_loopback_and_a_taken_port_costs_one_warning(server):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {"OTEL_METRICS_EXPORTER": " Prometheus", "OTEL_EXPORTER_PROMETHEUS_PORT": str(port)}
    with server(TOOLS, **env) as first, server(TOOLS, **env) as second:
        first.call("work")
        assert second.call("work").text == "done"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()

    (count,) = [
        line
        for line in page.splitlines()
        if line.startswith("mcp_server_operation_duration_seconds_count") and '"work"' in line
    ]
    assert count.endswith(" 1.0")
    assert "cannot listen" not in first.stderr
    assert second.stderr.count(f"cannot listen on 127.0.0.1:{port}") == 1


def test_a_partial_rejection_over_grpc_is_a_loss(server, collector):
    partly = ExportLogsServiceResponse(partial_success={"rejected_log_records": 2})
    collector.reply = {}, partly.SerializeToString()
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.grpc_endpoint(),
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_BLRP_SCHEDULE_DELAY": "600000",
    }
    with server(TOOLS, **env, **ONLY_LOGS) as host:
        host.call("work", n=5)
        assert host.call("flush", timeout_s=30).text == "False"

    assert "2 log records did not reach" in host.lines[-1]


def test_prometheus_without_its_extra_costs_one_warning(server, collector):
    hidden = "sys.modules['opentelemetry.exporter.prometheus'] = None"
    with server(TOOLS, before=hidden, OTEL_METRICS_EXPORTER="prometheus,otlp") as host:
        assert host.call("work").text == "done"

    assert host.stderr.count("Install mcp-otel[prometheus]") == 1
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "work"}) == 1
