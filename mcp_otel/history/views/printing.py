"""Filter trees and format them as `tail` and `history` print them."""

from mcp_otel.history.views.formatting import MAX_TRACEBACK_LINES
from mcp_otel.history.views.outline import Connections
from mcp_otel.history.views.requests import Filters, json_line, requests_in
from mcp_otel.history.views.tree_text import render
from mcp_otel.history.views.trees import Tree

FORMATS = ("text", "json")
_TRACEBACK_LINES_OF_ONE_TRACE = 500


class Printer:
    """Text shows a whole tree if any request in it matches. JSON has a line for each match."""

    def __init__(self, filters: Filters, format: str, *, dated: bool = False) -> None:
        self._filters, self._format, self._dated = filters, format, dated
        self._connections = Connections()
        self.by_start = bool(filters.conversation)
        """Whether trees belong in the order in which they began, as a conversation's do."""

    def text(self, tree: Tree) -> str:
        """Return the text to print for a tree, which is empty if no request in it matches."""
        matching = filter(self._filters.match, requests_in(tree))
        if self._format == "json":
            return "".join(f"{json_line(request)}\n" for request in matching)
        if not any(matching):
            return ""
        max_lines = _TRACEBACK_LINES_OF_ONE_TRACE if self._filters.trace else MAX_TRACEBACK_LINES
        lines = render(tree, self._connections, dated=self._dated, traceback_lines=max_lines)
        return "\n".join(lines) + ("\n\n" if tree.trace_id else "\n")
