"""Count each tool's calls in steps of the local clock. The steps widen as the times spread."""

from collections import Counter, defaultdict

from mcp_otel.history.report.points import RequestTarget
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

    def add(
        self, target: RequestTarget, outcome: str, seconds: list[int], counts: list[int]
    ) -> None:
        """Count the calls that ended in each of these seconds since the epoch."""
        self._first_s, self.last_s = min(self._first_s, *seconds), max(self.last_s, *seconds)
        self._widen()
        by_start: defaultdict[int, int] = defaultdict(int)
        for second, count in zip(seconds, counts, strict=True):
            if (quarter := second // 900) not in self._offsets:
                offset = local(second).utcoffset()
                self._offsets[quarter] = int(offset.total_seconds()) if offset else 0
            by_start[(second + self._offsets[quarter]) // self.step_s * self.step_s] += count
        for start, count in by_start.items():
            self.counts[target, start, outcome] += count

    def _widen(self) -> None:
        length_s = self.last_s - self._first_s
        step_s = next((step for step in STEPS if length_s / step < MAX_STEPS), max(STEPS))
        if step_s != self.step_s:
            narrow, self.counts, self.step_s = self.counts, Counter(), step_s
            for (target, start, outcome), count in narrow.items():
                self.counts[target, start // step_s * step_s, outcome] += count
