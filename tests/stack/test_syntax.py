"""Each file and query, through the parser or linter of the program that will read it."""

import pytest

from tests.stack import queries
from tests.stack.parsers import is_logql, parse_traceql
from tests.stack.programs import OTELCOL, PROMTOOL, ROOT, TOOLS, load, run, tools_environment

TEXT = 'files.read "raw" (v2) \\ }|'
AWKWARD = dict.fromkeys(("tool", "environment", "version", "client", "value", "trace"), TEXT)
AWKWARD |= {"server": ['a "b" c', "d\\"], "field": 'my "field" }}'}
choices = pytest.mark.parametrize("choices", [{"tool": "add"}, AWKWARD], ids=["plain", "awkward"])


def test_the_collector_accepts_its_configuration_with_no_variable_set():
    run(OTELCOL, "validate", "--config", ROOT / "collector/otel-collector.yaml", env={})


def test_prometheus_accepts_its_configuration_and_rules():
    assert "rules found" in run(PROMTOOL, "check", "config", ROOT / "collector/prometheus.yaml")


@choices
@pytest.mark.parametrize("query", queries.LOGQL, ids=str)
def test_logql_parses(query, choices):
    assert is_logql(query.text(**choices))


def test_the_link_from_a_trace_to_its_logs_parses():
    sources = load("grafana/provisioning/datasources/mcp-otel.yaml")["datasources"]
    (link,) = (one["jsonData"]["tracesToLogsV2"] for one in sources if one["type"] == "tempo")
    query = link["query"].replace("$${__trace.traceId}", "4bf92f35")
    assert "$" not in query
    assert is_logql(query)


@choices
@pytest.mark.parametrize("query", queries.TRACEQL, ids=str)
def test_traceql_parses(query, choices):
    assert parse_traceql(query.text(**choices))["errors"] == []


def test_the_parsers_refuse_an_unescaped_quote():
    assert not is_logql('{service_name="a "b" c"}')
    assert parse_traceql('{ span.tool = "a "b" c" }')["errors"]


def test_the_workflows_and_scripts_pass_their_linters():
    workflows = list((ROOT / ".github/workflows").iterdir())
    run(TOOLS / "actionlint", *workflows, cwd=ROOT, env=tools_environment())
    scripts = [*(ROOT / ".ci").iterdir(), ROOT / "tests/stack/run", ROOT / "tests/stack/install"]
    run(TOOLS / "shellcheck", *scripts)
