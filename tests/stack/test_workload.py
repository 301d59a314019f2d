"""Real servers, a real Collector and a real Prometheus, with outages, against the dashboards."""

import math
import re
import time
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price

from tests.stack import queries
from tests.stack.parsers import parse_traceql
from tests.stack.programs import Otelcol, Prometheus, free_port, load
from tests.stack.workload import HOSTILE, HTTP, PRICED, READ, STDIO, HttpServer, Workload
from tests.support.collector import Collector

pytestmark = [
    pytest.mark.timeout(1200),  # The first test waits for the whole workload.
    pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning"),
]

SERVER, TOOL, CLIENT = "mcp_otel_server_name", "gen_ai_tool_name", "mcp_otel_client_name"
OURS = {"server": [STDIO, HTTP]}
ALERTS = load("collector/alerts.yaml")["groups"][0]["rules"]
SCRAPED_CALLS = 'mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}'


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Run the workload. Meanwhile the receiver, the Collector and Prometheus each go down."""
    directory, port, began = tmp_path_factory.mktemp("stack"), free_port(), time.time()
    with (
        Otelcol(directory, *[f"http://127.0.0.1:{port}"] * 2) as otelcol,
        Prometheus(directory, otelcol) as prometheus,
        HttpServer(directory, otelcol.endpoint) as http,
        Collector() as refusing,
    ):
        workload = Workload(otelcol, http.url)
        with Collector(port) as first:
            workload.run(processes=12)
            first.wait_for(lambda: first.logs and first.spans)
            first.status = 503  # For the connections that stay open.
        workload.run(processes=12)

        # Totals live in the Collector's memory, so only those that were scraped outlive it.
        prometheus.wait_for(f"sum({SCRAPED_CALLS}) >= {len(workload.calls)}")
        otelcol.kill()
        prometheus.wait_for('up{job="mcp-servers"} == 0')
        otelcol.start()

        prometheus.stop()
        workload.run(processes=12)
        refusing.status = 400
        workload.lose_logs(refusing.endpoint)
        prometheus.start()

        with Collector(port) as second:
            done = time.time()
            for job in ("mcp-servers", "otel-collector"):
                prometheus.wait_for(f'timestamp(up{{job="{job}"}}) > {done + 5}')
            prometheus.wait_for("max(otelcol_exporter_queue_size) == 0")
            prometheus.wait_for("ALERTS")
            yield SimpleNamespace(
                prometheus=prometheus,
                workload=workload,
                logs=first.logs + second.logs,
                spans=first.spans + second.spans,
                replayed=second,
                began=began,
            )


def shown(stack, name, *labels, **choices):
    return stack.prometheus.values(queries.find(name).text(**OURS | choices), *labels)


def over_the_run(stack, expression):
    """The last step falls on the present, or it could miss a series that was just scraped."""
    now, step = math.ceil(time.time()), 5
    window = {"start": now - step * math.ceil((now - stack.began) / step), "end": now, "step": step}
    return stack.prometheus.api("query_range", query=expression, **window)["result"]


def by_tool(call):
    return call.server, call.tool


def overall(call):
    return ()


def failed(call):
    return call.arguments.get("fail", False)


def using(tool):
    return lambda call: call.tool == tool


def without_zeros(values):
    return {key: value for key, value in values.items() if value}


@pytest.mark.parametrize("query", queries.PROMQL, ids=str)
def test_every_dashboard_query_returns_numbers_with_the_labels_that_it_shows(stack, query):
    text = query.text(tool="charge") if query.board == "tool" else query.text()
    if query.over_time:
        rows = over_the_run(stack, text)
    else:
        rows = stack.prometheus.api("query", query=text)["result"]

    assert rows
    assert query.labels <= {label for row in rows for label in row["metric"]}
    for row in rows:
        assert all(math.isfinite(float(it)) for _, it in row.get("values") or [row["value"]])


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_every_alerts_condition_is_met_by_the_trouble_in_the_workload(stack, rule):
    assert over_the_run(stack, rule["expr"])


def test_calls_are_counted_exactly(stack):
    truth = stack.workload.tally(by_tool)
    assert stack.workload.processes >= 30
    assert shown(stack, "overview/Tools/Requests", SERVER, TOOL) == truth


def test_errors_and_handled_failures_are_counted_exactly(stack):
    tally = stack.workload.tally
    errors = shown(stack, "overview/Tools/Errors", SERVER, TOOL)
    handled = shown(stack, "overview/Tools/Handled failures", SERVER, TOOL)

    assert set(errors) == set(handled) == set(tally(by_tool))
    assert without_zeros(errors) == tally(by_tool, failed)
    assert without_zeros(handled) == tally(by_tool, using("shrug"))
    assert shown(stack, "tool/Error types/Errors", "error_type", tool="charge") == tally(
        lambda call: ("tool_error",), failed
    )


def test_the_slow_tool_stands_out(stack):
    p95 = shown(stack, "overview/Tools/p95", SERVER, TOOL)
    assert max(p95, key=p95.get) == (HTTP, "report")
    assert p95[HTTP, "report"] > 5


@pytest.mark.parametrize(("column", "index"), [("Input tokens", 0), ("Output tokens", 1)])
def test_tokens_are_counted_exactly(stack, column, index):
    truth = stack.workload.tally(
        lambda call: (*by_tool(call), call.arguments["model"]),
        using("summarize"),
        lambda call: call.arguments["tokens"][index],
    )
    assert shown(stack, f"llm/By tool/{column}", SERVER, TOOL, "mcp_otel_llm_model") == truth


def test_cost_is_the_list_price_and_the_rest_is_unpriced(stack):
    provider, model = PRICED

    def price(call):
        tokens_in, tokens_out = call.arguments["tokens"]
        usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out)
        return float(calc_price(usage, model, provider_id=provider).total_price)

    tally = stack.workload.tally
    cost = tally(overall, lambda call: call.arguments.get("model") == model, price)
    unpriced = tally(overall, lambda call: call.arguments.get("model", model) != model)
    assert shown(stack, "llm/Cost") == pytest.approx(cost)
    assert shown(stack, "llm/Unpriced calls") == unpriced


def test_sampling_is_counted_beside_provider_calls(stack):
    tally = stack.workload.tally
    hostile = tally(overall, lambda call: call.arguments.get("prompt") == HOSTILE)
    assert shown(stack, "llm/Sampling exchanges") == tally(overall, using("ask"))
    assert shown(stack, "llm/Provider calls") == tally(overall, using("summarize"))
    assert shown(stack, "llm/Flagged prompts") == hostile


def test_the_migration_page_names_what_is_used_and_clears_nothing_after_minutes(stack):
    verdict = "migration/Can I delete this yet?"
    samplers = stack.workload.tally(lambda call: (call.server,), using("ask"))
    assert shown(stack, f"{verdict}/Sampling", SERVER) == samplers
    assert shown(stack, f"{verdict}/ping", SERVER) == samplers
    assert shown(stack, f"{verdict}/Protocol logging", SERVER) == stack.workload.tally(
        lambda call: (call.server,)
    )
    assert shown(stack, f"{verdict}/Roots", SERVER) == {(STDIO,): -1, (HTTP,): -1}


def test_the_bridge_table_shows_what_each_client_was_sent(stack):
    outcomes = {"new-host": "sent", "old-host": "not_requested"}
    truth = stack.workload.tally(lambda call: (call.server, call.client, outcomes[call.client]))
    name = "migration/Messages sent and withheld/Messages"
    assert shown(stack, name, SERVER, CLIENT, "mcp_otel_bridge_outcome") == truth


def test_only_the_refused_logs_show_as_dropped(stack):
    lost = shown(stack, "overview/Dropped telemetry by cause/Items", "job", "mcp_otel_signal")
    assert lost == {("lossy", "logs"): 1}


def test_a_name_with_dots_quotes_and_spaces_is_offered_and_selects_only_itself(stack):
    offered = {}
    for variable in queries.BOARDS["tool"]["templating"]["list"]:
        if variable["type"] == "query":
            query = queries.fill(variable["query"], "tool", server=STDIO)
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
            offered[label] = stack.prometheus.api(f"label/{label}/values", **{"match[]": selector})
    truth = stack.workload.tally(by_tool)

    assert STDIO in offered[SERVER]
    assert set(offered[TOOL]) == {tool for server, tool in truth if server == STDIO}
    assert shown(stack, "tool/Requests", server=STDIO, tool=READ) == {(): truth[STDIO, READ]}


def test_no_log_or_span_is_lost_while_the_receiver_and_the_collector_are_down(stack):
    calls = stack.workload.calls
    lines = {it.body: it.span_id for it in stack.logs if it.body.startswith("call ")}
    spans = {it.span_id: it.name for it in stack.spans}

    assert {line: spans.get(span_id) for line, span_id in lines.items()} == {
        f"call {call.n}": f"tools/call {call.tool}" for call in calls
    }
    assert sum(it.body in lines for it in stack.replayed.logs) > len(calls) / 2


def as_loki_stores(record):
    """A record's labels and structured metadata, by the rules of Loki's OTLP endpoint."""
    fields = {**record.resource, **record.attributes, "severity_number": record.severity}
    fields |= {"trace_id": record.trace_id} if record.trace_id else {}
    return {re.sub(r"\W", "_", key): value for key, value in fields.items()}


@pytest.mark.parametrize("query", queries.LOGQL, ids=str)
def test_one_real_record_has_every_label_of_a_log_query(stack, query):
    text = query.text(tool="charge")
    named = set(re.findall(r"[{|] ?(\w+) ?[=!>]", text)) | set(re.findall(r"\{\{\.(\w+)", text))
    fixed = dict(re.findall(r'\| (\w+)="([^"]+)"', text))
    absent = set(re.findall(r'\| (\w+)=""', text))  # LogQL reads a missing label as empty.

    assert len(named) > 2
    assert query.labels <= named
    assert any(
        named - fields.keys() == absent and fixed.items() <= fields.items()
        for fields in map(as_loki_stores, stack.logs)
    )


@pytest.mark.parametrize("query", queries.TRACEQL, ids=str)
def test_one_real_span_has_every_attribute_of_a_trace_query(stack, query):
    named = set(parse_traceql(query.text(tool="charge"))["attributes"])

    assert len(named) > 2
    assert any(
        span.kind == "SERVER" and named <= {f"span.{key}" for key in span.attributes}
        for span in stack.spans
    )
