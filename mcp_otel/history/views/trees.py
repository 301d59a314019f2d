"""Assemble spans and logs, which arrive separately and in any order, into trees."""

import heapq
import math
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import orjson

from mcp_otel.history.otlp.items import Item, Span

SETTLE_S = 2.0
"""How long a finished request waits for logs that are still on their way."""
PARENT_TIMEOUT_S = 15.0
"""How long an item waits for its parent span. The SDKs export spans every 5 s."""
MAX_HELD_BYTES = 64 * 2**20
MAX_SHOWN_SPANS = 10_000


@dataclass(slots=True, eq=False)
class Node:
    item: Item
    arrived_s: float = 0.0
    size_bytes: int = 0
    children: list["Node"] = field(default_factory=list)


@dataclass(slots=True)
class Tree:
    """One request, or items whose parent span is missing, in which case they are the `roots`.

    `continues` is the name of that parent span, if it was in an earlier tree.
    """

    trace_id: str
    roots: list[Node]
    continues: str | None = None

    @property
    def is_whole(self) -> bool:
        first = self.roots[0].item
        return isinstance(first, Span) and first.is_entry

    @property
    def end_ns(self) -> int:
        return max(root.item.end_ns for root in self.roots)

    def nodes(self) -> Iterator[Node]:
        """Yield each node before its children."""
        stack = self.roots[::-1]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)


class Assembler:
    """Holds items until their tree is complete or overdue, and returns each item exactly once."""

    def __init__(self, parent_timeout_s: float = PARENT_TIMEOUT_S) -> None:
        self._parent_timeout_s = parent_timeout_s
        self._held: OrderedDict[str, list[Node]] = OrderedDict()
        self._held_bytes = 0
        self._next_check: dict[str, float] = {}
        self._checks: list[tuple[float, str]] = []
        self._shown: OrderedDict[tuple[str, str], str] = OrderedDict()

    def add(self, item: Item, now_s: float) -> list[Tree]:
        """Add an item. A tree is returned at once if it has no trace, or if too much is held."""
        if not item.trace_id:
            return [Tree("", [Node(item)])]
        node = Node(item, now_s, _estimated_bytes(item))
        self._held.setdefault(item.trace_id, []).append(node)
        self._held_bytes += node.size_bytes
        # A log of a running call cannot complete a tree, and a long call may have very many.
        may_complete = isinstance(item, Span) or (item.trace_id, item.parent_id) in self._shown
        if may_complete or item.trace_id not in self._next_check:
            self._schedule_check(item.trace_id, now_s + SETTLE_S)
        trees = []
        while self._held_bytes > MAX_HELD_BYTES:
            trees += self._release(next(iter(self._held)), math.inf)
        return trees

    def due(self, now_s: float) -> list[Tree]:
        """Return the trees that have waited long enough, earliest first."""
        trace_ids: dict[str, None] = {}
        while self._checks and self._checks[0][0] <= now_s:
            check_s, trace_id = heapq.heappop(self._checks)
            if self._next_check.get(trace_id) == check_s:
                trace_ids[trace_id] = None
        trees = [tree for trace_id in trace_ids for tree in self._release(trace_id, now_s)]
        return sorted(trees, key=lambda tree: _time(tree.roots[0]))

    def rest(self) -> list[Tree]:
        """Return all the trees that are still held, complete or not."""
        return self.due(math.inf)

    def _due_s(self, tree: Tree) -> float:
        # A span ends after its children, so the root's arrival is what starts the wait.
        wait_s = SETTLE_S if tree.is_whole or tree.continues is not None else self._parent_timeout_s
        return min(root.arrived_s for root in tree.roots) + wait_s

    def _schedule_check(self, trace_id: str, check_s: float) -> None:
        if check_s < self._next_check.get(trace_id, math.inf):
            self._next_check[trace_id] = check_s
            heapq.heappush(self._checks, (check_s, trace_id))

    def _release(self, trace_id: str, now_s: float) -> list[Tree]:
        del self._next_check[trace_id]
        released: list[Tree] = []
        kept: list[Node] = []
        for tree in build_trees(trace_id, self._held[trace_id]):
            if not tree.is_whole:
                tree.continues = self._shown.get((trace_id, tree.roots[0].item.parent_id))
            if (due_s := self._due_s(tree)) <= now_s:
                released.append(tree)
            else:
                kept += tree.nodes()
                # The minimum delay keeps a busy trace from being rebuilt for each of its requests.
                self._schedule_check(trace_id, max(due_s, now_s + SETTLE_S / 4))
        if kept:
            self._held[trace_id] = kept
        else:
            del self._held[trace_id]
        for tree in released:
            self._mark_shown(tree)
        return released

    def _mark_shown(self, tree: Tree) -> None:
        for node in tree.nodes():
            self._held_bytes -= node.size_bytes
            if isinstance(node.item, Span):
                self._shown[tree.trace_id, node.item.span_id] = node.item.name
                if len(self._shown) > MAX_SHOWN_SPANS:
                    self._shown.popitem(last=False)


def _time(node: Node) -> int:
    return node.item.time_ns


def _estimated_bytes(item: Item) -> int:
    """Estimate the bytes that it takes to hold an item."""
    encoded = orjson.dumps(item.source)
    return 500 + len(encoded) + 200 * encoded.count(b"{")


def build_trees(trace_id: str, nodes: list[Node]) -> list[Tree]:
    """Link the nodes of one trace into trees. Each is in exactly one, whatever its ids say."""
    nodes.sort(key=_time)
    spans = {n.item.span_id: n for n in nodes if isinstance(n.item, Span) and n.item.span_id}
    parents = {node: spans.get(node.item.parent_id) for node in nodes}
    _break_cycles(parents)
    trees: list[Tree] = []
    orphans: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        node.children = []
    for node, parent in parents.items():
        if parent is not None:
            parent.children.append(node)
        elif isinstance(node.item, Span) and node.item.is_entry:
            trees.append(Tree(trace_id, [node]))
        else:
            orphans[node.item.parent_id].append(node)
    return trees + [Tree(trace_id, roots) for roots in orphans.values()]


def _break_cycles(parents: dict[Node, Node | None]) -> None:
    reached_from: dict[Node, Node] = {}
    for start in parents:
        node: Node | None = start
        while node is not None and node not in reached_from:
            reached_from[node] = start
            node = parents[node]
        if node is not None and reached_from[node] is start:
            parents[node] = None
