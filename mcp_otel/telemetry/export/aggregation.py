"""Add our own measurements up by series, for the export and for the history.

This costs a tenth of what the SDK's instruments do, and uses none of the SDK's types.
"""

import math
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from time import time_ns
from typing import Any, NamedTuple

from opentelemetry.trace import SpanContext, get_current_span

from mcp_otel.core.names import Metric
from mcp_otel.process.state import Measurement
from mcp_otel.telemetry.metrics import LabelValues

BucketIndex = Callable[[Sequence[float], float], int | None]
"""Given a metric's bounds and a value, returns the index of the value's bucket, or None."""


class Histogram:
    """The values of one series."""

    __slots__ = ("buckets", "count", "exemplars", "max", "min", "sum")

    def __init__(self) -> None:
        self.count, self.sum, self.min, self.max = 0, 0.0, math.inf, -math.inf
        self.buckets: defaultdict[int, int] = defaultdict(int)
        self.exemplars: dict[int, tuple[float, int, SpanContext]] = {}
        """The latest sampled value of each bucket, with its time and span."""

    def __add__(self, later: "Histogram") -> "Histogram":
        both = Histogram()
        both.count, both.sum = self.count + later.count, self.sum + later.sum
        both.min, both.max = min(self.min, later.min), max(self.max, later.max)
        for bucket in self.buckets.keys() | later.buckets.keys():
            both.buckets[bucket] = self.buckets.get(bucket, 0) + later.buckets.get(bucket, 0)
        both.exemplars = later.exemplars
        return both


class Point(NamedTuple):
    """One series' amount between two times, ready to be encoded."""

    start_ns: int
    end_ns: int
    amount: Any
    has_exemplars: bool = True
    """False for an amount whose exemplars were sent before."""


class Totals:
    """What was measured since `since_ns`: a number for a counter's series, or a `Histogram`."""

    def __init__(self, since_ns: int, bucket_index: BucketIndex = bisect_left) -> None:
        self.since_ns, self._bucket_index = since_ns, bucket_index
        self.series: defaultdict[Metric, dict[LabelValues, Any]] = defaultdict(dict)

    def add_all(self, measurements: Iterable[Measurement]) -> None:
        """Add amounts to counters, and values to histograms."""
        for metric, labels, value, context in measurements:
            series = self.series[metric]
            if not metric.buckets:
                series[labels] = series.get(labels, 0) + value
                continue
            if (histogram := series.get(labels)) is None:
                histogram = series[labels] = Histogram()
            histogram.count += 1
            histogram.sum += value
            if value < histogram.min:
                histogram.min = value
            if value > histogram.max:
                histogram.max = value
            if (bucket := self._bucket_index(metric.buckets, value)) is None:
                continue
            histogram.buckets[bucket] += 1
            if (
                context
                and (span := get_current_span(context).get_span_context()).trace_flags.sampled
            ):
                histogram.exemplars[bucket] = value, time_ns(), span

    def absorb(self, later: "Totals") -> None:
        """Add other totals to these. No `Histogram` that was read from either changes."""
        for metric, amounts in later.series.items():
            series = self.series[metric]
            for labels, amount in amounts.items():
                series[labels] = series[labels] + amount if labels in series else amount

    def start_ns(self, end_ns: int) -> int:
        """Return a point's start, which is never after its end, even if the clock was set back."""
        return min(self.since_ns, end_ns)


class Deltas:
    """Totals that any thread may add to, and that begin anew at each collection."""

    def __init__(self) -> None:
        self._totals = Totals(time_ns())
        self._lock = threading.Lock()

    def add(self, measurements: Sequence[Measurement]) -> None:
        """Add amounts to counters, and values to histograms."""
        with self._lock:
            self._totals.add_all(measurements)

    def take(self) -> tuple[Totals, int, int]:
        """Return the totals with their start and end, and begin anew."""
        is_held = self._lock.acquire(timeout=0.2)  # A fatal signal may have interrupted `add`.
        end_ns = time_ns()
        totals, self._totals = self._totals, Totals(end_ns)
        if is_held:
            self._lock.release()
        return totals, totals.start_ns(end_ns), end_ns
