"""Real servers, a real Collector and a real Prometheus, with outages, against the dashboards."""

import math
import re
import time
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price

from tests.stack import logs, queries
from tests.stack.programs import Otelcol, Prometheus, TheirPrometheus, free_port
from tests.stack.workload import (
    HOSTILE,
    HTTP,
    PRICED,
    PRODUCTION,
    READ,
    SCRAPED_CALLS,
    STAGING,
    STDIO,
    HttpServer,
    Workload,
)
from tests.support.collector import Collector

pytestmark = [
    pytest.mark.timeout(1200),  # The first test waits for the whole workload.
    pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning"),
]

SERVER, TOOL, CLIENT = "mcp_otel_server_name", "gen_ai_tool_name", "mcp_otel_client_name"
OURS = {"server": [STDIO, HTTP]}
RELEASE = ("deployment_environment_name", "service_version")
# test_incidents.py and test_demo.py have the trouble for the others.
ALERTS = ("McpFlaggedPrompt", "McpLlmCostSpike", "McpTelemetryDropped")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Run the workload. Meanwhile the receiver, the Collector and Prometheus each go down."""
    directory, port, began = tmp_path_factory.mktemp("stack"), free_port(), time.time()
    with (
        Otelcol(directory, *[f"http://127.0.0.1:{port}"] * 2) as otelcol,
        Prometheus(directory, otelcol) as prometheus,
        TheirPrometheus(directory / "theirs", otelcol) as theirs,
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
        for scraper in (prometheus, theirs):
            scraper.wait_for(f"sum({SCRAPED_CALLS}) >= {len(workload.calls)}")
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
            theirs.wait_for(f"timestamp(up) > {done + 5}")
            prometheus.wait_for("max(otelcol_exporter_queue_size) == 0")
            prometheus.wait_for("ALERTS")
            yield SimpleNamespace(
                prometheus=prometheus,
                theirs=theirs,
                workload=workload,
                logs=first.logs + second.logs,
                spans=first.spans + second.spans,
                replayed=second,
                began=began,
            )


def shown(stack, name, *labels, **choices):
    return stack.prometheus.totals(queries.find(name), *labels, **OURS | choices)


def over_the_run(stack, expression):
    """The last step falls on the present, or it could miss a series that was just scraped."""
    now, step = math.ceil(time.time()), 5
    window = {"start": now - step * math.ceil((now - stack.began) / step), "end": now, "step": step}
    return stack.prometheus.api("query_range", query=expression, **window)["result"]


def by_tool(call):
    return call.server, call.tool


def overall(call):
    return ()


def served(call):
    return not call.rejected


def using(tool):
    return lambda call: call.tool == tool


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alerts_condition_is_met_by_the_trouble_in_the_workload(stack, alert):
    assert over_the_run(stack, queries.ALERTS[alert]["expr"])


def test_calls_are_counted_exactly(stack):
    truth = stack.workload.tally(by_tool)
    assert stack.workload.processes >= 30
    assert shown(stack, "overview/Tools/Requests", SERVER, TOOL) == truth


def test_errors_rejections_and_handled_failures_are_counted_exactly(stack):
    def column(heading):
        return shown(stack, f"overview/Tools/{heading}", SERVER, TOOL)

    tally = stack.workload.tally
    assert column("Errors") == column("Crashed") == tally(by_tool, lambda call: call.failed)
    assert column("Rejected") == tally(by_tool, lambda call: call.rejected)
    assert column("Handled failures") == tally(by_tool, using("shrug"))


def test_a_failing_release_in_staging_is_kept_apart_from_production(stack):
    tally = stack.workload.tally
    ratios = stack.prometheus.values(
        queries.find("releases/Versions/Error ratio").text(server=STDIO, tool="charge"), *RELEASE
    )
    assert ratios == {PRODUCTION: 0, STAGING: 1}
    assert shown(stack, "releases/Versions/Requests", *RELEASE) == tally(lambda call: call.release)


@pytest.mark.parametrize(
    ("choice", "chosen"),
    [
        ({"environment": "staging"}, lambda call: call.release == STAGING),
        ({"version": "v1"}, lambda call: call.release == PRODUCTION),
        ({"client": "old-host"}, lambda call: call.client == "old-host"),
    ],
    ids=["environment", "version", "client"],
)
def test_a_selector_narrows_counts_and_logs(stack, choice, chosen):
    tally = stack.workload.tally
    reasons = queries.find("tool/Reasons/Requests").text(tool="charge", **choice)
    unsuccessful = tally(overall, lambda call: chosen(call) and (call.failed or call.rejected))
    records = {record.span_id: record for record in stack.logs if record.body.startswith("req")}

    assert shown(stack, "overview/Tools/Requests", **choice) == tally(overall, chosen)
    assert logs.counts(reasons, records.values()).total() == unsuccessful[()]


def test_the_bars_of_a_graph_add_up_to_the_calls_up_to_the_newest(stack):
    (bars,) = (query for query in queries.PROMQL if query.panel == "Calls by version")
    truth = stack.workload.tally(lambda call: call.release)
    assert stack.prometheus.totals(bars, *RELEASE, **OURS) == truth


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
        lambda call: (call.server,), served
    )
    assert shown(stack, f"{verdict}/Roots", SERVER) == {}
    assert min(shown(stack, f"{verdict}/Days").values(), default=0) > -7


def test_their_prometheus_counts_every_use_and_does_not_call_the_collector_down(stack):
    sampling = queries.find("migration/Can I delete this yet?/Sampling")
    truth = stack.workload.tally(lambda call: (call.server,), using("ask"))
    about_our_jobs = ("Time monitored", "Metric points lost", "Collectors that do not answer")
    found = [query for query in queries.PROMQL if query.panel in about_our_jobs]

    assert stack.theirs.totals(sampling, SERVER) == truth
    assert [stack.theirs.rows(query) for query in found] == [[], [], []]


def test_the_bridge_table_shows_what_each_client_was_sent(stack):
    outcomes = {"new-host": "sent", "old-host": "not_requested"}
    truth = stack.workload.tally(
        lambda call: (call.server, call.client, outcomes[call.client]), served
    )
    name = "migration/Messages sent and withheld/Messages"
    assert shown(stack, name, SERVER, CLIENT, "mcp_otel_bridge_outcome") == truth


def test_only_the_refused_logs_show_as_dropped(stack):
    lost = shown(stack, "overview/Dropped telemetry by cause/Items", "job", "mcp_otel_signal")
    assert lost == {("lossy", "logs"): 1}


def test_a_name_with_dots_quotes_and_spaces_is_offered_and_selects_only_itself(stack):
    offered = {}
    for variable in queries.BOARDS["tool"]["templating"]["list"]:
        if variable["name"] in ("server", "tool"):
            variables = queries.variables_of(queries.BOARDS["tool"])
            query = queries.fill(variable["query"], variables, server=STDIO)
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
            offered[label] = stack.prometheus.api(f"label/{label}/values", **{"match[]": selector})
    truth = stack.workload.tally(by_tool)

    assert STDIO in offered[SERVER]
    assert set(offered[TOOL]) == {tool for server, tool in truth if server == STDIO}
    assert shown(stack, "tool/Requests", server=STDIO, tool=READ) == {(): truth[STDIO, READ]}


def test_no_log_or_span_is_lost_while_the_receiver_and_the_collector_are_down(stack):
    calls = list(filter(served, stack.workload.calls))
    lines = {log.body: log.span_id for log in stack.logs if log.body.startswith("call ")}
    spans = {span.span_id: span.name for span in stack.spans}

    assert {line: spans.get(span_id) for line, span_id in lines.items()} == {
        f"call {call.n}": f"tools/call {call.tool}" for call in calls
    }
    assert sum(log.body in lines for log in stack.replayed.logs) > len(calls) / 2
