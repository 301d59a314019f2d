"""Read the history's spans and logs as trees.

The files of all processes are merged as they are read, so memory does not grow with the history.
"""

import heapq
import itertools
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

import orjson

from mcp_otel.history.files.layout import HistoryFile
from mcp_otel.history.files.reading import History
from mcp_otel.history.otlp.items import Item, items_of
from mcp_otel.history.time_range import DAY_S
from mcp_otel.history.views import left_behind
from mcp_otel.history.views.trees import Assembler, Tree

_PARENT_TIMEOUT_S = 365 * DAY_S  # A span is written after its logs, however long the call takes.


def trees_in(history: History, trace: str | None = None) -> Iterator[Tree]:
    """Yield the trees that ended in the time range, and whose trace id begins with `trace`."""
    time_range = history.time_range.nanoseconds
    stored = _merged(history, history.files("traces", "logs"), trace or "")
    unwritten = [*left_behind.starts(history), *left_behind.killed_requests(history)]
    wanted = (log for log in unwritten if log.trace_id.startswith(trace or ""))
    items = heapq.merge(stored, sorted(wanted, key=attrgetter("end_ns")), key=attrgetter("end_ns"))
    return (tree for tree in _assembled(items) if tree.end_ns in time_range)


def in_order(
    trees: Iterable[Tree], to_text: Callable[[Tree], str], *, by_start: bool = False
) -> Iterator[str]:
    """Yield each tree's text, newest last. Trees that lack their span come in out of order."""
    places = []
    with tempfile.SpooledTemporaryFile(16 * 2**20) as spool:
        for tree in trees:
            if text := to_text(tree):
                time_ns = tree.roots[0].item.time_ns if by_start else tree.end_ns
                places.append((time_ns, spool.tell(), spool.write(text.encode())))
        places.sort()
        for _, offset, length in places:
            spool.seek(offset)
            yield spool.read(length).decode()


def _assembled(items: Iterator[Item]) -> Iterator[Tree]:
    assembler, by_end = Assembler(_PARENT_TIMEOUT_S), attrgetter("end_ns")
    for item in items:
        now_s = item.end_ns / 1e9
        yield from sorted(assembler.due(now_s), key=by_end)
        yield from assembler.add(item, now_s)
    yield from sorted(assembler.rest(), key=by_end)


def _merged(history: History, files: list[HistoryFile], trace: str) -> Iterator[Item]:
    """Merge the files' items by time. A file is opened only when the merge reaches its start."""
    unopened = deque(files)
    heads: list[tuple[int, int, Item, Iterator[Item]]] = []
    order = itertools.count()

    def advance(stream: Iterator[Item]) -> None:
        if item := next(stream, None):
            heapq.heappush(heads, (item.end_ns, next(order), item, stream))

    while heads or unopened:
        if unopened and (not heads or unopened[0].start_s * 1e9 <= heads[0][0]):
            advance(_items(history, unopened.popleft(), trace))
        else:
            _, _, item, stream = heapq.heappop(heads)
            yield item
            advance(stream)


def _items(history: History, file: HistoryFile, trace: str) -> Iterator[Item]:
    for line in history.lines(file):
        items: list[Item] = []
        if trace.encode() in line:
            with history.skipping_a_torn_line():
                items = list(items_of(orjson.loads(line), file.signal))
        yield from (item for item in items if item.trace_id.startswith(trace))
