"""Send a cumulative total that has grown as a pair of points: what it was, and what it is.

A new total was zero, so a receiver that stores samples sees its first growth too. The shipped
Collector subtracts within each export, so it needs no memory of a process, and any export may go
to any Collector. This uses none of the SDK's types.
"""

from collections.abc import Hashable
from time import monotonic, time_ns
from typing import Any, NamedTuple

from mcp_otel.telemetry.export.aggregation import Point

MARK = "mcp_otel.metrics.paired"
"""The resource attribute by which collector/otel-collector.yaml knows such an export."""
Key = tuple[str, Hashable]
"""A metric's name, and whatever tells its series apart."""

_MAX_SILENCE_S = 120  # Prometheus and the Collector's exporter forget a series after 5 minutes.
_STEP_NS = 10**6  # Prometheus keeps milliseconds, and refuses two values at one time.
_MAX_BACKDATING_NS = 10 * 10**9  # Prometheus refuses a point from before a machine's long sleep.


class _Sent(NamedTuple):
    start_ns: int
    size: float
    total: Any


class Pairs:
    """Remembers what was last sent of each series. Only the export's thread uses it."""

    def __init__(self) -> None:
        self._sent: dict[Key, _Sent] = {}
        self._replaced: dict[Key, _Sent] = {}
        self._before_ns = self._now_ns = time_ns()
        self._repeated_s, self._repeats = monotonic(), False

    def begin(self, *, repeats: bool) -> None:
        """Begin an export. With `repeats`, or after a long silence, it has idle totals too."""
        now_ns = time_ns()
        self._before_ns = max(self._now_ns + _STEP_NS, now_ns - _MAX_BACKDATING_NS)
        self._now_ns = max(self._before_ns + _STEP_NS, now_ns)
        self._repeats = repeats or monotonic() - self._repeated_s > _MAX_SILENCE_S
        if self._repeats:
            self._repeated_s = monotonic()
        self._replaced = {}

    def points(self, key: Key, size: float, total: Any, zero: Any) -> list[Point]:
        """Return a series' points in this export. `size` is its value, or a histogram's count."""
        last = self._sent.get(key)
        if last and last.size == size:
            return [Point(last.start_ns, self._now_ns, total, False)] if self._repeats else []
        last = self._replaced[key] = last or _Sent(self._before_ns, 0, zero)
        self._sent[key] = _Sent(last.start_ns, size, total)
        return [
            Point(last.start_ns, self._before_ns, last.total, False),
            Point(last.start_ns, self._now_ns, total, True),
        ]

    def send_again(self, metric_name: str) -> None:
        """Put a metric's growth in this export into the next one too."""
        for key, last in self._replaced.items():
            if key[0] == metric_name:
                self._sent[key] = last
