"""Limits on a rate, on the distinct values of a metric label, and on a dictionary's size."""

from collections import deque
from time import monotonic
from typing import Any

from mcp_otel.core.names import OTHER
from mcp_otel.core.setting_values import Rate


class TokenBucket:
    """Allows a burst, then a steady rate."""

    __slots__ = ("_burst", "_per_second", "_refilled_at", "_tokens")

    def __init__(self, burst: float, per_second: float) -> None:
        self._tokens = self._burst = burst
        self._per_second = per_second
        self._refilled_at = monotonic()

    def take(self) -> bool:
        """Spend one token, if there is one."""
        now = monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._refilled_at) * self._per_second)
        self._refilled_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class SlidingWindow:
    """Allows no more than `rate.events` in any period of `rate.period_s`."""

    def __init__(self, rate: Rate) -> None:
        self.rate = rate
        self._times: deque[float] = deque()

    def take(self) -> bool:
        """Count one event, if there is room for it."""
        now = monotonic()
        while self._times and now - self._times[0] >= self.rate.period_s:
            self._times.popleft()
        if len(self._times) >= self.rate.events:
            return False
        self._times.append(now)
        return True


class LabelLimiter:
    """Admits a limited number of distinct names, so that a peer cannot create endless series."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._seen: set[str] = set()

    def admit(self, name: str) -> str:
        """Return `name`, or `_OTHER` if it is new and there is no room left."""
        if name not in self._seen:
            if len(self._seen) >= self._limit:
                return OTHER
            self._seen.add(name)
        return name


def drop_oldest(entries: dict[Any, Any], keep: int) -> None:
    """Remove the entries that were added first, until at most `keep` are left."""
    while len(entries) > keep:
        entries.pop(next(iter(entries)), None)  # Another thread may have removed it.
