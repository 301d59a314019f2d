"""Lay out the spans and logs of the few requests that the page shows step by step."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import orjson

from mcp_otel.core import names
from mcp_otel.core.levels import ERROR, LEVELS
from mcp_otel.core.text import one_line
from mcp_otel.history.files.reading import History, Skipped, overlaps
from mcp_otel.history.otlp.items import Span, items_of
from mcp_otel.history.report import cells
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.section import Example
from mcp_otel.history.report.sections.failures import FailureGroup
from mcp_otel.history.report.sections.top_calls import TopCall
from mcp_otel.history.views import formatting
from mcp_otel.history.views.outline import Connections, OutlineEntry, outline
from mcp_otel.history.views.trees import Node, Tree, build_trees

MAX_PER_SECTION, MAX_STEPS, MAX_ITEMS = 15, 150, 10_000
_TRACEBACK_LINES = 30
_LOOK_BACK_S = 3600
"""How long before a failure its first log line is looked for."""


class Step(NamedTuple):
    """A bar for a span, or a dot for a log. `left` and `width` are percentages."""

    entry: OutlineEntry
    level: str
    tone: str
    when: str
    left: float
    width: float | None


class Waterfall(NamedTuple):
    """One request. `more` is the number of steps that were left out, from the middle."""

    example: Example
    title: str
    outcome: cells.Cell
    caption: str
    steps: list[Step]
    more: int


def waterfalls(report: Report) -> list[Waterfall]:
    """Return the waterfalls. This reads the files around those requests a second time."""
    examples: dict[str, Example] = {}
    for section in (report.failures, report.unfinished, report.logged_errors, report.slowest_calls):
        for example in section.findings[:MAX_PER_SECTION]:
            if example.trace_id and example.span_id:
                examples.setdefault(example.span_id, example)
    nodes = _read_nodes(report.history, list(examples.values()))
    trees = {trace_id: build_trees(trace_id, found) for trace_id, found in nodes.items()}
    return [
        _waterfall(example, tree)
        for span_id, example in examples.items()
        for tree in islice(_request_around(span_id, trees.get(example.trace_id or "", [])), 1)
    ]


def _time_range_of(example: Example) -> tuple[float, float]:
    at_s = example.time.timestamp()
    if isinstance(example, TopCall):
        return at_s - example.duration_ms / 1000, at_s
    return at_s - _LOOK_BACK_S, getattr(example, "last_seen", example.time).timestamp()


def _read_nodes(history: History, examples: list[Example]) -> dict[str, list[Node]]:
    wanted = [(example.trace_id or "", _time_range_of(example)) for example in examples]
    nodes: defaultdict[str, list[Node]] = defaultdict(list)
    # The scan has already counted what is damaged, so this reading counts into a spare.
    skipped, history.skipped = history.skipped, Skipped()
    for file in history.files("traces", "logs"):
        near = {trace_id for trace_id, times in wanted if overlaps(file, *times)}
        needles = [trace_id.encode() for trace_id in near]
        for line in history.lines(file) if near else ():
            if any(needle in line for needle in needles):
                with history.skipping_a_torn_line():
                    for item in items_of(orjson.loads(line), file.signal):
                        if item.trace_id in near and len(nodes[item.trace_id]) < MAX_ITEMS:
                            nodes[item.trace_id].append(Node(item))
    history.skipped = skipped
    return nodes


def _request_around(span_id: str, trees: list[Tree]) -> Iterator[Tree]:
    """Yield the request that contains a span or, if the span is missing, the span's children."""
    for tree in trees:
        stack: list[tuple[Node, Node | None]] = [(root, None) for root in tree.roots]
        while stack:
            node, request = stack.pop()
            if isinstance(node.item, Span):
                request = node if node.item.is_entry else request
                if node.item.span_id == span_id:
                    yield Tree(tree.trace_id, [request]) if request else tree
            stack += [(child, request) for child in node.children]
    yield from (tree for tree in trees if tree.roots[0].item.parent_id == span_id)


def _waterfall(example: Example, tree: Tree) -> Waterfall:
    entries = list(outline(tree, Connections(), _TRACEBACK_LINES))
    start_ns = min(entry.item.time_ns for entry in entries)
    length_ns = max(1, max(entry.item.end_ns for entry in entries) - start_ns)
    if more := max(0, len(entries) - MAX_STEPS):
        del entries[MAX_STEPS // 2 : MAX_STEPS // 2 + more]
    caption = example.reason if isinstance(example, FailureGroup) else ""
    if isinstance(example, TopCall):
        caption = formatting.duration(example.duration_ms)
    return Waterfall(
        example,
        f"{cells.name(example.server).text} · {cells.target(example.method, example.tool).text}",
        cells.outcome(getattr(example, "outcome", "unfinished") or "logged an error"),
        one_line(caption, 200),
        [_step(entry, start_ns, length_ns) for entry in entries],
        more,
    )


def _step(entry: OutlineEntry, start_ns: int, length_ns: int) -> Step:
    item = entry.item
    left = 100 * (item.time_ns - start_ns) / length_ns
    if isinstance(item, Span):
        tone = cells.outcome(str(item.attributes.get(names.OUTCOME))).tone
        tone = tone or (names.OK if item.error is None else names.CRASHED)
        when, width = (
            formatting.duration(item.duration_ns / 1e6),
            100 * item.duration_ns / length_ns,
        )
        return Step(entry, "", tone, when, left, width)
    severity = LEVELS.get(item.level, 0)
    tone = names.CRASHED if severity >= ERROR else names.FAILED * (severity == LEVELS["warning"])
    when = f"at {formatting.duration((item.time_ns - start_ns) / 1e6)}"
    return Step(entry, one_line(item.level, 20), tone, when, left, None)
