"""The Collector's configuration under raw OTLP, at rates that real servers would not reach."""

import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.stack.programs import Otelcol, Prometheus, free_port, run, wait_until
from tests.stack.queries import find
from tests.support.collector import Collector
from tests.support.process import bare_environment

DELTA, CUMULATIVE = 1, 2


def attributes(pairs):
    return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]


def post(otelcol, signal, body):
    requests.post(f"{otelcol.endpoint}/v1/{signal}", json=body, timeout=60).raise_for_status()


def send_requests(
    otelcol, server, process, count, temporality=DELTA, age_s=0, about=None, was=None
):
    """Report requests as one of a server's processes, which differ in all that they may.

    With `was`, they are a pair of cumulative points, as mcp-otel sends by default.
    """
    now = time.time_ns()
    point = {
        "attributes": attributes({"mcp_otel.server.name": server}),
        "startTimeUnixNano": now - (age_s + 1) * 10**9,
        "timeUnixNano": now - age_s * 10**9,
        "count": count,
        "sum": count / 2,
        "explicitBounds": [1],
        "bucketCounts": [count, 0],
    }
    points = [point]
    if was is not None:
        temporality, about = CUMULATIVE, {"mcp_otel.metrics.paired": "true"}
        points = [point | {"count": n, "bucketCounts": [n, 0]} for n in (was, was + count)]
    metric = {
        "name": "mcp.server.operation.duration",
        "unit": "s",
        "histogram": {"aggregationTemporality": temporality, "dataPoints": points},
    }
    resource = attributes(
        {"service.name": server, "service.instance.id": str(process), **(about or {})}
    )
    scoped = {"scope": {"name": "mcp_otel", "version": f"0.{process}"}, "metrics": [metric]}
    batch = {"resource": {"attributes": resource}, "scopeMetrics": [scoped]}
    post(otelcol, "metrics", {"resourceMetrics": [batch]})


@pytest.fixture
def backend_port():
    return free_port()


@pytest.fixture
def otelcol(tmp_path, backend_port):
    with Otelcol(tmp_path, *[f"http://127.0.0.1:{backend_port}"] * 2) as otelcol:
        yield otelcol


@pytest.mark.parametrize("was", [None, 40], ids=["deltas", "pairs"])
def test_parallel_processes_with_disagreeing_clocks_make_one_exact_series(otelcol, was):
    def send(process):
        send_requests(otelcol, "s", process, count=3, age_s=process * 7 % 600, was=was)

    def totals():
        text = otelcol.metrics()
        return re.findall(r"^mcp_server_operation_duration_seconds_count\{.*\} (.*)", text, re.M)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(send, range(1000)))

    wait_until(lambda: totals() == ["3000"], "one total of 3000", timeout_s=30)


def test_the_environment_in_either_spelling_and_the_version_become_short_labels(otelcol):
    def labels():
        names = "deployment_environment_name|service_version"
        return set(re.findall(rf'({names})="(.*?)"', otelcol.metrics()))

    send_requests(otelcol, "s", 1, 1, about={"deployment.environment": "older"})
    long = {"deployment.environment.name": "newer", "service.version": "é" * 5000}
    send_requests(otelcol, "s", 2, 1, about=long)

    wait_until(lambda: len(labels()) == 3, "the labels", timeout_s=30)
    assert {value for _, value in labels()} == {"older", "newer", "é" * 64}


def test_two_collectors_and_cumulative_senders_are_counted_exactly(otelcol, tmp_path, backend_port):
    (tmp_path / "second").mkdir()
    with (
        Otelcol(tmp_path / "second", *[f"http://127.0.0.1:{backend_port}"] * 2) as second,
        Prometheus(tmp_path, otelcol, second) as prometheus,
    ):
        for process in range(10):
            send_requests((otelcol, second)[process % 2], "balanced", process, 3)
            send_requests(otelcol, "cumulative", process, 5, CUMULATIVE)
            send_requests((otelcol, second)[process % 2], "paired", 0, 2, was=2 * process)
        prometheus.wait_for("sum(mcp_server_operation_duration_seconds_count) == 100")

        query = find("overview/Methods/Requests").text()
        counted = prometheus.values(query, "mcp_otel_server_name")

    assert counted == {("balanced",): 30, ("cumulative",): 50, ("paired",): 20}


@pytest.mark.parametrize("end", [Otelcol.stop, Otelcol.kill], ids=["SIGTERM", "SIGKILL"])
def test_what_was_accepted_outlives_the_collector(otelcol, backend_port, end):
    # More requests than the default queue holds, and more bytes than fit one batch.
    sent = [str(number) for number in range(1200)]
    padding = attributes({"padding": "x" * 4000})
    for name in sent:
        record = {"body": {"stringValue": name}, "attributes": padding}
        span = {"name": name, "traceId": "ab" * 16, "spanId": f"{int(name) + 1:016x}"}
        post(otelcol, "logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})
        post(otelcol, "traces", {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})

    end(otelcol)
    with Collector(backend_port) as backend:
        otelcol.start()
        backend.wait_for(lambda: min(len(backend.logs), len(backend.spans)) >= len(sent), 60)

    assert sorted((record.body for record in backend.logs), key=int) == sent
    assert sorted((span.name for span in backend.spans), key=int) == sent


def test_the_applications_own_instruments_are_merged_too(otelcol):
    program = """if True:
        import mcp_otel
        from opentelemetry import metrics
        mcp_otel.setup()
        meter = metrics.get_meter("app")
        for value in (1, 900.5):
            meter.create_counter("rows").add(value)
            meter.create_histogram("wait").record(value)
            meter.create_up_down_counter("open").add(1)
            mcp_otel.flush(30)
    """
    env = bare_environment() | {"OTEL_EXPORTER_OTLP_ENDPOINT": otelcol.endpoint}
    for _ in range(2):
        run(sys.executable, "-c", program, env=env)

    def totals():
        return sorted(
            re.findall(r"^(rows_total|wait_count|open)\{.*\} (.*)", otelcol.metrics(), re.M)
        )

    expected = [("open", "2"), ("rows_total", "1803"), ("wait_count", "4")]
    wait_until(lambda: totals() == expected, "one total of each", timeout_s=30)
