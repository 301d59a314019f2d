"""Alerts and the migration verdict, by `promtool test rules` over made-up series."""

from pathlib import Path

import pytest
import yaml

from tests.stack.programs import PROMTOOL, load, run
from tests.stack.queries import find

ALERT_TESTS = Path(__file__).with_name("alerts_test.yaml")
DAY_S = 86400


def test_alerts_fire_and_stay_quiet_as_they_should():
    run(PROMTOOL, "test", "rules", ALERT_TESTS)


def test_every_alert_has_a_test_that_fires_and_one_that_stays_quiet():
    (group,) = load("collector/alerts.yaml")["groups"]
    checks = [it for test in load(ALERT_TESTS)["tests"] for it in test["alert_rule_test"]]
    assert {(check["alertname"], bool(check["exp_alerts"])) for check in checks} == {
        (rule["alert"], fires) for rule in group["rules"] for fires in (True, False)
    }


@pytest.fixture
def evaluate(tmp_path):
    """Check a query's samples after some series, which have a value every `interval`."""

    def check(expression, series, *, interval, at, expected):
        samples = [{"labels": labels, "value": value} for labels, value in expected.items()]
        test = {
            "interval": interval,
            "input_series": [{"series": name, "values": it} for name, it in series.items()],
            "promql_expr_test": [{"expr": expression, "eval_time": at, "exp_samples": samples}],
        }
        path = tmp_path / "test.yaml"
        path.write_text(yaml.safe_dump({"evaluation_interval": interval, "tests": [test]}))
        run(PROMTOOL, "test", "rules", path)

    return check


SERVER = '{mcp_otel_server_name="s"}'
REQUESTS = f"mcp_server_operation_duration_seconds_count{SERVER}"
USES = 'mcp_otel_deprecated_uses_total{mcp_otel_server_name="s", mcp_otel_feature="%s"}'
NOT_USED, TOO_LITTLE_DATA = {SERVER: 0}, {SERVER: -1}


@pytest.mark.parametrize(
    ("series", "verdict"),
    [
        pytest.param({}, {}, id="nothing reported"),
        pytest.param({REQUESTS: "_x238 0 900"}, TOO_LITTLE_DATA, id="one busy hour"),
        pytest.param({REQUESTS: "0 5x239"}, TOO_LITTLE_DATA, id="present but idle"),
        pytest.param({REQUESTS: "0+1x144 144x95"}, TOO_LITTLE_DATA, id="six days"),
        pytest.param({REQUESTS: "0+1x168 168x71"}, NOT_USED, id="seven days"),
        pytest.param(
            {REQUESTS: "0+1x240", USES % "roots": "0+1x240"}, NOT_USED, id="other feature"
        ),
        pytest.param({REQUESTS: "0+1x240", USES % "sampling": "0 1"}, {SERVER: 1}, id="used once"),
        pytest.param(
            {REQUESTS: "_x238 0 1", USES % "sampling": "_x238 0 1"}, {SERVER: 1}, id="new"
        ),
    ],
)
def test_a_feature_is_unused_only_after_a_week_of_requests(evaluate, series, verdict):
    query = find("migration/Can I delete this yet?/Sampling").text(30 * DAY_S)
    evaluate(query, series, interval="1h", at="239h1m", expected=verdict)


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
    series = {REQUESTS: "0 5x18 0 7x20"}
    evaluate(f"round({query})", series, interval="15s", at="10m", expected={"{}": 12})
