"""Work out the page's charts. They are drawn in HTML, so that its filters can narrow them."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from mcp_otel.core import names
from mcp_otel.history.report import cells
from mcp_otel.history.report.sections.usage import WORST_FIRST, Usage
from mcp_otel.history.report.timeline import STEPS, Timeline
from mcp_otel.history.time_range import DAY_S

MAX_TOOLS = 2000
OUTCOMES = (*WORST_FIRST, names.OK)
"""From the bottom of a bar up, as failures are easiest to compare at the bottom."""
_MIN_BARS, _MAX_TIME_LABELS, _MAX_LATENCY_LABELS = 12, 6, 4
_LABEL_GAPS_S = (2, 10, 30, 120, 600, 7200, 12 * 3600, 2 * DAY_S, 14 * DAY_S, 91 * DAY_S)
_SHORTEST_MS = 0.01


class Bar(NamedTuple):
    """One step of time. Only a few bars have a `label`."""

    time: str
    label: str
    counts: Counter[str]


class Calls(NamedTuple):
    """The calls over time. `by_tool` has a server, a tool and its [bar, outcome, count] lists."""

    step: str
    bars: list[Bar]
    by_tool: list[tuple[str, str, list[tuple[int, int, int]]]]

    @property
    def tallest(self) -> int:
        return max(bar.counts.total() for bar in self.bars)


class ToolLatency(NamedTuple):
    """One row of the latency chart. `left` and `right` are the places of p50 and p95 in percent."""

    server: str
    tool: str
    is_ambiguous: bool
    p95: str
    left: float
    right: float


class Latency(NamedTuple):
    """The tools, the slowest first, and the labels of a logarithmic axis by their places."""

    tools: list[ToolLatency]
    labels: dict[float, str]


def calls(timeline: Timeline) -> Calls:
    """Return the chart of a timeline that has calls."""
    step_s, seen = timeline.step_s, {start for _, start, _ in timeline.counts}
    margin_s = max(0, _MIN_BARS - (max(seen) - min(seen)) // step_s) // 2 * step_s
    starts = range(min(seen) - margin_s, max(seen) + margin_s + step_s, step_s)
    length_s = len(starts) * step_s
    gaps = (*STEPS, *_LABEL_GAPS_S, length_s)
    gap_s = min(gap for gap in gaps if not gap % step_s and length_s / gap <= _MAX_TIME_LABELS)
    bars = [
        Bar(
            f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d %H:%M:%S}",
            "" if start % gap_s else _time_label(start, gap_s),
            Counter(),
        )
        for start in starts
    ]
    by_tool = defaultdict(list)
    for (target, start, outcome), count in timeline.counts.items():
        bars[place := starts.index(start)].counts[outcome] += count
        by_tool[target].append((place, OUTCOMES.index(outcome), count))
    named = [
        (cells.name(target.server).text, cells.target(target.method, target.tool).text, counts)
        for target, counts in by_tool.items()
    ]
    return Calls(STEPS[step_s], bars, named)


def latency(usages: list[Usage]) -> Latency:
    """Return the chart of one or more tools."""
    slowest = sorted(usages, key=lambda usage: -(usage.p95_ms or 0))[:MAX_TOOLS]
    low = math.floor(min(_decades(usage.p50_ms) for usage in slowest))
    high = max(low + 1, math.ceil(_decades(slowest[0].p95_ms)))
    servers_with = Counter(usage.tool for usage in usages)

    def place(decades: float) -> float:
        return round(100 * (decades - low) / (high - low), 1)

    tools = [
        ToolLatency(
            cells.name(usage.server).text,
            cells.target(usage.method, usage.tool).text,
            servers_with[usage.tool] > 1,
            cells.duration(usage.p95_ms).text,
            *(place(_decades(ms)) for ms in (usage.p50_ms, usage.p95_ms)),
        )
        for usage in slowest
    ]
    labelled = range(low, high + 1, math.ceil((high + 1 - low) / _MAX_LATENCY_LABELS))
    labels = {place(n): f"{10**n:g} ms" if n < 3 else f"{10 ** (n - 3):,} s" for n in labelled}
    return Latency(tools, labels)


def _decades(milliseconds: float | None) -> float:
    return math.log10(max(_SHORTEST_MS, milliseconds or 0))


def _time_label(local_s: int, gap_s: int) -> str:
    form = "%b %d" if local_s % DAY_S == 0 else "%H:%M" if gap_s >= 60 else "%H:%M:%S"
    return datetime.fromtimestamp(local_s, UTC).strftime("%b %Y" if gap_s > 60 * DAY_S else form)
