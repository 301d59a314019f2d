"""Write the history's measurements as OTLP's delta points.

The histograms are exponential. The buckets that export uses begin at 10 ms and then double, which
is too coarse for a report that has to give a p95 without any span.
"""

import math
from collections.abc import Mapping, Sequence

from mcp_otel.core.names import Metric
from mcp_otel.history.files.encoding import Json, pairs
from mcp_otel.telemetry.export.aggregation import Histogram, Totals
from mcp_otel.telemetry.metrics import LabelValues, attributes_of

SCALE = 5
"""A bucket is 2 ** 2 ** -5 wide, so its middle is within 1.1% of all that is in it."""
_DELTA = 1


class Measures(Totals):
    """What was measured since `since_ns`, in exponential buckets."""

    def __init__(self, since_ns: int) -> None:
        super().__init__(since_ns, _exponential_bucket)

    def __bool__(self) -> bool:
        return bool(self.series)

    def add(self, metric: Metric, labels: LabelValues, value: float) -> None:
        """Add an amount to a counter, or a value to a histogram."""
        self.add_all([(metric, labels, max(0.0, value) if metric.buckets else value, None)])

    def metrics(self, now_ns: int) -> list[Json]:
        """Return every metric in OTLP's JSON form."""
        times = {"startTimeUnixNano": str(self.start_ns(now_ns)), "timeUnixNano": str(now_ns)}
        return [_metric(metric, series, times) for metric, series in self.series.items()]


def _exponential_bucket(_: Sequence[float], value: float) -> int | None:
    return math.ceil(math.log2(value) * 2**SCALE) - 1 if value > 0 else None


def _metric(metric: Metric, series: Mapping[LabelValues, Histogram | float], times: Json) -> Json:
    points = [
        {"attributes": pairs(attributes_of(metric, labels)), **times, **_value_fields(total)}
        for labels, total in series.items()
    ]
    data = {"aggregationTemporality": _DELTA, "dataPoints": points}
    kind = (
        {"exponentialHistogram": data} if metric.buckets else {"sum": {"isMonotonic": True} | data}
    )
    return {"name": metric.name, "unit": metric.unit, **kind}


def _value_fields(total: Histogram | float) -> Json:
    if not isinstance(total, Histogram):
        return {"asInt": str(total)} if isinstance(total, int) else {"asDouble": round(total, 12)}
    first, last = min(total.buckets, default=0), max(total.buckets, default=-1)
    counts = [str(total.buckets.get(index, 0)) for index in range(first, last + 1)]
    return {
        "count": str(total.count),
        "zeroCount": str(total.count - sum(total.buckets.values())),
        "scale": SCALE,
        "sum": round(total.sum, 9),
        "min": round(total.min, 9),
        "max": round(total.max, 9),
        "positive": {"offset": first, "bucketCounts": counts},
    }
