"""Prometheus alert rules. Their thresholds are the constants below.

A rejected request is the caller's mistake, so it is in no alert's count.
"""

from collections.abc import Sequence

from mcp_otel.core import names
from mcp_otel.core.names import METHOD, SERVER, TOOL

from . import health
from .layout import path
from .promql import (
    COLLECTOR_UP,
    ENVIRONMENT,
    ERRORS,
    NOT_REJECTED,
    TOOL_CALLS,
    Series,
    count,
    equals,
    label,
    per_second,
    quantile,
)

WINDOW = "10m"
ERROR_RATIO = 0.05
OBJECTIVE = 0.99  # The share of a server's tool calls that end without an error, over 30 days.
SLOW_P95_S = 5
FEWEST_CALLS = 5  # One failed or slow call of a rarely used tool is not an incident.
FEWEST_IN_A_DAY = 3  # For a tool that has had no success in that day.
LOOP_REPEATS = 20
COST_FLOOR_USD = 1  # In an hour.
COST_FACTOR = 3  # Times the mean hour of the day before.

_REQUESTS = Series(names.OPERATION_DURATION)
_CALLS = _REQUESTS.where(TOOL_CALLS)
_SERVER, _TOOL = (ENVIRONMENT, SERVER), (ENVIRONMENT, SERVER, TOOL)
_GRAFANA = '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}'
_VARIABLES = {ENVIRONMENT: "environment", SERVER: "server", TOOL: "tool"}

_Rule = dict[str, object]


def build() -> dict[str, object]:
    """Return the content of a rules file."""
    fast = _burn("McpErrorBudgetFastBurn", 14.4, "1h", "5m", hold="2m", severity="critical")
    slow = _burn("McpErrorBudgetSlowBurn", 6, "6h", "30m", hold="15m", severity="warning")
    prompt = [_errors(), fast, _latency(), _hung(), _loop(), _flagged(), _dropped(), _collector()]
    return {
        "groups": [
            {"name": "mcp-otel", "rules": [*prompt, _cost()]},
            # These read hours of every request series.
            {"name": "mcp-otel-long", "interval": "2m", "rules": [slow, _always_failing()]},
        ]
    }


def _ratio(requests: Series, by: Sequence[str], window: str, fewest: int) -> str:
    errors = count(requests.where(*ERRORS), by, window)
    return f"({errors} >= {fewest}) / {count(requests.where(NOT_REJECTED), by, window)}"


def _errors() -> _Rule:
    return _rule(
        "McpHighErrorRatio",
        f"{_ratio(_REQUESTS, (*_TOOL, METHOD), WINDOW, FEWEST_CALLS)} > {ERROR_RATIO}",
        hold="5m",
        description=f"{{{{ $value | humanizePercentage }}}} of {_of(METHOD)} {_of(TOOL)} on "
        f"{_of(SERVER)} failed in the last {WINDOW}.",
        page=_page("tool", _TOOL),
    )


def _burn(name: str, factor: float, long: str, short: str, *, hold: str, severity: str) -> _Rule:
    """The long window shows that it matters, and the short one that it is still going on."""
    limit = f"{factor * (1 - OBJECTIVE):g}"
    return _rule(
        name,
        f"{_ratio(_CALLS, _SERVER, long, FEWEST_CALLS)} > {limit}"
        f" and {_ratio(_CALLS, _SERVER, short, 1)} > {limit}",
        hold=hold,
        severity=severity,
        description=f"{{{{ $value | humanizePercentage }}}} of tool calls on {_of(SERVER)} failed "
        f"in the last {long}, over {factor} times what an objective of {OBJECTIVE:.0%} allows.",
        page=_page("overview", _SERVER, long),
    )


def _always_failing() -> _Rule:
    errors = count(_CALLS.where(*ERRORS), _TOOL, "1d")
    successes = _CALLS.where(equals(names.ERROR_TYPE, ""), f'{label(names.OUTCOME)}=~"{names.OK}|"')
    return _rule(
        "McpToolAlwaysFails",
        f"{errors} >= {FEWEST_IN_A_DAY} unless {count(successes, _TOOL, '1d')} > 0",
        hold="10m",
        description=f"{_of(TOOL)} on {_of(SERVER)} failed {{{{ $value }}}} times in the last day, "
        "and never succeeded.",
        page=_page("tool", _TOOL, "1d"),
    )


def _latency() -> _Rule:
    taken = _CALLS.where(NOT_REJECTED)
    return _rule(
        "McpSlowTool",
        f"({quantile(0.95, taken, _TOOL, WINDOW)}) > {SLOW_P95_S}"
        f" and {count(taken, _TOOL, WINDOW)} >= {FEWEST_CALLS}",
        hold="10m",
        description=f"The p95 latency of {_of(TOOL)} on {_of(SERVER)} is "
        "{{ $value | humanizeDuration }}.",
        page=_page("tool", _TOOL),
    )


def _hung() -> _Rule:
    """The rate of overdue seconds is the number of overdue requests."""
    overdue = Series(names.IN_FLIGHT, (equals(names.OVERDUE, "true"),))
    return _rule(
        "McpHungCall",
        f"{per_second(overdue, (*_TOOL, METHOD), '2m')} > 0.5",
        hold="4m",
        description=f"For the last 5m, {_of(METHOD)} {_of(TOOL)} on {_of(SERVER)} has had a "
        "request in flight that is over a minute old.",
        page=_page("tool", _TOOL),
    )


def _loop() -> _Rule:
    return _rule(
        "McpToolLoop",
        f"{count(Series(names.REPEATED_CALLS), _TOOL, WINDOW)} >= {LOOP_REPEATS}",
        severity="info",  # It is the caller's doing.
        description=f"{{{{ $value }}}} calls of {_of(TOOL)} on {_of(SERVER)} in the last {WINDOW} "
        "were the same as their caller's last one.",
        page=_page("agents", _TOOL),
    )


def _cost() -> _Rule:
    cost = Series(names.LLM_COST)
    hour = count(cost, _SERVER, "1h")
    usual = f"({count(cost, _SERVER, '25h')} - {hour}) / 24"
    return _rule(
        "McpLlmCostSpike",
        f"{hour} > {COST_FLOOR_USD} > {COST_FACTOR} * {usual}",
        description=f'{_of(SERVER)} spent {{{{ $value | printf "%.2f" }}}} USD on LLM calls in '
        f"the last hour, over {COST_FACTOR} times the mean hour of the day before.",
        page=_page("llm", _SERVER, "1d"),
    )


def _flagged() -> _Rule:
    return _rule(
        "McpFlaggedPrompt",
        f"{count(Series(names.LLM_FLAGGED_PROMPTS), _TOOL, WINDOW)} > 0",
        description=f"{{{{ $value }}}} sampling prompts of {_of(TOOL)} on {_of(SERVER)} seemed "
        "to override instructions or fake a role. See the audit log.",
        page=_page("llm", _TOOL),
    )


def _dropped() -> _Rule:
    return _rule(
        "McpTelemetryDropped",
        health.lost(WINDOW),
        description=f'{_of("job")} lost {{{{ $value | printf "%.0f" }}}} items of '
        f"{_of(names.SIGNAL)} in the last {WINDOW}: {_of(names.REASON)}.",
        page=_page("overview", [ENVIRONMENT]),
    )


def _collector() -> _Rule:
    """A target that leaves discovery has no `up`. One that is replaced leaves the job with one."""
    gone = f"0 * max by (job) (last_over_time({COLLECTOR_UP}[7d])) unless on (job) {COLLECTOR_UP}"
    return _rule(
        "McpCollectorDown",
        f"{COLLECTOR_UP} == 0 or {gone}",
        hold="2m",
        severity="critical",
        description="The Collector {{ with $labels.instance }}at {{ . }} does not answer"
        "{{ else }}is no longer among the targets{{ end }}, so telemetry is being lost and the "
        "other alerts cannot fire.",
        page=_page("overview", ()),
    )


def _rule(
    name: str,
    expression: str,
    *,
    description: str,
    page: str,
    hold: str = "0s",
    severity: str = "warning",
) -> _Rule:
    return {
        "alert": name,
        "expr": expression,
        "for": hold,
        "labels": {"severity": severity},
        "annotations": {"description": description, "dashboard_url": page},
    }


def _page(name: str, selecting: Sequence[str], since: str = "1h") -> str:
    arguments = "".join(
        f"{{{{ with $labels.{label(attribute)} }}}}"
        f"&var-{_VARIABLES[attribute]}={{{{ urlquery . }}}}{{{{ end }}}}"
        for attribute in selecting
    )
    return f"{_GRAFANA}{path(name)}?from=now-{since}&to=now{arguments}"


def _of(attribute: str) -> str:
    return f"{{{{ $labels.{label(attribute)} }}}}"
