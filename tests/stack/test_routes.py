"""Default settings give right counts on each route to Prometheus.

Real servers send to a stock Collector, which serves their metrics and also forwards them: to the
shipped Collector, to the previous release's, and to a receiver that stands in for Prometheus 3.
"""

import asyncio
import re
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml
from mcp import Client, StdioServerParameters

from mcp_otel.core import names
from tests.stack import logs, released
from tests.stack.programs import (
    OTELCOL,
    PROMTOOL,
    ROOT,
    Otelcol,
    Prometheus,
    TheirPrometheus,
    free_port,
    run,
    wait_until,
)
from tests.stack.queries import find
from tests.stack.workload import HTTP, SERVER, HttpServer
from tests.support.collector import Collector
from tests.support.process import bare_environment

NAME, CALLS = "mcp_otel_server_name", "mcp_server_operation_duration_seconds_count"
TRUTH = {(HTTP,): 3 + 4 + 5 + 6, ("short",): 3 * 5}


class StockOtelcol(Otelcol):
    def __init__(self, directory, *forwards):
        super().__init__(directory, "", "")
        onward = {
            f"otlp_http/{n}": {"endpoint": url, "sending_queue": {"num_consumers": 1}}
            for n, url in enumerate(forwards)
        }
        pipeline = {"receivers": ["otlp"], "exporters": ["prometheus", *onward]}
        config = {
            "receivers": {
                "otlp": {"protocols": {"http": {"endpoint": "${env:OTLP_HTTP_ADDRESS}"}}}
            },
            "exporters": {"prometheus": {"endpoint": self.metrics_address}, **onward},
            "extensions": {"health_check": {"endpoint": "${env:HEALTH_ADDRESS}"}},
            "service": {
                "extensions": ["health_check"],
                "pipelines": {
                    "metrics": pipeline,
                    "logs": {"receivers": ["otlp"], "exporters": list(onward)},
                },
                "telemetry": {"metrics": {"level": "none"}},
            },
        }
        (directory / "stock.yaml").write_text(yaml.safe_dump(config))
        self.command = [OTELCOL, "--config", directory / "stock.yaml"]


class Quick:
    """Scrapes each second."""

    def _config(self, root):
        return super()._config(root) | {"global": {"scrape_interval": "1s"}}


class OurPrometheus(Quick, Prometheus):
    pass


class StockPrometheus(Quick, TheirPrometheus):
    """It scrapes the same Collector twice: as we advise, and with every default."""

    def _config(self, root):
        config = super()._config(root)
        (job,) = config["scrape_configs"]
        tagged = [job["static_configs"][0] | {"labels": {"deployment_environment_name": "plain"}}]
        config["scrape_configs"].append({"job_name": "plain", "static_configs": tagged})
        return config


def call(target, times):
    async def session():
        async with Client(target) as client:
            for n in range(times):
                await client.call_tool("shrug", {"n": n})

    asyncio.run(session())


def scraped(prometheus):
    now = time.time()
    prometheus.wait_for(f'min(timestamp(up{{job!="otel-collector"}})) > {now}')


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """Three short processes, and a long-lived one that idles and outlives the shipped Collector."""
    new, down = tmp_path_factory.mktemp, [f"http://127.0.0.1:{free_port()}"] * 2
    previous = released.unpack(new("previous"), released.PREVIOUS)
    with ExitStack() as stack:
        start = stack.enter_context
        receiver = start(Collector())
        ours, old = start(Otelcol(new("ours"), *down)), start(Otelcol(new("old"), *down, previous))
        stock = start(StockOtelcol(new("stock"), ours.endpoint, old.endpoint, receiver.endpoint))
        scrapers = {
            "ours": start(OurPrometheus(new("ours"), ours)),
            "old": start(OurPrometheus(new("old"), old, root=previous)),
            "stock": start(StockPrometheus(new("stock"), stock)),
        }
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": stock.endpoint, "OTEL_TRACES_EXPORTER": "none"}
        http = HttpServer(new("http"), stock.endpoint)
        http.env |= env | {
            "OTEL_RESOURCE_ATTRIBUTES": "",
            "OTEL_METRIC_EXPORT_INTERVAL": "200",
            "OTEL_SERVICE_NAME": "custom",
        }
        start(http)

        def arrived(calls):
            labels = {names.METHOD: "tools/call"}
            receiver.wait_for(
                lambda: receiver.total(names.OPERATION_DURATION.name, labels) == calls
            )

        for times in (3, 4, 5):
            call(http.url, times)
            short = {"args": [SERVER, "short"], "env": env | bare_environment()}
            call(StdioServerParameters(command=sys.executable, **short), 5)
        scrapers["ours"].wait_for(f'sum({CALLS}{{mcp_method_name="tools/call"}}) == 27')
        scrapers["ours"].wait_for("sum(mcp_otel_process_stops_total) == 3")
        series = len(re.findall(rf'^{CALLS}{{.*"tools/call"', ours.metrics(), re.M))
        ours.kill()
        ours.start()
        call(http.url, 6)
        arrived(33)
        http.stop()
        for collector in (ours, old, stock):
            wait_until(lambda c=collector: 'reason="signal"' in c.metrics(), "the server's stop")
        for prometheus in scrapers.values():
            scraped(prometheus)
        yield SimpleNamespace(**scrapers, receiver=receiver, series=series)


@pytest.mark.parametrize(
    ("route", "environment"), [("ours", ""), ("old", ""), ("stock", ""), ("stock", "plain")]
)
def test_calls_are_counted_exactly_and_have_a_latency(routes, route, environment):
    prometheus = getattr(routes, route)

    def shown(name, *labels):
        return prometheus.totals(find(name), *labels, environment=environment)

    assert shown("overview/Tools/Requests", NAME) == TRUTH
    assert shown("overview/Tools/p95", NAME).keys() == TRUTH.keys()
    assert shown("overview/Requests/at least") == {}


def test_the_shipped_collector_keeps_no_series_for_a_process(routes):
    assert routes.series == len(TRUTH)
    assert len(routes.ours.api("label/instance/values")) == 2  # The Collector's two addresses.


def test_starts_and_stops_tell_the_kinds_of_server_apart(routes):
    def total(name, *labels):
        by = (NAME, "network_transport", *labels)
        query = f"sum by ({', '.join(by)}) (max_over_time(mcp_otel_process_{name}_total[1h]))"
        return routes.ours.values(query, *by)

    assert total("starts") == {(HTTP, ""): 1, ("short", "pipe"): 3}
    assert total("stops", "mcp_otel_stop_reason") == {
        (HTTP, "", "signal"): 1,
        ("short", "pipe", "exited"): 3,
    }
    assert total("uptime_seconds").keys() == total("starts").keys()


def test_prometheus_sees_what_the_collector_cannot_deliver(routes):
    routes.ours.wait_for('otelcol_exporter_queue_size{exporter="otlp_http/logs"} > 0')


def test_a_chosen_server_shows_its_records_from_outside_requests(routes):
    def shown(server):
        query = find("overview/Warnings and errors").text(server=server).replace(">= 13", ">= 0")
        return logs.lines(query, routes.receiver.logs)

    sent = [log for log in routes.receiver.logs if log.resource["service.name"] == "custom"]
    assert any(names.SERVER not in log.attributes for log in sent)
    assert len(shown(HTTP)) == len(sent)
    assert len(shown("short")) == len(routes.receiver.logs) - len(sent)


def test_what_prometheus_3_would_store_is_counted_exactly(routes, tmp_path):
    """Its OTLP receiver refuses deltas, and a sample that is not later than its series' last.

    It keeps milliseconds, ignores start times, and tells processes apart by their instance id.
    """
    points, stored = routes.receiver.sent_points, defaultdict(dict)
    first_ms = min(point.time_ns for point in points) // 10**6
    for point in points:
        labels = {**point.attributes, "instance": point.resource["service.instance.id"]}
        text = ", ".join(f'{key.replace(".", "_")}="{value}"' for key, value in labels.items())
        samples, at_ms = stored[point.name, text], point.time_ns // 10**6 - first_ms
        assert not point.delta
        assert at_ms > max(samples, default=-1)
        samples[at_ms] = point.value

    def with_gaps(samples):
        gaps = (at - before - 1 for before, at in zip([-1, *samples], samples, strict=False))
        pairs = zip(gaps, samples.values(), strict=True)
        return " ".join(f"_x{gap} {value}" if gap else str(value) for gap, value in pairs)

    series = [
        {"series": f"{CALLS}{{{text}}}", "values": with_gaps(samples)}
        for (name, text), samples in stored.items()
        if name == names.OPERATION_DURATION.name
    ]
    expected = [{"labels": f'{{{NAME}="{name}"}}', "value": n} for (name,), n in TRUTH.items()]
    query = f"sum by ({NAME}) ({find('overview/Tools/Requests').text()})"
    check = {"expr": query, "eval_time": "10m", "exp_samples": expected}
    test = {"interval": "1ms", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    run(PROMTOOL, "test", "rules", tmp_path / "test.yaml", cwd=ROOT)
