"""PromQL over the names that the Collector's Prometheus exporter gives our metrics.

No query needs a recording rule, or a label that the first release did not write.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mcp_otel.core import names
from mcp_otel.core.names import Metric

RANGE = "$__range"
STEP = "$__interval"
BUCKET = "le"
# The Collector copies these from the resource.
ENVIRONMENT, VERSION = "deployment.environment.name", "service.version"
# The scrape job of collector/prometheus.yaml and of the Kubernetes monitor.
COLLECTOR_UP = 'up{job="mcp-servers"}'

_SUFFIXES = {"s": "_seconds", "By": "_bytes"}
_NOT_MERGED = 'counted_since=""'  # The series did not pass through the shipped Collector.
_YOUNG_S = 60  # A process reports its uptime in its first export, and next after a minute.
_WEEKEND = "3d"  # A machine may be off for that long.


def label(attribute: str) -> str:
    """Spell an attribute as Prometheus and Loki store it."""
    return attribute.replace(".", "_")


def equals(attribute: str, value: str) -> str:
    """Match a fixed value."""
    return f"{label(attribute)}={json.dumps(value)}"


def none_of(attribute: str, *values: str) -> str:
    """Match all but these words. A series without the label matches."""
    return f'{label(attribute)}!~"{"|".join(values)}"'


def present(attribute: str) -> str:
    """Match any value but none."""
    return f'{label(attribute)}!=""'


@dataclass(frozen=True)
class Series:
    """Selects a counter, or the `count`, `sum` or `bucket` of a histogram."""

    metric: Metric
    matchers: tuple[str, ...] = ()
    part: str = "count"

    def where(self, *matchers: str) -> "Series":
        """Narrow the selection."""
        return replace(self, matchers=(*self.matchers, *matchers))

    def __str__(self) -> str:
        unit = _SUFFIXES.get(self.metric.unit, "")
        name = f"{label(self.metric.name)}{unit}_{self.part if self.metric.buckets else 'total'}"
        return f"{name}{{{', '.join(self.matchers)}}}" if self.matchers else name


def summed(expression: str, by: Iterable[str] = ()) -> str:
    """Add series up, keeping the attributes in `by`."""
    labels = ", ".join(map(label, by))
    return f"sum by ({labels}) ({expression})" if labels else f"sum({expression})"


def count(series: Series, by: Iterable[str] = (), window: str = RANGE) -> str:
    """How much a counter grew, exactly: `increase` extrapolates, and shows five calls as six.

    A window of `STEP` is the step that begins at each point. Grafana rounds a graph's end down,
    so a window that looked back would never show the newest calls.
    """
    return summed(growth(series, window), by)


def growth(series: Series, window: str) -> str:
    """`count`, for each series."""
    span, start = _span_and_start(window)
    peak, first = f"max_over_time({series}{span})", _unexplained(series, window)
    grown = f"{peak} - ({series}{start} or {first}) >= 0 or {peak}"
    return f"{_across_resets(series, span)} or {grown}"


def is_lower_bound(series: Series) -> str:
    """Present if `count` may be too low, because a total was first seen when it had grown."""
    _, start = _span_and_start(RANGE)
    return f"count(({_unexplained(series, RANGE)}) > 0 unless {series}{start})"


def _span_and_start(window: str) -> tuple[str, str]:
    return (
        (f"[{STEP}] offset -{STEP}", "") if window == STEP else (f"[{window}]", f" offset {window}")
    )


def _unexplained(series: Series, window: str) -> str:
    """The first sample of each series, unless it would have been seen had it begun earlier.

    The others began at zero, whether that is stored or not. The proof is that at the window's
    start our Collector was scraped, or the process was seen, or it was yet to start.
    """
    span, start = _span_and_start(window)
    uptime = Series(names.UPTIME)
    young = f"min_over_time({uptime.where(_NOT_MERGED)}{span}) < {_YOUNG_S}"
    return (
        f"min_over_time({series}{span}) unless on (instance) {COLLECTOR_UP}{start} == 1"
        f" unless on (instance, exported_instance) ({uptime}{start} or {young})"
    )


def at_most(series: Series, by: Iterable[str] = (), look_back: str = _WEEKEND) -> str:
    """`count` for the time range, reading each sample once, and never too low.

    A series that was not seen before the range counts from zero, so this needs no flag or job of
    ours. It is too high only if Prometheus was down for all of `look_back` before the range.
    """
    steady = series.where(present("counted_since"))
    before = f"last_over_time({steady}[{look_back}] offset {RANGE})"
    less = f'label_replace(-{before}, "term", "before", "", "")'
    # Any other series may also have been reset, which takes more readings.
    other, span = series.where(_NOT_MERGED), f"[{RANGE}]"
    start = f"last_over_time({other}[{look_back}] offset {RANGE})"
    grown = f"max_over_time({other}{span}) - {start} >= 0 or max_over_time({other}{span})"
    terms = (f"max_over_time({steady}{span})", before, less, _across_resets(series, span), grown)
    return summed(" or ".join(terms), by)


def _across_resets(series: Series, span: str) -> str:
    """The shipped Collector never lets a series reset, but another pipeline may."""
    samples = f"{series.where(_NOT_MERGED)}{span}"
    return f"increase({samples}) and resets({samples}) > 0"


def per_second(series: Series, by: Iterable[str] = (), window: str = STEP) -> str:
    """A counter's rate, which is an estimate."""
    return summed(f"rate({series}{_rate_span(window)})", by)


def _rate_span(window: str) -> str:
    return f"[$__rate_interval] offset -{STEP}" if window == STEP else f"[{window}]"


def nonzero(expression: str) -> str:
    """Leave out idle series."""
    return f"{expression} > 0"


def or_zero(expression: str, evidence: str) -> str:
    """Give zero for an absent series, but only where `evidence` shows that data is arriving."""
    return f"({nonzero(expression)} or 0 * ({nonzero(evidence)}))"


def share(part: str, whole: str) -> str:
    """A ratio that is zero without a part, and absent without a whole."""
    return f"({part} or 0 * {whole}) / ({nonzero(whole)})"


def mean(series: Series, by: Iterable[str] = ()) -> str:
    """A histogram's mean over the time range, which is exact."""
    return f"{count(replace(series, part='sum'), by)} / ({nonzero(count(series, by))})"


def quantile(rank: float, series: Series, by: Iterable[str] = (), window: str = RANGE) -> str:
    """A histogram's quantile, absent rather than NaN while nothing is observed."""
    buckets = replace(series, part="bucket")
    merged = f"increase({buckets.where(present('counted_since'))}{_rate_span(window)})"
    # `increase` sees nothing of a short process whose series are scraped only once they are final.
    grown = summed(f"{merged} or {growth(buckets.where(_NOT_MERGED), window)}", (*by, BUCKET))
    return f"histogram_quantile({rank}, {grown}) >= 0"


def last_growth(series: Series, by: Iterable[str], *, whole_range: bool = True) -> str:
    """When a counter last grew, in milliseconds since the epoch.

    Within the last hours that is at most two minutes late, and before them at most a step.
    """

    def growing(window: str) -> str:
        return f"timestamp({summed(f'increase({series}[{window}])', by)} > 0)"

    times = [growing("2m"), f"max_over_time({growing('2m')}[3h:1m])"]
    times.append(f"max_over_time({growing('20m')}[1d:15m])")
    if whole_range:
        times.append(f"max_over_time({growing('$__rate_interval')}[{RANGE}:{STEP}])")
    return f"1000 * ({' or '.join(times)})"


def first_sample(series: Series, by: Iterable[str]) -> str:
    """When a series first had a sample in the time range, in milliseconds, at most a step late."""
    seen = f"timestamp({summed(str(series), by)})"
    return f"1000 * (min_over_time({seen}[{RANGE}:{STEP}]) or {seen})"


def filled(expression: str, attribute: str, value: str) -> str:
    """Give a value to the series that lack this attribute."""
    name = label(attribute)
    return f'label_replace({expression}, "{name}", "{value}", "{name}", "")'


TOOL_CALLS = equals(names.METHOD, "tools/call")
# The first release wrote no outcome. Its requests with an error type count as errors, as they did.
ERRORS = (
    present(names.ERROR_TYPE),
    none_of(names.OUTCOME, names.OK, names.REJECTED, names.CANCELLED),
)
NOT_REJECTED = none_of(names.OUTCOME, names.REJECTED)
