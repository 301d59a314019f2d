"""PromQL over the names that the Collector's Prometheus exporter gives our metrics."""

import json
from collections.abc import Iterable

from mcp_otel.core import names
from mcp_otel.core.names import Metric

RANGE = "$__range"
STEP = "$__rate_interval"
BUCKET = "le"


def label(attribute: str) -> str:
    """Spell an attribute as Prometheus and Loki store it."""
    return attribute.replace(".", "_")


def equals(attribute: str, value: str) -> str:
    """Match a fixed value."""
    return f"{label(attribute)}={json.dumps(value)}"


def present(attribute: str) -> str:
    """Match any value but none."""
    return f'{label(attribute)}!=""'


def pattern(variable: str) -> str:
    """A dashboard variable as a regular expression, alike in PromQL, LogQL and TraceQL.

    Grafana's own escaping differs by data source and misses double quotes. A raw string needs
    none, and only a backtick could end it: `layout.variable` offers no value that has one.
    """
    return f"`${{{variable}:regex}}`"


def chosen(attribute: str, variable: str) -> str:
    """Match what a dashboard variable has selected."""
    return f"{label(attribute)}=~{pattern(variable)}"


def series(metric: Metric, *matchers: str, part: str = "count") -> str:
    """Select a counter, or the `count`, `sum` or `bucket` of a histogram."""
    unit = "_seconds" if metric.unit == "s" else ""
    name = f"{label(metric.name)}{unit}_{part if metric.buckets else 'total'}"
    return f"{name}{{{', '.join(matchers)}}}" if matchers else name


def summed(expression: str, by: Iterable[str] = ()) -> str:
    """Add series up, keeping the attributes in `by`."""
    labels = ", ".join(map(label, by))
    return f"sum by ({labels}) ({expression})" if labels else f"sum({expression})"


def count(selector: str, by: Iterable[str] = (), window: str = RANGE) -> str:
    """How much a counter grew, exactly.

    `increase` extrapolates, and would show five calls as six. It is needed only for a series
    that was reset, which the shipped Collector configuration never lets happen.
    """
    span = f"{selector}[{window}]"
    exact = f"max_over_time({span}) - min_over_time({span})"
    return summed(f"(increase({span}) and resets({span}) > 0) or ({exact})", by)


def per_second(selector: str, by: Iterable[str] = ()) -> str:
    """A counter's rate, for a graph."""
    return summed(f"rate({selector}[{STEP}])", by)


def nonzero(expression: str) -> str:
    """Leave out idle series."""
    return f"{expression} > 0"


def or_zero(expression: str, evidence: str) -> str:
    """Give zero for an absent series, but only where `evidence` shows that data is arriving."""
    return f"({expression} or 0 * ({nonzero(evidence)}))"


def share(part: str, whole: str) -> str:
    """A ratio that is zero without a part, and absent without a whole."""
    return f"{or_zero(part, whole)} / ({nonzero(whole)})"


def quantile(
    rank: float, metric: Metric, *matchers: str, by: Iterable[str] = (), window: str = STEP
) -> str:
    """A histogram's quantile, absent rather than NaN while nothing is observed."""
    rates = f"rate({series(metric, *matchers, part='bucket')}[{window}])"
    return f"histogram_quantile({rank}, {summed(rates, (*by, BUCKET))}) >= 0"


def last_growth(selector: str, by: Iterable[str]) -> str:
    """When a counter last grew, in milliseconds since the epoch, up to two minutes late."""
    growing = f"timestamp({summed(f'increase({selector}[2m])', by)} > 0)"
    return f"1000 * ({growing} or max_over_time({growing}[{RANGE}:1m]))"


FAILED = present(names.ERROR_TYPE)
TOOL_CALLS = equals(names.METHOD, "tools/call")
SERVER_CHOSEN = chosen(names.SERVER, "server")
TOOL_CHOSEN = chosen(names.TOOL, "tool")
