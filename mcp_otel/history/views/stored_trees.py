"""Read the history's spans and logs as trees.

The files of all processes are merged as they are read, so memory does not grow with the history.
"""

import heapq
import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from operator import attrgetter

import orjson

from mcp_otel.history.files.reading import History
from mcp_otel.history.otlp.items import Item, items_of
from mcp_otel.history.time_range import DAY_S
from mcp_otel.history.views import left_behind
from mcp_otel.history.views.candidates import Candidates
from mcp_otel.history.views.requests import Filters
from mcp_otel.history.views.trees import Assembler, Tree

_PARENT_TIMEOUT_S = 365 * DAY_S  # A span is written after its logs, however long the call takes.


def trees_in(history: History, filters: Filters) -> Iterator[Tree]:
    """Yield the trees that ended in the time range, less most that cannot pass the filters."""
    time_range = history.time_range.nanoseconds
    unwritten = [*left_behind.starts(history), *left_behind.killed_requests(history)]
    candidates = Candidates(history, filters, killed=(log.trace_id for log in unwritten))
    stored = _merged(history, candidates)
    wanted = (log for log in unwritten if candidates.includes(log.trace_id))
    items = heapq.merge(stored, sorted(wanted, key=attrgetter("end_ns")), key=attrgetter("end_ns"))
    return (tree for tree in _assembled(items) if tree.end_ns in time_range)


def in_order(
    trees: Iterable[Tree], to_text: Callable[[Tree], str], *, by_start: bool = False
) -> Iterator[str]:
    """Yield each tree's text, newest last. Trees that lack their span come in out of order."""
    rows = (
        (float(tree.roots[0].item.time_ns if by_start else tree.end_ns), text)
        for tree in trees
        if (text := to_text(tree))
    )
    # A database with no name is a temporary file, in which SQLite sorts with little memory.
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE texts (time, text)")
        spool.executemany("INSERT INTO texts VALUES (?, ?)", rows)
        for (text,) in spool.execute("SELECT text FROM texts ORDER BY time, rowid"):
            yield text


def _assembled(items: Iterator[Item]) -> Iterator[Tree]:
    assembler, by_end = Assembler(_PARENT_TIMEOUT_S), attrgetter("end_ns")
    for item in items:
        now_s = item.end_ns / 1e9
        yield from sorted(assembler.due(now_s), key=by_end)
        yield from assembler.add(item, now_s)
    yield from sorted(assembler.rest(), key=by_end)


def _merged(history: History, candidates: Candidates) -> Iterator[Item]:
    """Merge the files' items by time. A file is opened only when the merge reaches its start."""
    sifts = candidates.sifts()
    files = history.sifted(sifts)
    unopened = next(files, None)
    heads: list[tuple[int, int, Item, Iterator[Item]]] = []
    order = itertools.count()

    def advance(stream: Iterator[Item]) -> None:
        if item := next(stream, None):
            heapq.heappush(heads, (item.end_ns, next(order), item, stream))

    while heads or unopened:
        if unopened and (not heads or unopened[0].start_s * 1e9 <= heads[0][0]):
            file, lines = unopened
            advance(_items(history, file.signal, list(lines) if sifts[file.signal] else lines))
            unopened = next(files, None)
        else:
            _, _, item, stream = heapq.heappop(heads)
            yield item
            advance(stream)


def _items(history: History, signal: str, lines: Iterable[bytes]) -> Iterator[Item]:
    for line in lines:
        items: list[Item] = []
        with history.skipping_a_torn_line():
            items = list(items_of(orjson.loads(line), signal))
        yield from items
