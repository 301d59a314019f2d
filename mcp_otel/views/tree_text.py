"""Draw a tree of spans and logs as lines of text.

Every line starts with a time or with the tree's own marks, so no text can pass for another entry.
"""

import shutil
from collections.abc import Iterator
from datetime import datetime

from mcp_otel.core import names
from mcp_otel.otlp.decode import Log, Span
from mcp_otel.views.trees import Node, Tree

MAX_DEPTH = 32

# What the name of a request's span already says.
_IN_THE_NAME = (names.METHOD, names.TOOL, names.PROMPT, names.OPERATION)
# What every log record of a request repeats, under whichever span it is.
_OF_THE_REQUEST = (names.SERVER, names.METHOD, names.TOOL, names.PROMPT, names.REQUEST_ID)


def render(tree: Tree) -> Iterator[str]:
    """Yield the lines of one tree. A field that repeats its parent's is left out."""
    first = tree.roots[0].item
    clock = datetime.fromtimestamp(first.time_ns // 10**9).strftime("%H:%M:%S")
    heading = f"{clock}.{first.time_ns // 10**6 % 1000:03} {first.service}"
    drawing = _Drawing()
    if not tree.trace_id:
        yield from drawing.entry(first, f"{heading}  ", "  ", {}, first.service)
        return
    yield f"{heading}  trace {tree.trace_id}"
    if tree.is_whole:
        yield from drawing.branches(tree.roots, first.service)
        return
    if tree.continues is not None:
        yield f"└─ {tree.continues} (continued)"
    else:
        yield f"└─ (span {first.parent_id or 'unknown'} has not arrived)"
    yield from drawing.branches(tree.roots, first.service, indent="   ")


class _Drawing:
    def __init__(self) -> None:
        self._width = shutil.get_terminal_size((100, 24)).columns
        self._tracebacks: set[tuple[str, ...]] = set()

    def branches(self, roots: list[Node], service: str, indent: str = "") -> Iterator[str]:
        # A stack rather than recursion: the sender decides how deep a trace is.
        stack: list[tuple[Node, bool, str, dict[str, str]]] = []

        def push(nodes: list[Node], indent: str, known: dict[str, str]) -> None:
            stack.extend((node, node is nodes[-1], indent, known) for node in reversed(nodes))

        push(roots, indent, {names.SERVER: service})
        while stack:
            node, is_last, indent, known = stack.pop()
            item, children = node.item, node.children
            if isinstance(item, Span):
                children = [*children, *map(Node, item.events)]
                children.sort(key=lambda child: child.item.time_ns)
            lead = indent + ("└─ " if is_last else "├─ ")
            inner = indent + ("   " if is_last else "│  ")
            yield from self.entry(item, lead, inner + ("│ " if children else "  "), known, service)
            if len(inner) >= 3 * MAX_DEPTH:
                inner = inner[: 3 * MAX_DEPTH - 3] + "…  "
            inherited = {key: known[key] for key in _OF_THE_REQUEST if key in known}
            push(children, inner, inherited | item.fields)

    def entry(
        self, item: Span | Log, lead: str, gutter: str, known: dict[str, str], service: str
    ) -> Iterator[str]:
        fields = {key: value for key, value in item.fields.items() if known.get(key) != value}
        if item.service != service:
            fields = {"service.name": item.service, **fields}
        if isinstance(item, Span):
            fields = {
                key: value
                for key, value in fields.items()
                if not (key in _IN_THE_NAME and _is_implied(value, item.name))
            }
            outcome = "" if item.error is None else f"  ERROR {item.error}".rstrip()
            line = f"{lead}{item.name}  {_duration(item.duration_ns)}{outcome}"
        else:
            line = f"{lead}[{item.level}] {item.message}"

        gap = "  "
        for key, value in fields.items():
            word = f"{key}={value}"
            if len(line) + len(gap) + len(word) > self._width:
                yield line
                line, gap = gutter, "  "
            line, gap = line + gap + word, " "
        yield line

        # A failure's traceback comes twice, on its span and in its log record.
        if isinstance(item, Log) and item.traceback not in self._tracebacks:
            self._tracebacks.add(item.traceback)
            yield from (f"{gutter}  > {text}" for text in item.traceback)


def _is_implied(value: str, span_name: str) -> bool:
    return value in span_name.split() or value == "execute_tool"


def _duration(duration_ns: int) -> str:
    return f"{duration_ns / 1e6:.1f} ms" if duration_ns < 10**9 else f"{duration_ns / 1e9:.2f} s"
