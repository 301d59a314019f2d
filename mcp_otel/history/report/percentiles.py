"""Compute percentiles over any number of points of OTLP's exponential histograms."""

import math
from collections import defaultdict

from mcp_otel.history.otlp.items import Json


class Percentiles:
    """Counts how often each value was seen. The values in a bucket count as its midpoint."""

    __slots__ = ("_counts", "largest")

    def __init__(self) -> None:
        self._counts: defaultdict[float, int] = defaultdict(int)
        self.largest: float | None = None

    def add(self, point: Json, count: int) -> None:
        """Add a histogram's point, which holds `count` values."""
        low, high, counts = float(point["min"]), float(point["max"]), self._counts
        if not (0 <= low <= high < 2**63):
            raise ValueError("not a duration or a size")
        if self.largest is None or high > self.largest:
            self.largest = high
        if low == high:
            counts[_rounded(low)] += count
            return
        low, high = _rounded(low), _rounded(high)
        counts[low] += int(point.get("zeroCount", 0))
        buckets, width = point["positive"], 2.0 ** -point.get("scale", 0)
        for index, filled in enumerate(buckets["bucketCounts"], buckets.get("offset", 0)):
            if filled != "0":
                counts[min(high, max(low, 2 ** ((index + 0.5) * width)))] += int(filled)

    def merge(self, other: "Percentiles") -> None:
        """Add all of another's values."""
        if other.largest is not None:
            self.largest = max(self.largest or 0.0, other.largest)
        for value, count in other._counts.items():
            self._counts[value] += count

    def percentile(self, percent: int) -> float | None:
        """Return the nearest-rank percentile, or None if there are no values."""
        rank = math.ceil(sum(self._counts.values()) * percent / 100)
        for value in sorted(self._counts):
            if (rank := rank - self._counts[value]) <= 0:
                return min(value, self.largest or 0)
        return None


def _rounded(value: float) -> float:
    """Round to four significant digits, which bounds the number of distinct values."""
    return float(f"{value:.4g}")
