"""Add our own measurements up into the SDK's delta points, at a tenth of its instruments' cost.

It serves for the default settings only. Any other temporality, aggregation or reader goes through
the SDK's meter provider, as other libraries' metrics always do.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from time import time_ns
from typing import Any

from opentelemetry.trace import SpanContext, get_current_span

from mcp_otel.core.names import Metric
from mcp_otel.process.state import Measurement
from mcp_otel.telemetry.metrics import LabelValues


class Histogram:
    """One series since the last collection."""

    __slots__ = ("counts", "exemplars", "high", "low", "total")

    def __init__(self, buckets: int, first: float) -> None:
        self.counts = [0] * (buckets + 1)
        self.exemplars: dict[int, tuple[float, int, SpanContext]] = {}
        """The latest sampled value of each bucket, with its time and span."""
        self.total, self.low, self.high = 0.0, first, first


Series = dict[Metric, dict[LabelValues, Any]]


class Deltas:
    """Any thread may add, and one takes."""

    def __init__(self) -> None:
        self._series: Series = defaultdict(dict)
        self._since_ns = time_ns()
        self._lock = threading.Lock()

    def add(self, measurements: Sequence[Measurement]) -> None:
        """Take amounts for counters, and values for histograms."""
        now_ns = time_ns()
        with self._lock:
            for metric, labels, value, context in measurements:
                series = self._series[metric]
                if not metric.buckets:
                    series[labels] = series.get(labels, 0) + value
                    continue
                if (histogram := series.get(labels)) is None:
                    histogram = series[labels] = Histogram(len(metric.buckets), value)
                bucket = bisect_left(metric.buckets, value)
                histogram.counts[bucket] += 1
                histogram.total += value
                if value < histogram.low:
                    histogram.low = value
                elif value > histogram.high:
                    histogram.high = value
                if context:
                    span = get_current_span(context).get_span_context()
                    if span.trace_flags.sampled:
                        histogram.exemplars[bucket] = value, now_ns, span

    def take(self) -> tuple[Series, int, int]:
        """Return the series with their start and end, and begin anew."""
        is_held = self._lock.acquire(timeout=0.2)  # A fatal signal may have interrupted `add`.
        since_ns, self._since_ns = self._since_ns, time_ns()
        series, self._series = self._series, defaultdict(dict)
        if is_held:
            self._lock.release()
        # A point must not end before it starts, even if the clock was set back.
        return series, min(since_ns, self._since_ns), self._since_ns
