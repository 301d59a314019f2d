"""Draw a tree of spans and logs as lines of text.

Every line starts with a time or with the tree's own marks, so text cannot forge an entry.
"""

import shutil
from collections.abc import Iterator

from mcp_otel.core.text import in_order, one_line
from mcp_otel.history.otlp.items import Span
from mcp_otel.history.time_range import local
from mcp_otel.history.views import formatting
from mcp_otel.history.views.outline import Connections, OutlineEntry, outline
from mcp_otel.history.views.trees import Tree

MAX_DEPTH = 32


def render(
    tree: Tree,
    connections: Connections | None = None,
    *,
    dated: bool = False,
    traceback_lines: int = formatting.MAX_TRACEBACK_LINES,
) -> Iterator[str]:
    """Yield a tree's lines, without the connection fields that `connections` has already shown."""
    first = tree.roots[0].item
    clock = local(first.time_ns // 10**9).strftime("%Y-%m-%d %H:%M:%S" if dated else "%H:%M:%S")
    heading = f"{clock}.{first.time_ns // 10**6 % 1000:03} {one_line(first.origin.service)}"
    width = shutil.get_terminal_size((100, 24)).columns
    entries = outline(tree, connections or Connections(), traceback_lines)
    if not tree.trace_id and not isinstance(first, Span):
        yield from _lines(next(entries), f"{heading}  ", "  ", width)
        return
    yield f"{heading}  trace {tree.trace_id or 'unknown'}"
    indents = [""]
    if not tree.is_whole:
        indents = ["   "]
        if tree.continues is not None:
            yield f"└─ {one_line(tree.continues, formatting.MAX_VALUE_CHARACTERS)} (continued)"
        else:
            yield f"└─ (span {first.parent_id or 'unknown'} has not arrived)"
    for entry in entries:
        del indents[entry.depth + 1 :]
        lead = indents[-1] + ("└─ " if entry.is_last else "├─ ")
        inner = indents[-1] + ("   " if entry.is_last else "│  ")
        yield from _lines(entry, lead, inner + ("│ " if entry.has_children else "  "), width)
        indents.append(inner if len(inner) < 3 * MAX_DEPTH else inner[: 3 * MAX_DEPTH - 3] + "…  ")


def _lines(entry: OutlineEntry, lead: str, gutter: str, width: int) -> Iterator[str]:
    if isinstance(item := entry.item, Span):
        outcome = "" if entry.error is None else f"  ERROR {entry.error}".rstrip()
        line = (
            f"{lead}{in_order(entry.text)}  {formatting.duration(item.duration_ns / 1e6)}{outcome}"
        )
    else:
        line = f"{lead}[{one_line(item.level, 20)}] {in_order(entry.text)}"
    gap = "  "
    for word in entry.fields:
        if len(line) + len(gap) + len(word) > width:
            yield line
            line, gap = gutter, "  "
        line, gap = line + gap + word, " "
    yield line
    yield from (f"{gutter}  > {text}" for text in entry.traceback)
