"""Draw the page's charts as SVG, with selectable text and the page's CSS variables as colours."""

import io
import logging
import math
import re
import warnings
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from mcp_otel.core import names
from mcp_otel.core.text import printable
from mcp_otel.history.report import cells
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.sections.usage import WORST_FIRST, Usage
from mcp_otel.history.time_range import DAY_S, local

MAX_TOOLS = 10
MAX_BARS = 50
_STEPS = {1: "second", 5: "5 seconds", 15: "15 seconds", 60: "minute", 300: "5 minutes"}
_STEPS |= {900: "15 minutes", 1800: "30 minutes", 3600: "hour", 3 * 3600: "3 hours"}
_STEPS |= {6 * 3600: "6 hours", DAY_S: "day", 7 * DAY_S: "week"}
# Matplotlib takes only real colours, so each variable has a placeholder until the SVG is written.
_VARIABLES = (*names.OUTCOMES, "calm", "muted", "rule", "text", "accent", "card")
_COLOURS = {variable: f"#01020{number:x}" for number, variable in enumerate(_VARIABLES)}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.edgecolor": _COLOURS["rule"],
    "axes.axisbelow": True,
    "grid.color": _COLOURS["rule"],
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.labelcolor": _COLOURS["muted"] for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
}
_WIDE_INCHES, _NARROW_INCHES = 5.6, 3.4  # A wide chart would be unreadable on a phone.


class Chart(NamedTuple):
    """One chart in two widths. `legend` maps each label to the CSS variable of its colour."""

    title: str
    legend: dict[str, str]
    wide: str
    narrow: str


def charts(report: Report) -> list[Chart]:
    """Draw the calls over time and the latency by tool."""
    timeline, tools = report.totals.timeline, report.tools.findings
    if not (timeline and tools):
        return []
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # This hides its font cache notice.
    slowest = sorted(tools, key=lambda usage: -(usage.p95_ms or 0))[:MAX_TOOLS]
    height = max(2.4, 0.5 + 0.24 * len(slowest))
    step_s, bars = _bars(timeline)
    seen = [word for word in (*WORST_FIRST, names.OK) if any(_counts_of(bars, word))]
    return [
        _chart(
            f"Tool calls per {_STEPS[step_s]}",
            {word: "calm" if word == names.OK else word for word in seen},
            height,
            lambda axes, is_wide: _draw_calls(axes, bars, step_s, is_wide),
        ),
        _chart(
            "Latency by tool" + (f", the {MAX_TOOLS} slowest" * (len(tools) > MAX_TOOLS)),
            {"p50": "calm", "p95": "accent"},
            height,
            lambda axes, is_wide: _draw_latency(axes, slowest, is_wide),
        ),
    ]


def _chart(
    title: str, legend: dict[str, str], height: float, draw: Callable[[Axes, bool], None]
) -> Chart:
    drawn = []
    for width in (_WIDE_INCHES, _NARROW_INCHES):
        # The defaults override the user's matplotlibrc. The salt keeps the SVGs' ids distinct.
        style: dict[Any, Any] = {**rcParamsDefault, **_STYLE, "svg.hashsalt": f"{title} {width}"}
        with rc_context(style), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The browser supplies glyphs that the font lacks.
            figure, file = Figure((width, height), layout="constrained"), io.StringIO()
            draw(figure.add_subplot(), width == _WIDE_INCHES)
            no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
        drawn.append(re.sub("<[^>]*>", _inline_tag, file.getvalue()))
    return Chart(title, legend, *(svg[svg.index("<svg") :] for svg in drawn))


def _inline_tag(found: re.Match[str]) -> str:
    """Return an SVG tag without namespaces or group ids, and with CSS variables as colours."""
    tag = re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", found[0])
    for variable, colour in _COLOURS.items():
        tag = tag.replace(colour, f"var(--{variable})")
    return tag


def _bars(timeline: dict[int, list[int]]) -> tuple[int, dict[int, list[int]]]:
    """Return a bar's width, and each bar's counts by its start on the local clock."""
    first, last = min(timeline), max(timeline)
    step_s = next((step for step in _STEPS if (last - first) / step < MAX_BARS), max(_STEPS))
    offsets: dict[int, int] = {}
    bars: dict[int, list[int]] = {}
    for second, counts in timeline.items():
        if (quarter := second // 900) not in offsets:
            offset = local(second).utcoffset()
            offsets[quarter] = int(offset.total_seconds()) if offset else 0
        start = (second + offsets[quarter]) // step_s * step_s
        bars[start] = list(map(sum, zip(counts, bars.get(start, [0] * len(counts)), strict=True)))
    return step_s, bars


def _counts_of(bars: dict[int, list[int]], outcome: str) -> list[int]:
    return [counts[names.OUTCOMES.index(outcome)] for counts in bars.values()]


def _draw_calls(axes: Axes, bars: dict[int, list[int]], step_s: int, is_wide: bool) -> None:
    below = dict.fromkeys(bars, 0)
    for outcome in (*WORST_FIRST, names.OK):  # Failures are easiest to compare at the bottom.
        heights = {start: n for start, n in zip(bars, _counts_of(bars, outcome), strict=True) if n}
        middles, bottoms = [start + step_s / 2 for start in heights], [below[s] for s in heights]
        colour = _COLOURS["calm" if outcome == names.OK else outcome]
        axes.bar(middles, list(heights.values()), 0.8 * step_s, bottoms, color=colour)
        below |= {start: below[start] + height for start, height in heights.items()}
    margin_s = max(0, 12 * step_s - (max(bars) + step_s - min(bars))) // 2
    left, right = min(bars) - margin_s, max(bars) + step_s + margin_s
    gaps = (*_STEPS, 10, 30, 120, 600, 2 * 3600, 12 * 3600, 2 * DAY_S, 14 * DAY_S, right - left)
    gap_s = min(gap for gap in gaps if (right - left) / gap <= (7 if is_wide else 4))
    ticks = range(-(-left // gap_s) * gap_s, right + 1, gap_s)
    axes.set_xticks(list(ticks), [_tick_label(tick, gap_s) for tick in ticks])
    axes.set_xlim(left, right)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y")


def _tick_label(local_s: int, gap_s: int) -> str:
    form = "%b %d" if local_s % DAY_S == 0 else "%H:%M" if gap_s >= 60 else "%H:%M:%S"
    return datetime.fromtimestamp(local_s, UTC).strftime(form)


def _draw_latency(axes: Axes, usages: list[Usage], is_wide: bool) -> None:
    rows = range(len(usages))
    p50s = [max(0.01, usage.p50_ms or 0) for usage in usages]
    p95s = [max(0.01, usage.p95_ms or 0) for usage in usages]
    axes.hlines(rows, p50s, p95s, _COLOURS["calm"], linewidth=2)
    axes.plot(p50s, rows, "o", color=_COLOURS["calm"], markersize=7)
    axes.plot(p95s, rows, "o", color=_COLOURS["accent"], markersize=5)
    axes.set_xscale("log")
    axes.set_xlim(10 ** math.floor(math.log10(min(p50s) / 1.2)), max(10 * min(p50s), 2 * max(p95s)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda ms, _: f"{ms:g} ms" if ms < 1000 else f"{ms / 1000:g} s")
    )
    tools = [usage.tool for usage in usages]
    labels = [
        cells.target(None, usage.tool).text + f" ({usage.server})" * (tools.count(usage.tool) > 1)
        for usage in usages
    ]
    room = 26 if is_wide else 16
    labels = [label if len(label) <= room else f"{label[: room - 1]}…" for label in labels]
    axes.set_yticks(list(rows), list(map(printable, labels)), color=_COLOURS["text"])
    axes.set_ylim(len(usages) - 0.5, -0.5)
    axes.grid(axis="x")
