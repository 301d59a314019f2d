"""Prometheus alert rules. Their thresholds are the constants below.

A rejected request is the caller's mistake, so it is no error. Where a condition has a short window
beside a long one, the short one is shorter than the hold, so that a single burst does not page.
"""

from mcp_otel.core import names
from mcp_otel.core.names import METHOD, SERVER, TOOL

from . import health, processes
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
    none_of,
    per_second,
    quantile,
)
from .rules import PER_SERVER, Alert, value_of

WINDOW = "10m"
ERROR_RATIO = 0.05
UNKNOWN_TOOL_RATIO = 0.01  # Models make up a name now and then.
BLOCKED_RATIO = 0.1  # Of the time of a server's processes.
SLOW_P95_S = 5
FEWEST_CALLS = 5  # One failed or slow call of a rarely used tool is not an incident.
FEWEST_IN_A_DAY = 3  # For a tool that has had no success in that day.
FEWEST_DEATHS = 3
COST_FLOOR_USD = 1  # In an hour.
COST_FACTOR = 3  # Times the mean hour of the day before.

_REQUESTS = Series(names.OPERATION_DURATION)
_CALLS = _REQUESTS.where(TOOL_CALLS)
_PER_TOOL, _PER_METHOD = (*PER_SERVER, TOOL), (*PER_SERVER, TOOL, METHOD)

_SERVER, _TOOL = value_of(SERVER), value_of(TOOL)
_REQUEST = f"{{{{ or $labels.{label(TOOL)} $labels.{label(METHOD)} `code outside a request` }}}}"
_NUMBER, _PERCENT = '{{ $value | printf "%.0f" }}', "{{ $value | humanizePercentage }}"


def build() -> dict[str, object]:
    """Return the content of a rules file."""
    collector, delivery, crashes = _collector_down(), _cannot_deliver(), _crash_loop()
    blocked = _loop_blocked(crashes)
    errors = _errors(crashes, blocked)
    hung = _hung(crashes, blocked, errors)
    prompt = [
        *(collector, delivery, _dropped(collector, delivery)),
        *(crashes, _gone(collector, crashes), _tokens_refused(), _unknown_tool()),
        *(blocked, errors, hung, _slow(crashes, blocked, errors, hung)),
        *(_cost(), _flagged()),
    ]
    daily = _always_failing(crashes, blocked, errors)  # It reads a day of every request series.
    return {
        "groups": [
            {"name": "mcp-otel", "rules": [alert.rule() for alert in prompt]},
            {"name": "mcp-otel-long", "interval": "2m", "rules": [daily.rule()]},
        ]
    }


def _collector_down() -> Alert:
    """A target that leaves discovery has no `up`. One that is replaced leaves the job with one."""
    gone = f"0 * max by (job) (last_over_time({COLLECTOR_UP}[7d])) unless on (job) {COLLECTOR_UP}"
    return Alert(
        "McpCollectorDown",
        f"{COLLECTOR_UP} == 0 or {gone}",
        "The Collector {{ with $labels.instance }}at {{ . }} does not answer"
        "{{ else }}is no longer among the targets{{ end }}, so telemetry is being lost and the "
        "other alerts cannot fire.",
        hold="2m",
        scope=(),
    )


def _cannot_deliver() -> Alert:
    waiting = health.undelivered("2m")
    return Alert(
        "McpCollectorCannotDeliver",
        f"sum({waiting})",
        f'The Collector cannot deliver {{{{ range $i, $queue := query `{waiting}` | sortByLabel "'
        'data_type" }}{{ if $i }} or {{ end }}{{ $queue.Labels.data_type }}{{ end }}. '
        "{{ $value | humanize1024 }}B are waiting on its disk.",
        hold="4m",
        scope=(),
    )


def _dropped(*causes: Alert) -> Alert:
    return Alert(
        "McpTelemetryDropped",
        health.lost(WINDOW),
        f"{value_of('job')} lost {_NUMBER} items of {value_of(names.SIGNAL)} in the last "
        f"{WINDOW}: {value_of(names.REASON)}.",
        hold="7m",
        severity="warning",
        scope=(ENVIRONMENT, "job"),
        culprit=(names.SIGNAL, names.REASON),
        causes=causes,
    )


def _crash_loop() -> Alert:
    return Alert(
        "McpCrashLoop",
        f"round({processes.deaths()}) >= {FEWEST_DEATHS} and {processes.keeps_starting()}",
        f"About {_NUMBER} processes of {_SERVER} crashed or were killed in the last "
        f"{processes.DEATHS_WINDOW}.",
        hold="2m",
    )


def _gone(*causes: Alert) -> Alert:
    return Alert(
        "McpServerGone",
        processes.silent_for_s(),
        f"No process of {_SERVER} has reported for over {{{{ $value | humanizeDuration }}}}, and "
        "the last one was not told to stop.",
        hold="3m",
        causes=causes,
    )


def _tokens_refused() -> Alert:
    refused = Series(names.AUTH_REFUSALS, (none_of(names.AUTH_REASON, names.NO_TOKEN),))
    return Alert(
        "McpAllTokensRefused",
        f"{count(refused, PER_SERVER, '5m')} >= {FEWEST_CALLS}"
        f" and {count(refused, PER_SERVER, '2m')} > 0"
        f" unless {count(_REQUESTS.where(NOT_REJECTED), PER_SERVER, '5m')} > 0",
        f"{_SERVER} refused {_NUMBER} requests with a token in the last 5m, and served none.",
        hold="3m",
    )


def _unknown_tool() -> Alert:
    unknown = _CALLS.where(equals(TOOL, names.OTHER), equals(names.OUTCOME, names.REJECTED))
    calls = count(unknown, PER_SERVER, WINDOW)
    return Alert(
        "McpUnknownTool",
        f"{calls} >= {FEWEST_CALLS} > {UNKNOWN_TOOL_RATIO} * {count(_CALLS, PER_SERVER, WINDOW)}"
        f" and {count(unknown, PER_SERVER, '3m')} > 0",
        f"{_NUMBER} calls on {_SERVER} in the last {WINDOW} were for a tool that it does not have.",
        hold="4m",
    )


def _loop_blocked(*causes: Alert) -> Alert:
    blocked = per_second(Series(names.LOOP_BLOCKED, part="sum"), _PER_METHOD, "3m")
    return Alert(
        "McpEventLoopBlocked",
        f"{processes.per_process(blocked, '3m')} > {BLOCKED_RATIO}",
        f"The event loop of {_SERVER} was blocked by {_REQUEST} for {_PERCENT} of the last 3m.",
        hold="4m",
        culprit=(TOOL, METHOD),
        causes=causes,
        page="tool",
    )


def _errors(*causes: Alert) -> Alert:
    errors = _REQUESTS.where(*ERRORS)
    return Alert(
        "McpHighErrorRatio",
        f"({count(errors, _PER_METHOD, WINDOW)} >= {FEWEST_CALLS})"
        f" / {count(_REQUESTS.where(NOT_REJECTED), _PER_METHOD, WINDOW)} > {ERROR_RATIO}"
        f" and {count(errors, _PER_METHOD, '4m')} > 0",
        f"{_PERCENT} of the calls of {_REQUEST} on {_SERVER} failed in the last {WINDOW}.",
        hold="5m",
        culprit=(TOOL, METHOD),
        causes=causes,
        page="tool",
    )


def _always_failing(*causes: Alert) -> Alert:
    errors = count(_CALLS.where(*ERRORS), _PER_TOOL, "1d")
    successes = _CALLS.where(equals(names.ERROR_TYPE, ""), f'{label(names.OUTCOME)}=~"{names.OK}|"')
    return Alert(
        "McpToolAlwaysFails",
        f"{errors} >= {FEWEST_IN_A_DAY} unless {count(successes, _PER_TOOL, '1d')} > 0",
        f"{_TOOL} on {_SERVER} failed {_NUMBER} times in the last day, and never succeeded.",
        hold="10m",
        severity="warning",
        culprit=(TOOL,),
        causes=causes,
        page="tool",
        page_hours=24,
    )


def _hung(*causes: Alert) -> Alert:
    """The rate of overdue seconds is the number of overdue requests."""
    overdue = Series(names.IN_FLIGHT, (equals(names.OVERDUE, "true"),))
    return Alert(
        "McpHungCall",
        f"{per_second(overdue, _PER_METHOD, '2m')} > 0.5",
        f"Calls of {_REQUEST} on {_SERVER} have hung for over 6m: {_NUMBER} at a time.",
        hold="6m",
        severity="warning",
        culprit=(TOOL, METHOD),
        causes=causes,
        page="tool",
    )


def _slow(*causes: Alert) -> Alert:
    taken = _CALLS.where(NOT_REJECTED)
    return Alert(
        "McpSlowTool",
        f"({quantile(0.95, taken, _PER_TOOL, WINDOW)}) > {SLOW_P95_S}"
        f" and {count(taken, _PER_TOOL, WINDOW)} >= {FEWEST_CALLS}"
        f" unless {count(Series(names.LONG_RUNNING_CALLS), _PER_TOOL, WINDOW)} > 0",
        f"The p95 latency of {_TOOL} on {_SERVER} is {{{{ $value | humanizeDuration }}}}.",
        hold="10m",
        severity="warning",
        culprit=(TOOL,),
        causes=causes,
        page="tool",
    )


def _cost() -> Alert:
    cost = Series(names.LLM_COST)
    hour = count(cost, PER_SERVER, "1h")
    usual = f"({count(cost, PER_SERVER, '25h')} - {hour}) / 24"
    return Alert(
        "McpLlmCostSpike",
        f"{hour} > {COST_FLOOR_USD} > {COST_FACTOR} * {usual}",
        f'{_SERVER} spent {{{{ $value | printf "%.2f" }}}} USD on LLM calls in the last hour, '
        f"over {COST_FACTOR} times the mean hour of the day before.",
        hold="0s",
        severity="warning",
        page="llm",
        page_hours=24,
    )


def _flagged() -> Alert:
    return Alert(
        "McpFlaggedPrompt",
        f"{count(Series(names.LLM_FLAGGED_PROMPTS), _PER_TOOL, WINDOW)} > 0",
        f"{_NUMBER} sampling prompts of {_TOOL} on {_SERVER} seemed to override instructions or "
        "fake a role. See the audit log.",
        hold="0s",
        severity="warning",
        culprit=(TOOL,),
        page="llm",
    )
