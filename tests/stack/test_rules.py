"""Alerts and the migration verdict, by `promtool test rules` over made-up series."""

from pathlib import Path

import pytest
import yaml

from tests.stack.programs import PROMTOOL, load, run
from tests.stack.queries import ALERTS, find

ALERT_TESTS = load(Path(__file__).with_name("alerts_test.yaml"))["tests"]
DAY_S = 86400


@pytest.mark.parametrize("test", ALERT_TESTS, ids=lambda test: test["name"])
def test_alerts_fire_and_stay_quiet_as_they_should(test, tmp_path):
    """Rules are slow to evaluate, so a test gets them all only if it asks what else fired."""
    rules = load("collector/alerts.yaml")
    if "promql_expr_test" not in test:
        named = {check["alertname"] for check in test["alert_rule_test"]}
        for group in rules["groups"]:
            group["rules"] = [rule for rule in group["rules"] if rule["alert"] in named]
    suite = {"rule_files": ["rules.yaml"], "evaluation_interval": test.get("interval", "1m")}
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(suite | {"tests": [test]}))

    run(PROMTOOL, "test", "rules", tmp_path / "test.yaml")


def test_every_alert_has_a_test_that_fires_and_one_that_stays_quiet():
    checks = [check for test in ALERT_TESTS for check in test.get("alert_rule_test", ())]
    assert {(check["alertname"], bool(check["exp_alerts"])) for check in checks} == {
        (alert, fires) for alert in ALERTS for fires in (True, False)
    }


@pytest.fixture
def evaluate(tmp_path):
    """Check a query's samples after some series, which have a value every `interval`."""

    def check(expression, series, *, interval, at, expected):
        samples = [{"labels": labels, "value": value} for labels, value in expected.items()]
        test = {
            "interval": interval,
            "input_series": [{"series": name, "values": text} for name, text in series.items()],
            "promql_expr_test": [{"expr": expression, "eval_time": at, "exp_samples": samples}],
        }
        path = tmp_path / "test.yaml"
        path.write_text(yaml.safe_dump({"evaluation_interval": interval, "tests": [test]}))
        run(PROMTOOL, "test", "rules", path)

    return check


SERVER = '{mcp_otel_server_name="s"}'
REQUESTS = f"mcp_server_operation_duration_seconds_count{SERVER}"
USES = 'mcp_otel_deprecated_uses_total{mcp_otel_server_name="s", mcp_otel_feature="%s"}'
SAMPLING = USES % "sampling"
BUSY = {REQUESTS: "0+1x240"}


@pytest.mark.parametrize("label", ["", 'counted_since="1", '], ids=["direct", "our Collector"])
@pytest.mark.parametrize(
    ("series", "cell"),
    [
        pytest.param({}, None, id="nothing reported"),
        pytest.param({REQUESTS: "_x238 0 900"}, 0, id="one busy hour"),
        pytest.param({REQUESTS: "0 0 5x238"}, -1, id="present but idle"),
        pytest.param({REQUESTS: "0+1x144 144x95"}, -6, id="six days"),
        pytest.param({REQUESTS: "0+1x168 168x71"}, -7, id="seven days"),
        pytest.param({REQUESTS.replace("}", ', error_type="E"}'): "0+1x240"}, 0, id="only errors"),
        pytest.param({**BUSY, USES % "roots": "0+1x240"}, -9, id="other feature"),
        pytest.param({**BUSY, SAMPLING: "0 1"}, 1, id="used once"),
        pytest.param({REQUESTS: "_x238 0 1", SAMPLING: "_x238 0 1"}, 1, id="new"),
        pytest.param({**BUSY, SAMPLING: "_x50 6x24"}, 6, id="a burst with no zero before it"),
        pytest.param({**BUSY, SAMPLING: "_x50 6"}, 6, id="a single sample"),
    ],
)
def test_a_verdict_is_the_uses_or_else_minus_the_days(evaluate, series, cell, label):
    """tests/test_dashboards.py checks that Grafana takes the greater, and how it shows it."""
    uses, days = (
        find(f"migration/Can I delete this yet?/{column}").text(30 * DAY_S)
        for column in ("Sampling", "Days")
    )
    series = {name.replace("{", "{" + label): values for name, values in series.items()}
    expected = {} if cell is None else {SERVER: cell}
    evaluate(f"({uses}) or ({days})", series, interval="1h", at="239h1m", expected=expected)


@pytest.mark.parametrize("label", ["", 'counted_since="1", '], ids=["direct", "our Collector"])
@pytest.mark.parametrize(
    ("values", "uses"),
    [("0 5x60", 0), ("0 5x20 _x40", 0), ("0 5x20 _x20 7x20", 2), ("0+1x60", 24)],
    ids=["idle", "gone before it", "the machine was off as it began", "steady"],
)
def test_uses_before_the_range_are_left_out(evaluate, values, uses, label):
    query = find("migration/Deprecated uses").text(DAY_S)
    series = {SAMPLING.replace("{", "{" + label): values}
    evaluate(query, series, interval="1h", at="60h1m", expected={"{}": uses} if uses else {})


def test_the_last_use_is_at_most_two_minutes_late(evaluate):
    query = find("migration/Who still uses what/Last used").text(DAY_S)
    used_at_s = 41 * 15
    evaluate(
        f"count(({query}) / 1000 - {used_at_s} >= 0 <= 120)",
        {USES % "ping": "0 1x39 2x400"},
        interval="15s",
        at="1h",
        expected={"{}": 1},
    )


def test_a_count_survives_a_reset_from_another_pipeline(evaluate):
    query = find("overview/Requests").text(600)
    series = {REQUESTS: "0 0 5x17 0 7x20"}
    evaluate(f"round({query})", series, interval="15s", at="10m", expected={"{}": 12})


@pytest.mark.parametrize(
    ("uptime", "requests", "is_exact"),
    [("_x8 10x31", 9, True), ("_x8 9000+15x31", 2, False), ("9000+15x40", 9, True)],
    ids=["a new process", "Prometheus came late", "a new series of a known process"],
)
def test_a_total_without_a_zero_counts_whole_or_else_says_at_least(
    evaluate, uptime, requests, is_exact
):
    series = {
        REQUESTS.replace("{", '{instance="a", '): "_x8 7x9 9x21",
        'mcp_otel_process_uptime_seconds_total{instance="a"}': uptime,
    }
    count, at_least = (find(f"overview/Requests{part}").text(540) for part in ("", "/at least"))

    evaluate(count, series, interval="15s", at="10m", expected={"{}": requests})
    evaluate(at_least, series, interval="15s", at="10m", expected={} if is_exact else {"{}": 1})
