"""Count each tool's calls in steps of the local clock. The steps widen as the times spread."""

from collections import Counter

from mcp_otel.history.report.scan import RequestTarget
from mcp_otel.history.time_range import DAY_S, local

MAX_STEPS = 50
STEPS = {1: "second", 5: "5 seconds", 15: "15 seconds", 60: "minute", 300: "5 minutes"}
STEPS |= {900: "15 minutes", 1800: "30 minutes", 3600: "hour", 3 * 3600: "3 hours"}
STEPS |= {6 * 3600: "6 hours", DAY_S: "day", 7 * DAY_S: "week", 364 * DAY_S: "52 weeks"}
"""Each is a multiple of the one before, so that no count has to be split."""


class Timeline:
    """`counts` has the calls by their target, the start of their step and their outcome."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[RequestTarget, int, str]] = Counter()
        self.step_s, self.last_s = 1, 0
        self._first_s = 2**63
        self._offsets: dict[int, int] = {}

    def add(self, target: RequestTarget, second: int, outcome: str, count: int) -> None:
        """Count calls that ended in this second since the epoch."""
        if (quarter := second // 900) not in self._offsets:
            offset = local(second).utcoffset()
            self._offsets[quarter] = int(offset.total_seconds()) if offset else 0
        if not self._first_s <= second <= self.last_s:
            self._first_s, self.last_s = min(self._first_s, second), max(self.last_s, second)
            self._widen()
        start = (second + self._offsets[quarter]) // self.step_s * self.step_s
        self.counts[target, start, outcome] += count

    def _widen(self) -> None:
        length_s = self.last_s - self._first_s
        step_s = next((step for step in STEPS if length_s / step < MAX_STEPS), max(STEPS))
        if step_s != self.step_s:
            narrow, self.counts, self.step_s = self.counts, Counter(), step_s
            for (target, start, outcome), count in narrow.items():
                self.counts[target, start // step_s * step_s, outcome] += count
