"""The count of all telemetry that this process has lost."""

from collections import Counter


class Losses:
    """Counts lost items by signal and reason."""

    def __init__(self) -> None:
        self._totals: Counter[tuple[str, str]] = Counter()
        self._reported: Counter[tuple[str, str]] = Counter()

    def add(self, signal: str, reason: str, items: int = 1) -> None:
        """Count a loss."""
        if items:
            self._totals[signal, reason] += items

    def of(self, *signals: str) -> int:
        """Return how many items of these signals, or of all, were lost so far."""
        totals = self._totals.copy().items()
        return sum(items for (signal, _), items in totals if signal in signals or not signals)

    def take_new(self) -> Counter[tuple[str, str]]:
        """Return what was lost since the last call, for `mcp_otel.dropped`."""
        totals = self._totals.copy()
        new, self._reported = totals - self._reported, totals
        return new

    def clear(self) -> None:
        """Reset the counts, as a forked child must."""
        self._totals.clear()
        self._reported.clear()


losses = Losses()
