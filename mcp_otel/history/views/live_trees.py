"""Read a history's trees as they are written, for `history --follow`."""

import time
from collections.abc import Iterator

import orjson

from mcp_otel.history.files.following import Follower
from mcp_otel.history.files.layout import SLACK_S
from mcp_otel.history.files.reading import History
from mcp_otel.history.otlp.items import Item, items_of
from mcp_otel.history.views.trees import Assembler, Tree

_POLL_S = 0.25


class LiveTrees:
    """The trees that are written from the moment that this is made."""

    def __init__(self, history: History) -> None:
        self._history, self._follower = history, Follower(history.folder)
        self._since_ns = time.time_ns() - SLACK_S * 10**9
        self._shown: set[tuple[str, str, int]] = set()

    def leave_out(self, tree: Tree) -> Tree:
        """Note a tree that was read from the files since, and may be among the new ones too."""
        if tree.end_ns >= self._since_ns:
            self._shown.update(_identity(node.item) for node in tree.nodes())
        return tree

    def __iter__(self) -> Iterator[Tree]:
        """Yield each new tree once it is complete. This never ends."""
        assembler = Assembler()
        while True:
            for signal, line in self._follower.new_lines():
                items: list[Item] = []
                with self._history.skipping_a_torn_line():
                    items = list(items_of(orjson.loads(line), signal))
                for item in items:
                    if _identity(item) not in self._shown:
                        yield from assembler.add(item, time.monotonic())
            yield from assembler.due(time.monotonic())
            time.sleep(_POLL_S)


def _identity(item: Item) -> tuple[str, str, int]:
    return item.trace_id, item.parent_id, item.time_ns
