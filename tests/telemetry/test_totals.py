"""Cumulative totals, sent as pairs of points, and the counters that show a process's life."""

import subprocess
import sys
import time

import pytest

from mcp_otel.core import names
from mcp_otel.telemetry.export import pairs
from mcp_otel.telemetry.export.pairs import Pairs
from tests.support.process import environment

KEY = (names.DROPPED.name, ())
TOOLS = """
    from opentelemetry import metrics

    @mcp.tool()
    async def work() -> str:
        meter = metrics.get_meter("app")
        meter.create_counter("app.rows").add(2)
        meter.create_histogram("app.wait").record(0.5)
        return "done"
"""


def export(sent, total, repeats=False):
    sent.begin(repeats=repeats)
    return sent.points(KEY, total, total, 0)


def amounts(points):
    return [point.amount for point in points]


def test_growth_is_a_pair_and_an_idle_total_is_sent_only_to_keep_it_alive(monkeypatch):
    sent = Pairs()
    exports = [export(sent, 3), export(sent, 3), export(sent, 3, repeats=True), export(sent, 5)]
    monkeypatch.setattr(pairs, "monotonic", lambda: time.monotonic() + 121)
    exports.append(export(sent, 5))

    assert list(map(amounts, exports)) == [[0, 3], [], [3], [3, 5], [5]]
    assert len({point.start_ns for points in exports for point in points}) == 1


def test_times_rise_by_whole_milliseconds_whatever_the_clock_does(monkeypatch):
    sent, times, hour_ns = Pairs(), [], 3600 * 10**9
    now_ns = time.time_ns()
    for total, clock_ns in enumerate([now_ns, now_ns, now_ns - hour_ns, now_ns + 8 * hour_ns], 1):
        monkeypatch.setattr(pairs, "time_ns", lambda clock_ns=clock_ns: clock_ns)
        times += [point.end_ns // 10**6 for point in export(sent, total)]

    assert times == sorted(set(times))
    assert times[-1] - times[-2] == 10_000  # No point is from before the sleep.


def test_growth_that_was_lost_can_be_sent_again():
    sent = Pairs()
    export(sent, 3), export(sent, 5)
    sent.send_again(names.DROPPED.name)

    assert amounts(export(sent, 6)) == [3, 6]


@pytest.mark.parametrize(
    "aggregation", ["explicit_bucket_histogram", "base2_exponential_bucket_histogram"]
)
def test_our_totals_and_the_applications_begin_at_zero_and_outlast_idle_intervals(
    server, collector, aggregation
):
    def values(name):
        found = (point for point in collector.sent_points if point.name == name)
        return [p.value for p in found if p.attributes.get(names.METHOD) in (None, "tools/call")]

    env = {
        "OTEL_METRIC_EXPORT_INTERVAL": "50",
        "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": aggregation,
    }
    with server(TOOLS, **env) as host:
        host.call("work")
        collector.wait_for(lambda: len(values("app.rows")) > 3)
        host.call("work")

    for name, step in ((names.OPERATION_DURATION.name, 1), ("app.rows", 2), ("app.wait", 1)):
        assert values(name) == sorted(values(name))
        assert set(values(name)) == {0, step, 2 * step}
    stdio = {names.TRANSPORT: "pipe"}
    assert collector.total(names.STARTS.name, stdio) == 1
    assert collector.totals_by(names.STOPS.name, names.STOP_REASON) == {"exited": 1}
    assert collector.total(names.UPTIME.name, stdio) > 0.3


@pytest.mark.parametrize(
    ("end", "stops"), [("raise KeyError('DATABASE_URL')", {"crashed": 1}), ("pass", {})]
)
def test_a_crash_before_any_request_is_counted_and_a_mere_import_is_not(collector, end, stops):
    made = "import mcp_otel, mcp.server; mcp_otel.instrument(mcp.server.MCPServer('s'))"
    env = environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    subprocess.run([sys.executable, "-c", f"{made}; {end}"], env=env, capture_output=True)

    assert collector.totals_by(names.STOPS.name, names.STOP_REASON) == stops
    assert collector.total(names.STARTS.name, {names.SERVER: "s"}) == len(stops)
    assert bool(collector.headers) == bool(stops)


@pytest.mark.parametrize(("status", "reason"), [(1, "crashed"), (0, "exited")])
def test_the_proxy_counts_its_servers_death_as_a_crash(collector, status, reason):
    answer = '{"jsonrpc": "2.0", "id": 1, "result": {}}'
    server = f"input(); print({answer!r}, flush=True); raise SystemExit({status})"
    command = [sys.executable, "-m", "mcp_otel", "proxy", "--", sys.executable, "-c", server]
    env = environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, bufsize=0) as proxy:
        proxy.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        proxy.wait()

    assert collector.totals_by(names.STOPS.name, names.STOP_REASON) == {reason: 1}
