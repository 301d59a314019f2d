"""Read the history again, for the steps of the requests and conversations that the page draws."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

import orjson

from mcp_otel.core import names
from mcp_otel.core.levels import ERROR, LEVELS
from mcp_otel.core.text import in_order, one_line
from mcp_otel.history.conversations import Conversation, Key, key_of_call
from mcp_otel.history.files import sieve
from mcp_otel.history.files.reading import History
from mcp_otel.history.otlp.items import Item, Span, batches, items_of
from mcp_otel.history.report import cells
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.page.folding import Step
from mcp_otel.history.report.scan import EndedRequest, Scan
from mcp_otel.history.time_range import TimeRange
from mcp_otel.history.views.outline import Connections, OutlineEntry, outline
from mcp_otel.history.views.trees import Node, Tree, build_trees

MAX_STEPS = 10_000
_TRACEBACK_LINES = 30

RequestIds = tuple[str, str]
"""The id of a trace, and that of a span in it or else an empty text."""


class Quota:
    """Admits the first steps of each trace or conversation, and later only failed and slow ones."""

    def __init__(self) -> None:
        self.refused: Counter[object] = Counter()
        self._admitted: Counter[object] = Counter()
        self._total_ns: Counter[object] = Counter()

    def admits(self, owner: object, duration_ns: int, has_failed: bool) -> bool:
        """Say whether there is room for a step. It is slow if it takes twice the mean."""
        admitted = self._admitted[owner]
        stands_out = has_failed or duration_ns * admitted > 2 * self._total_ns[owner]
        if admitted >= MAX_STEPS * (2 if stands_out else 1):
            self.refused[owner] += 1
            return False
        self._admitted[owner] += 1
        self._total_ns[owner] += duration_ns
        return True


def of_requests(
    report: Report, wanted: Collection[RequestIds], quota: Quota
) -> dict[RequestIds, list[Step]]:
    """Return the steps of those requests that left a span or a log."""
    nodes: defaultdict[str, list[Node]] = defaultdict(list)
    # The report has counted what is damaged, so a second `History` is read.
    history = History(report.history.folder, report.history.time_range)
    for item in _items_of_traces(history, {trace_id for trace_id, _ in wanted}):
        if quota.admits(item.trace_id, item.end_ns - item.time_ns, bool(_tone(item))):
            nodes[item.trace_id].append(Node(item))
    trees = {trace_id: build_trees(trace_id, found) for trace_id, found in nodes.items()}
    return {
        (trace_id, span_id): _steps(tree)
        for trace_id, span_id in wanted
        if (tree := _request_around(span_id, trees.get(trace_id, [])))
    }


def of_conversations(
    report: Report, wanted: list[Conversation], quota: Quota
) -> dict[Conversation, list[Step]]:
    """Return the calls of each conversation, in the order in which they began."""
    if not wanted:
        return {}
    steps: dict[Conversation, list[Step]] = {conversation: [] for conversation in wanted}
    by_key: dict[Key | None, list[Conversation]] = {}
    for conversation in wanted:
        by_key.setdefault(conversation.key, []).append(conversation)

    def add(request: EndedRequest) -> None:
        duration_ns, has_failed = int(request.duration_ms * 1e6), request.outcome != names.OK
        for one in by_key.get(key_of_call(request, scan.origin), ()):
            is_in_it = one.start_ns <= request.time_ns <= one.end_ns
            if is_in_it and quota.admits(one, duration_ns, has_failed):
                steps[one].append(_call_step(request, duration_ns))

    since_s, until_s = report.history.time_range
    since_s = max(since_s, min(one.start_ns for one in wanted) / 1e9 - 1)
    until_s = min(until_s, max(one.end_ns for one in wanted) / 1e9 + 1)
    history = History(report.history.folder, TimeRange(since_s, until_s))
    scan = Scan(history, report.server, report.tool)
    scan.on_request(add)
    scan.run()
    return {one: sorted(steps[one], key=lambda step: step.start_ns) for one in wanted if steps[one]}


def _items_of_traces(history: History, trace_ids: set[str]) -> Iterator[Item]:
    needles = {trace_id.encode() for trace_id in trace_ids}
    for file in history.files("traces", "logs") if trace_ids else ():
        for line in history.lines(file):
            if not needles.isdisjoint(sieve.trace_ids(line)):
                with history.skipping_a_torn_line():
                    document = orjson.loads(line)
                    for _, sources in batches(document, file.signal):
                        sources[:] = [one for one in sources if one.get("traceId") in trace_ids]
                    yield from items_of(document, file.signal)


def _request_around(span_id: str, trees: list[Tree]) -> Tree | None:
    """Return the request that contains a span or, if the span is missing, the span's children."""
    for tree in trees:
        stack: list[tuple[Node, Node | None]] = [(root, None) for root in tree.roots]
        while stack:
            node, request = stack.pop()
            if isinstance(node.item, Span):
                request = node if node.item.is_entry else request
                if node.item.span_id == span_id:
                    return Tree(tree.trace_id, [request]) if request else tree
            stack += [(child, request) for child in node.children]
    return next((tree for tree in trees if span_id in ("", tree.roots[0].item.parent_id)), None)


def _steps(tree: Tree) -> list[Step]:
    steps: list[Step] = []
    ancestors: list[Step | None] = [None]
    for entry in outline(tree, Connections(), _TRACEBACK_LINES):
        steps.append(step := _item_step(entry, ancestors[entry.depth]))
        ancestors[entry.depth + 1 :] = [step]
    return steps


def _item_step(entry: OutlineEntry, parent: Step | None) -> Step:
    item = entry.item
    return Step(
        *(entry.text, item.time_ns, item.end_ns, _tone(item)),
        error="" if entry.error is None else entry.error or "error",
        level="" if isinstance(item, Span) else one_line(item.level, 20) or "log",
        fields=entry.fields,
        traceback=entry.traceback,
        parent=parent,
    )


def _call_step(request: EndedRequest, duration_ns: int) -> Step:
    server, method, tool = request.target
    text = f"{in_order(cells.name(server).text)} · {cells.target(method, tool).text}"
    step = Step(text, request.time_ns - duration_ns, request.time_ns, is_named=True)
    if request.outcome != names.OK:
        step.tone = cells.outcome(request.outcome).tone
        step.error = one_line(f"{request.outcome}: {request.reason}", 500)
        step.fields = [f"trace={one_line(trace_id)}" for trace_id in request.ids[:1] if trace_id]
    return step


def _tone(item: Item) -> str:
    if isinstance(item, Span):
        outcome = cells.outcome(str(item.attributes.get(names.OUTCOME))).tone
        return "" if outcome == names.OK else outcome or names.CRASHED * (item.error is not None)
    severity = LEVELS.get(item.level, 0)
    return names.CRASHED if severity >= ERROR else names.FAILED * (severity == LEVELS["warning"])
