"""What is worth saying of each span and log in a tree, so that nothing is said twice.

The terminal and the page both draw this. All of its text is safe to print.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mcp_otel.core import names
from mcp_otel.core.text import one_line
from mcp_otel.history.otlp.items import (
    EXCEPTION_MESSAGE,
    EXCEPTION_TYPE,
    STACKTRACE,
    Item,
    Json,
    Log,
    Span,
)
from mcp_otel.history.views import words
from mcp_otel.history.views.trees import Node, Tree

# What the name of a request's span already says.
_IN_THE_NAME = (names.METHOD, names.TOOL, names.PROMPT, names.OPERATION)
# What is the same for every request on one connection.
_OF_THE_CONNECTION = (
    *(names.CLIENT, names.CLIENT_VERSION, names.CALLER, names.PROTOCOL, names.SESSION),
    *(names.TRANSPORT, names.NETWORK_PROTOCOL, names.NETWORK_PROTOCOL_VERSION),
    *(names.CLIENT_ADDRESS, names.SERVER_ADDRESS, names.SERVER_PORT),
)
_REMEMBERED_CONNECTIONS = 1000


@dataclass(slots=True)
class Entry:
    """One span or log. `error` is None unless it is a span that failed."""

    item: Item
    depth: int
    is_last: bool
    has_children: bool
    text: str
    error: str | None
    fields: list[str]
    traceback: list[str]


class Connections:
    """Remembers, from tree to tree, which connections have been described."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._last: dict[str, str] = {}

    def news(self, span: Span) -> tuple[str, ...]:
        """Return the connection's fields that the reader of earlier trees does not know."""
        speaker = f"{span.origin.service} {span.kind}"
        connection = repr((speaker, *map(span.attributes.get, _OF_THE_CONNECTION)))
        if self._last.get(speaker) == connection:
            return ()
        if len(self._seen) >= _REMEMBERED_CONNECTIONS:
            self._seen.clear()
            self._last.clear()
        self._last[speaker] = connection
        if connection in self._seen:
            return (names.CLIENT, names.CALLER)
        self._seen.add(connection)
        return (*_OF_THE_CONNECTION, names.CLIENT_PORT)


class _Exception(NamedTuple):
    kind: str
    message: str


def outline(
    tree: Tree, connections: Connections, traceback_lines: int = words.MAX_TRACEBACK_LINES
) -> Iterator[Entry]:
    """Yield a tree's entries from top to bottom."""
    service = tree.roots[0].item.origin.service
    tellers = _tellers(tree)
    errors: set[str] = set()
    # A stack rather than recursion: the sender decides how deep a trace is.
    stack: list[tuple[Node, int, bool, Json]] = []

    def push(nodes: list[Node], depth: int, known: Json) -> None:
        stack.extend((node, depth, node is nodes[-1], known) for node in reversed(nodes))

    push(tree.roots, 0, {names.SERVER: service, names.OUTCOME: names.OK})
    while stack:
        node, depth, is_last, known = stack.pop()
        item, children = node.item, node.children
        fields = {key: value for key, value in item.attributes.items() if known.get(key) != value}
        if isinstance(item, Span) and item.origin.service != service:
            fields = {"service.name": item.origin.service, **fields}
        error, traceback = None, []
        if isinstance(item, Span):
            events = [Node(event) for event in item.events if not _is_echo(event, tellers)]
            children = sorted([*children, *events], key=lambda child: child.item.time_ns)
            text = one_line(item.name, words.MAX_VALUE_CHARACTERS)
            _trim_span(fields, item, connections)
            if item.error is not None:
                error = _untold(item.error, tellers, errors)
            known = known | {names.DURATION_MS: None}
        else:
            text = one_line(item.message, words.MAX_MESSAGE_CHARACTERS)
            if (exception := _exception(item)) is None or tellers[exception] is item:
                traceback = words.traceback(item.attributes, traceback_lines)
            _trim_log(fields, item, tellers, errors, has_span=names.DURATION_MS in known)
        yield Entry(
            item, depth, is_last, bool(children), text, error, words.pairs(fields), traceback
        )
        if children:
            push(children, depth + 1, known | item.attributes)


def _exception(log: Log) -> _Exception | None:
    kind, message = log.attributes.get(EXCEPTION_TYPE), log.attributes.get(EXCEPTION_MESSAGE)
    if kind is None and message is None:
        stacktrace = log.attributes.get(STACKTRACE)
        return None if stacktrace is None else _Exception("", str(stacktrace))
    return _Exception(str(kind or "").rpartition(".")[2], str(message or ""))


def _tellers(tree: Tree) -> dict[_Exception, Log]:
    """Choose the one place where each exception is shown.

    It comes on every span that it passed through and in a record, which has the most to say.
    A closing record leaves the traceback out if the exception was raised on purpose, and so do we.
    """
    items = [node.item for node in tree.nodes()]
    logs = [item for item in items if isinstance(item, Log)]
    logs.sort(key=lambda log: STACKTRACE not in log.attributes)
    logs += [event for item in items if isinstance(item, Span) for event in item.events]
    logs.sort(key=lambda log: not {STACKTRACE, names.OUTCOME} & log.attributes.keys())
    tellers: dict[_Exception, Log] = {}
    for log in logs:
        if exception := _exception(log):
            tellers.setdefault(exception, log)
    return tellers


def _is_echo(event: Log, tellers: dict[_Exception, Log]) -> bool:
    exception = _exception(event)
    return (
        exception is not None and event.message == "exception" and tellers[exception] is not event
    )


def _told(text: str, tellers: dict[_Exception, Log]) -> _Exception | None:
    """Return the exception that a status or a reason spells out, if its traceback is shown."""
    kind, _, message = text.partition(": ")
    exception = _Exception(kind.rpartition(".")[2], message)
    teller = tellers.get(exception)
    return exception if teller and STACKTRACE in teller.attributes else None


def _untold(error: str, tellers: dict[_Exception, Log], errors: set[str]) -> str:
    if exception := _told(error, tellers):
        error = exception.kind
    elif error in errors:
        return ""
    errors.add(error)
    return one_line(error, words.MAX_VALUE_CHARACTERS)


def _trim_span(fields: Json, span: Span, connections: Connections) -> None:
    for key in _IN_THE_NAME:
        if fields.get(key) in (*span.name.split(), "execute_tool"):
            del fields[key]
    if names.METHOD in span.attributes:
        news = connections.news(span)
        for key in (*_OF_THE_CONNECTION, names.CLIENT_PORT):
            if key not in news:
                fields.pop(key, None)
    if names.STATUS_CODE in fields and fields[names.STATUS_CODE] == fields.get(names.RPC_STATUS):
        del fields[names.STATUS_CODE]


def _trim_log(
    fields: Json, log: Log, tellers: dict[_Exception, Log], errors: set[str], *, has_span: bool
) -> None:
    fields.pop(STACKTRACE, None)
    reason = None
    if names.OUTCOME in log.attributes:  # A closing record.
        reason = str(fields.get(names.ENDING_REASON, ""))
        if reason in errors or _told(reason, tellers):
            fields.pop(names.ENDING_REASON, None)
        if has_span:
            fields.pop(names.DURATION_MS, None)
        if fields.get("logger") == names.SCOPE:
            del fields["logger"]
    if exception := _exception(log):
        shown = "\n".join([*words.traceback(tellers[exception].attributes), reason or ""])
        if tellers[exception] is not log or exception.message.strip() in shown:
            fields.pop(EXCEPTION_MESSAGE, None)
        if tellers[exception] is log and exception.kind in shown:
            fields.pop(EXCEPTION_TYPE, None)
