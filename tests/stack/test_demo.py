"""A newcomer's first look at the dashboards: the demo's traffic fills every panel."""

import math
import sys
import time
from collections import defaultdict
from types import SimpleNamespace

import pytest

from mcp_otel.core import names
from tests.stack import logs, queries
from tests.stack.parsers import parse_traceql
from tests.stack.programs import Otelcol, Prometheus, run
from tests.support.collector import Collector
from tests.support.process import bare_environment

TOOL = "gen_ai_tool_name"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """It runs for over a minute, after which a call is overdue."""
    directory = tmp_path_factory.mktemp("demo")
    with (
        Collector() as backend,
        Otelcol(directory, backend.endpoint, backend.endpoint) as otelcol,
        Prometheus(directory, otelcol) as prometheus,
    ):
        command = ["demo", "--endpoint", otelcol.endpoint, "--duration", "90"]
        run(sys.executable, "-m", "mcp_otel", *command, env=bare_environment())
        prometheus.wait_for(f'timestamp(up{{job="mcp-servers"}}) > {time.time() + 1}')
        backend.prometheus, backend.ended = prometheus, time.time()
        yield SimpleNamespace(**vars(backend))


@pytest.mark.parametrize("query", queries.PROMQL, ids=str)
def test_every_metric_query_gives_numbers_with_the_labels_that_it_shows(demo, query):
    rows = demo.prometheus.rows(query, demo.ended)

    if query.column == "at least":  # The shipped stack's counts are exact.
        assert not rows
        return
    assert rows
    assert query.labels <= {label for row in rows for label in row["metric"]}
    for row in rows:
        assert all(math.isfinite(float(value)) for _, value in row.get("values") or [row["value"]])


@pytest.mark.parametrize("query", queries.LOGQL, ids=str)
def test_every_log_query_finds_records(demo, query):
    if query.labels:
        assert any(map(all, logs.counts(query.text(), demo.logs)))
    else:
        assert logs.lines(query.text(), demo.logs)


@pytest.mark.parametrize("query", queries.TRACEQL, ids=str)
def test_one_span_has_every_attribute_of_a_trace_query(demo, query):
    named = set(parse_traceql(query.text())["attributes"]) - {"resource.deployment.environment"}

    assert len(named) > 5
    assert any(
        {name.replace('"', "") for name in named}
        <= {f"span.{key}" for key in span.attributes} | {f"resource.{key}" for key in span.resource}
        for span in demo.spans
        if span.kind == "SERVER"
    )


def test_a_log_line_names_the_server_the_tool_and_the_cause(demo):
    query = queries.find("overview/Warnings and errors").text()
    lines = [entry["line"] for entry in logs.lines(query, demo.logs)]

    assert {line.partition(" caller=")[0] for line in lines} >= {
        "demo-shop refund: request failed: LookupError: no such order outcome=crashed",
        "demo-shop check_stock: the warehouse did not answer",
    }


def test_another_programs_warning_is_not_shown(demo):
    ours = next(record for record in demo.logs if record.level == "error")
    theirs = SimpleNamespace(**vars(ours) | {"scope": "nginx"})
    query = queries.find("overview/Warnings and errors").text()

    assert len(logs.lines(query, [ours, theirs])) == 1


def test_a_bound_field_tells_whose_calls_fail_and_selects_their_logs(demo):
    tenants = queries.find("tool/Errors by $field/Errors").text(tool="pay", field="tenant")
    lines = queries.find("tool/Logs").text(field="tenant", value="globex")

    assert set(logs.counts(tenants, demo.logs)) == {("globex",)}
    assert {entry["labels"]["tenant"] for entry in logs.lines(lines, demo.logs)} == {"globex"}


def test_a_stall_is_shown_with_its_tool_and_its_stack(demo):
    blocked = demo.prometheus.totals(queries.find("overview/Blocked event loop/Blocked for"), TOOL)
    query = queries.find("tool/Stacks of stalls")

    assert blocked[("print_label",)] > 0.5
    for tool, source in (("print_label", "time.sleep(0.6)"), ("track_parcel", "Event().wait()")):
        first, *stack = logs.lines(query.text(tool=tool), demo.logs)[0]["line"].splitlines()
        assert first.startswith(f"demo-shop {tool}: ")
        assert any(source in line for line in stack)


def test_each_version_is_marked_once_however_often_it_starts(demo):
    rows = demo.prometheus.rows(queries.find("overview/Deploys"), demo.ended, server="demo-shop")

    assert {row["metric"]["service_version"]: len(row["values"]) for row in rows} == {
        "1.4.0": 1,
        "1.5.0": 1,
        "1.6.0-rc1": 1,
    }


def test_a_conversation_spans_servers_and_its_id_selects_only_its_records(demo):
    servers = defaultdict(set)
    for span in (span for span in demo.spans if names.CONVERSATION in span.attributes):
        servers[span.attributes[names.CONVERSATION]].add(span.attributes.get(names.SERVER))
    query = queries.find("agents/Logs of the conversation")

    def shown(**choice):
        lines = logs.lines(query.text(**choice), demo.logs)
        return {entry["labels"]["gen_ai_conversation_id"] for entry in lines}

    assert {"demo-shop", "demo-billing"} in servers.values()
    assert shown(conversation=min(shown())) == {min(shown())}
    assert shown(conversation="demo-chat") == set()


def test_a_value_that_a_link_selects_has_no_backtick_and_still_finds_its_records(demo):
    failed = next(record for record in demo.logs if record.body == "request failed")
    odd = SimpleNamespace(**vars(failed) | {"attributes": {**failed.attributes, "tenant": "a`b"}})
    tenants = queries.find("tool/Errors by $field/Errors").text(field="tenant")

    assert set(logs.counts(tenants, [odd])) == {("a_b",)}
    assert logs.lines(queries.find("tool/Logs").text(field="tenant", value="a_b"), [odd])


@pytest.mark.parametrize(
    ("name", "tools"),
    [
        ("agents/Unused tools/Times listed", {"gift_wrap", "rewrite_catalogue"}),
        ("overview/In flight/Overdue", {"track_parcel"}),
    ],
)
def test_the_tool_that_stands_out_is_the_one_that_the_demo_planted(demo, name, tools):
    rows = demo.prometheus.rows(queries.find(name), demo.ended, server="demo-shop")
    by_environment = {}
    for labels in (row["metric"] for row in rows):
        by_environment.setdefault(labels["deployment_environment_name"], set()).add(labels[TOOL])

    assert set.intersection(*by_environment.values()) == tools


def test_the_tool_that_always_fails_meets_that_alerts_condition(demo):
    condition = queries.ALERTS["McpToolAlwaysFails"]["expr"]
    assert demo.prometheus.api("query", query=condition)["result"]
