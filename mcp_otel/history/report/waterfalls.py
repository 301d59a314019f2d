"""The spans and log lines of the few requests that the page shows in full."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import orjson

from mcp_otel.core import names
from mcp_otel.core.levels import ERROR, LEVELS
from mcp_otel.core.text import one_line
from mcp_otel.history.files.reading import History, Skipped, overlaps
from mcp_otel.history.otlp.items import Span, items_of
from mcp_otel.history.report import cells
from mcp_otel.history.report.model import Call, Cause, Example, Report
from mcp_otel.history.views import words
from mcp_otel.history.views.outline import Connections, Entry, outline
from mcp_otel.history.views.trees import Node, Tree, grow

MAX_OF_A_KIND, MAX_STEPS, MAX_ITEMS = 15, 150, 10_000
_TRACEBACK_LINES = 30
_LEAD_S = 3600
"""How long before a failure its first log line is looked for."""


class Step(NamedTuple):
    """A span's bar or a log's dot. `left` and `width` are percentages."""

    entry: Entry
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


def waterfalls(report: Report, history: History) -> list[Waterfall]:
    """Read the history a second time, in the files that are near those requests."""
    kinds: list[Sequence[Example]] = [report.failures, report.unfinished, report.logged_errors]
    examples: dict[str, Example] = {}
    for example in (one for kind in (*kinds, report.slowest_calls) for one in kind[:MAX_OF_A_KIND]):
        if example.trace_id and example.span_id:
            examples.setdefault(example.span_id, example)
    nodes = _nodes(history, list(examples.values()))
    trees = {trace_id: grow(trace_id, found) for trace_id, found in nodes.items()}
    return [
        _waterfall(example, tree)
        for span_id, example in examples.items()
        for tree in islice(_around(span_id, trees.get(example.trace_id or "", [])), 1)
    ]


def _stretch(example: Example) -> tuple[float, float]:
    at_s = example.time.timestamp()
    if isinstance(example, Call):
        return at_s - example.duration_ms / 1000, at_s
    return at_s - _LEAD_S, getattr(example, "last_seen", example.time).timestamp()


def _nodes(history: History, examples: list[Example]) -> dict[str, list[Node]]:
    wanted = [(example.trace_id or "", _stretch(example)) for example in examples]
    nodes: defaultdict[str, list[Node]] = defaultdict(list)
    counted, history.skipped = history.skipped, Skipped()  # The first reading has counted those.
    for file in history.files("traces", "logs"):
        near = {trace_id for trace_id, stretch in wanted if overlaps(file, *stretch)}
        marks = [trace_id.encode() for trace_id in near]
        for line in history.lines(file) if near else ():
            if any(mark in line for mark in marks):
                with history.skipping_a_torn_line():
                    for item in items_of(orjson.loads(line), file.signal):
                        if item.trace_id in near and len(nodes[item.trace_id]) < MAX_ITEMS:
                            nodes[item.trace_id].append(Node(item))
    history.skipped = counted
    return nodes


def _around(span_id: str, trees: list[Tree]) -> Iterator[Tree]:
    """Yield the request that a span is in, or else what was under a span that is missing."""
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
    caption = example.reason if isinstance(example, Cause) else ""
    if isinstance(example, Call):
        caption = words.duration(example.duration_ms)
    return Waterfall(
        example,
        f"{cells.name(example.server).text} · {cells.target(example.method, example.tool).text}",
        cells.outcome(getattr(example, "outcome", "unfinished") or "logged an error"),
        one_line(caption, 200),
        [_step(entry, start_ns, length_ns) for entry in entries],
        more,
    )


def _step(entry: Entry, start_ns: int, length_ns: int) -> Step:
    item = entry.item
    left = 100 * (item.time_ns - start_ns) / length_ns
    if isinstance(item, Span):
        tone = cells.outcome(str(item.attributes.get(names.OUTCOME))).tone
        tone = tone or (names.OK if item.error is None else names.CRASHED)
        when, width = words.duration(item.duration_ns / 1e6), 100 * item.duration_ns / length_ns
        return Step(entry, "", tone, when, left, width)
    severity = LEVELS.get(item.level, 0)
    tone = names.CRASHED if severity >= ERROR else names.FAILED * (severity == LEVELS["warning"])
    when = f"at {words.duration((item.time_ns - start_ns) / 1e6)}"
    return Step(entry, one_line(item.level, 20), tone, when, left, None)
