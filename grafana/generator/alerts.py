"""Prometheus alert rules. Their thresholds are the constants below."""

from mcp_otel.core import names
from mcp_otel.core.names import METHOD, SERVER, TOOL

from . import health
from .promql import FAILED, TOOL_CALLS, count, label, quantile, series

WINDOW = "10m"
ERROR_RATIO = 0.05
SLOW_P95_S = 5
FEWEST_CALLS = 5  # One failed or slow call of a rarely used tool is not an incident.
COST_FLOOR_USD = 1  # In an hour.
COST_FACTOR = 3  # Times the mean hour of the day before.


def build() -> dict[str, object]:
    """Return the content of a rules file."""
    rules = [_errors(), _latency(), _cost(), _flagged(), _dropped(), _collector()]
    return {"groups": [{"name": "mcp-otel", "rules": rules}]}


def _errors() -> dict[str, object]:
    by = (SERVER, METHOD, TOOL)
    total = count(series(names.OPERATION_DURATION), by, WINDOW)
    failed = count(series(names.OPERATION_DURATION, FAILED), by, WINDOW)
    return _rule(
        "McpHighErrorRatio",
        f"({failed} >= {FEWEST_CALLS}) / {total} > {ERROR_RATIO}",
        hold="5m",
        description=f"{{{{ $value | humanizePercentage }}}} of {_of(METHOD)} {_of(TOOL)} on "
        f"{_of(SERVER)} failed in the last {WINDOW}.",
    )


def _latency() -> dict[str, object]:
    by = (SERVER, TOOL)
    p95 = quantile(0.95, names.OPERATION_DURATION, TOOL_CALLS, by=by, window=WINDOW)
    calls = count(series(names.OPERATION_DURATION, TOOL_CALLS), by, WINDOW)
    return _rule(
        "McpSlowTool",
        f"({p95}) > {SLOW_P95_S} and {calls} >= {FEWEST_CALLS}",
        hold="10m",
        description=f"The p95 latency of {_of(TOOL)} on {_of(SERVER)} is "
        "{{ $value | humanizeDuration }}.",
    )


def _cost() -> dict[str, object]:
    cost = series(names.LLM_COST)
    hour = count(cost, [SERVER], "1h")
    usual = f"({count(cost, [SERVER], '25h')} - {hour}) / 24"
    return _rule(
        "McpLlmCostSpike",
        f"{hour} > {COST_FLOOR_USD} > {COST_FACTOR} * {usual}",
        description=f'{_of(SERVER)} spent {{{{ $value | printf "%.2f" }}}} USD on LLM calls in '
        f"the last hour, over {COST_FACTOR} times the mean hour of the day before.",
    )


def _flagged() -> dict[str, object]:
    return _rule(
        "McpFlaggedPrompt",
        f"{count(series(names.LLM_FLAGGED_PROMPTS), (SERVER, TOOL), WINDOW)} > 0",
        description=f"{{{{ $value }}}} sampling prompts of {_of(TOOL)} on {_of(SERVER)} seemed "
        "to override instructions or fake a role. See the audit log.",
    )


def _dropped() -> dict[str, object]:
    return _rule(
        "McpTelemetryDropped",
        health.lost(WINDOW),
        description=f'{_of("job")} lost {{{{ $value | printf "%.0f" }}}} items of '
        f"{_of(names.SIGNAL)} in the last {WINDOW}: {_of(names.REASON)}.",
    )


def _collector() -> dict[str, object]:
    return _rule(
        "McpCollectorDown",
        f"{health.COLLECTOR_UP} == 0",
        hold="2m",
        severity="critical",
        description=f"The Collector at {_of('instance')} does not answer, so telemetry is being "
        "lost and the other alerts cannot fire.",
    )


def _rule(
    name: str, expression: str, *, description: str, hold: str = "0s", severity: str = "warning"
) -> dict[str, object]:
    return {
        "alert": name,
        "expr": expression,
        "for": hold,
        "labels": {"severity": severity},
        "annotations": {"description": description},
    }


def _of(attribute: str) -> str:
    return f"{{{{ $labels.{label(attribute)} }}}}"
