"""The marks at deploys, by `promtool test rules` over made-up series."""

import pytest
import yaml

from tests.stack.programs import PROMTOOL, run
from tests.stack.queries import find

MINUTES = 40
UPTIME = "mcp_otel_process_uptime_seconds_total"
REQUESTS = "mcp_server_operation_duration_seconds_count"
ALWAYS, UNTIL_10 = "_ 0+60x40", "_ 0+60x9 540x30"
AT_10_FOR_10 = "_x10 0+60x10 600x20"
AGAIN_AT_20 = "_ 0+60x9 540x8 540+60x21"


def uptime(version, *, server="shop", transport="", since=1):
    labels = f'job="{server}", mcp_otel_server_name="{server}", service_version="{version}"'
    return f'{UPTIME}{{{labels}, network_transport="{transport}", counted_since="{since}"}}'


CASES = {
    "an upgrade": ({uptime("1"): UNTIL_10, uptime("2"): AT_10_FOR_10}, {1: "1", 10: "2"}),
    "a rollback": (
        {uptime("1"): AGAIN_AT_20, uptime("2"): AT_10_FOR_10},
        {1: "1", 10: "2", 20: "1"},
    ),
    "a pause": ({uptime("1"): AGAIN_AT_20}, {1: "1"}),
    "hosts with two versions": (
        {uptime("1", transport="pipe"): AGAIN_AT_20, uptime("2", transport="pipe"): AT_10_FOR_10},
        {1: "1", 10: "2"},
    ),
    "a restart of the Collector": (
        {uptime("1"): "_ 0+60x9 stale", uptime("1", since=2): "_x25 0+60x16"},
        {1: "1"},
    ),
    "no version": ({uptime(""): ALWAYS}, {}),
    "another server": ({uptime("1", server="other"): ALWAYS}, {}),
    "a service with another name": (
        {
            uptime("1", server="other"): ALWAYS,
            f'{REQUESTS}{{job="other", mcp_otel_server_name="shop"}}': ALWAYS,
        },
        {1: "1"},
    ),
}


@pytest.mark.parametrize(("series", "marks"), CASES.values(), ids=list(CASES))
def test_a_version_is_marked_in_the_minute_that_it_takes_over(tmp_path, series, marks):
    query = find("overview/Deploys").text(MINUTES * 1000, server="shop")
    assert "[60s] offset -60s" in query
    checks = [
        {
            "expr": f"group by (service_version) ({query})",
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{service_version="{marks[minute]}"}}', "value": 1}]
            if minute in marks
            else [],
        }
        for minute in range(MINUTES)
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (path := tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    run(PROMTOOL, "test", "rules", path)
