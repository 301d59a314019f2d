"""Add measurements up into OTLP's delta points.

The histograms are exponential. The buckets that export uses begin at 10 ms and then double, which
is too coarse for a report that has to give a p95 without any span.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from mcp_otel.core.names import Metric
from mcp_otel.history.files.encoding import Json, pairs
from mcp_otel.telemetry.metrics import LabelValues, attributes_of

SCALE = 5
"""A bucket is 2 ** 2 ** -5 wide, so its middle is within 1.1% of all that is in it."""
_DELTA = 1


class _Histogram:
    __slots__ = ("buckets", "count", "high", "low", "total")

    def __init__(self) -> None:
        self.buckets: defaultdict[int, int] = defaultdict(int)
        self.count, self.total, self.low, self.high = 0, 0.0, math.inf, 0.0

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        if value < self.low:
            self.low = value
        if value > self.high:
            self.high = value
        if value > 0:
            self.buckets[math.ceil(math.log2(value) * 2**SCALE) - 1] += 1

    def point(self) -> Json:
        first, last = min(self.buckets, default=0), max(self.buckets, default=-1)
        counts = [str(self.buckets.get(index, 0)) for index in range(first, last + 1)]
        return {
            "count": str(self.count),
            "zeroCount": str(self.count - sum(self.buckets.values())),
            "scale": SCALE,
            "sum": round(self.total, 9),
            "min": round(self.low, 9),
            "max": round(self.high, 9),
            "positive": {"offset": first, "bucketCounts": counts},
        }


class Measures:
    """What was measured since `since_ns`."""

    def __init__(self, since_ns: int) -> None:
        self.since_ns = since_ns
        self._series: defaultdict[Metric, dict[LabelValues, Any]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._series)

    def add(self, metric: Metric, labels: LabelValues, value: float) -> None:
        """Take an amount for a counter, or a value for a histogram."""
        series = self._series[metric]
        if not metric.buckets:
            series[labels] = series.get(labels, 0) + value
        else:
            (series.get(labels) or series.setdefault(labels, _Histogram())).add(max(0.0, value))

    def metrics(self, now_ns: int) -> list[Json]:
        """Return every metric in OTLP's form."""
        start_ns = min(self.since_ns, now_ns)  # The clock may have been set back.
        times = {"startTimeUnixNano": str(start_ns), "timeUnixNano": str(now_ns)}
        return [_metric(metric, series.items(), times) for metric, series in self._series.items()]


def _metric(metric: Metric, series: Iterable[tuple[LabelValues, Any]], times: Json) -> Json:
    points = [
        {"attributes": pairs(attributes_of(metric, labels)), **times, **_amount(value)}
        for labels, value in series
    ]
    data = {"aggregationTemporality": _DELTA, "dataPoints": points}
    kind = (
        {"exponentialHistogram": data} if metric.buckets else {"sum": {"isMonotonic": True} | data}
    )
    return {"name": metric.name, "unit": metric.unit, **kind}


def _amount(value: _Histogram | float) -> Json:
    if isinstance(value, _Histogram):
        return value.point()
    return {"asInt": str(value)} if isinstance(value, int) else {"asDouble": round(value, 12)}
