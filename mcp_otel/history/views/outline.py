"""Choose the text and fields to show for each span and log in a tree, without repeating any.

The terminal and the page both draw this outline. All of its text is safe to print.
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
from mcp_otel.history.views import formatting
from mcp_otel.history.views.trees import Node, Tree

# The name of a request's span already contains these attributes.
_KEYS_IN_SPAN_NAME = (names.METHOD, names.TOOL, names.PROMPT, names.OPERATION)
# These attributes are the same for every request on one connection.
_CONNECTION_KEYS = (
    *(names.CLIENT, names.CLIENT_VERSION, names.CALLER, names.PROTOCOL, names.SESSION),
    *(names.TRANSPORT, names.NETWORK_PROTOCOL, names.NETWORK_PROTOCOL_VERSION),
    *(names.CLIENT_ADDRESS, names.SERVER_ADDRESS, names.SERVER_PORT),
)
# These attributes say nothing that a person needs. JSON has them.
_ROUTINE_KEYS = (names.CAUSE, names.PROGRAM)
MAX_CONNECTIONS = 1000


@dataclass(slots=True)
class OutlineEntry:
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

    def new_keys(self, span: Span) -> tuple[str, ...]:
        """Return the keys of the connection's fields that earlier trees have not shown."""
        sender = f"{span.origin.service} {span.kind}"
        connection = repr((sender, *map(span.attributes.get, _CONNECTION_KEYS)))
        if self._last.get(sender) == connection:
            return ()
        if len(self._seen) >= MAX_CONNECTIONS:
            self._seen.clear()
            self._last.clear()
        self._last[sender] = connection
        if connection in self._seen:
            return (names.CLIENT, names.CALLER)
        self._seen.add(connection)
        return (*_CONNECTION_KEYS, names.CLIENT_PORT)


class _ExceptionKey(NamedTuple):
    kind: str
    message: str


def outline(
    tree: Tree, connections: Connections, traceback_lines: int = formatting.MAX_TRACEBACK_LINES
) -> Iterator[OutlineEntry]:
    """Yield a tree's entries from top to bottom."""
    service = tree.roots[0].item.origin.service
    owners = _exception_owners(tree)
    errors: set[str] = set()
    # The walk does not recurse, because the sender decides how deep a trace is.
    stack: list[tuple[Node, int, bool, Json]] = []

    def push(nodes: list[Node], depth: int, known: Json) -> None:
        stack.extend((node, depth, node is nodes[-1], known) for node in reversed(nodes))

    push(tree.roots, 0, {names.SERVER: service, names.OUTCOME: names.OK})
    while stack:
        node, depth, is_last, known = stack.pop()
        item, children = node.item, node.children
        fields = {key: value for key, value in item.attributes.items() if known.get(key) != value}
        for key in _ROUTINE_KEYS:
            fields.pop(key, None)
        if isinstance(item, Span) and item.origin.service != service:
            fields = {"service.name": item.origin.service, **fields}
        error, traceback = None, []
        if isinstance(item, Span):
            events = [Node(event) for event in item.events if not _is_repeated_event(event, owners)]
            children = sorted([*children, *events], key=lambda child: child.item.time_ns)
            text = one_line(item.name, formatting.MAX_VALUE_CHARACTERS)
            _trim_span(fields, item, connections)
            if item.error is not None:
                error = _error_to_show(item.error, owners, errors)
            known = known | {names.DURATION_MS: None}
        else:
            text = one_line(item.message, formatting.MAX_MESSAGE_CHARACTERS)
            if (exception := _exception(item)) is None or owners[exception] is item:
                traceback = formatting.traceback(item.attributes, traceback_lines)
            traceback += formatting.stack(item.attributes, traceback_lines)
            if item.message == names.EXITED_EVENT and "stderr" in fields:
                last_lines = str(fields.pop("stderr")).splitlines()[-max(traceback_lines, 20) :]
                traceback = [one_line(line, formatting.MAX_VALUE_CHARACTERS) for line in last_lines]
            _trim_log(fields, item, owners, errors, has_span=names.DURATION_MS in known)
        yield OutlineEntry(
            item,
            depth,
            is_last,
            bool(children),
            text,
            error,
            formatting.key_values(fields),
            traceback,
        )
        if children:
            push(children, depth + 1, known | item.attributes)


def _exception(log: Log) -> _ExceptionKey | None:
    kind, message = log.attributes.get(EXCEPTION_TYPE), log.attributes.get(EXCEPTION_MESSAGE)
    if kind is None and message is None:
        stacktrace = log.attributes.get(STACKTRACE)
        return None if stacktrace is None else _ExceptionKey("", str(stacktrace))
    return _ExceptionKey(str(kind or "").rpartition(".")[2], str(message or ""))


def _exception_owners(tree: Tree) -> dict[_ExceptionKey, Log]:
    """Choose the one log record or span event that shows each exception.

    An exception is on every span that it passed through, and in a record, which has more detail.
    A closing record has no traceback for an exception raised on purpose, so none is shown for it.
    """
    items = [node.item for node in tree.nodes()]
    logs = [item for item in items if isinstance(item, Log)]
    logs.sort(key=lambda log: STACKTRACE not in log.attributes)
    logs += [event for item in items if isinstance(item, Span) for event in item.events]
    logs.sort(key=lambda log: not {STACKTRACE, names.OUTCOME} & log.attributes.keys())
    owners: dict[_ExceptionKey, Log] = {}
    for log in logs:
        if exception := _exception(log):
            owners.setdefault(exception, log)
    return owners


def _is_repeated_event(event: Log, owners: dict[_ExceptionKey, Log]) -> bool:
    exception = _exception(event)
    return exception is not None and event.message == "exception" and owners[exception] is not event


def _exception_named_in(text: str, owners: dict[_ExceptionKey, Log]) -> _ExceptionKey | None:
    """Return the exception that a status or a reason names, if its traceback is shown."""
    kind, _, message = text.partition(": ")
    exception = _ExceptionKey(kind.rpartition(".")[2], message)
    owner = owners.get(exception)
    return exception if owner and STACKTRACE in owner.attributes else None


def _error_to_show(error: str, owners: dict[_ExceptionKey, Log], errors: set[str]) -> str:
    """Return the part of a span's error that is not shown elsewhere, and add it to `errors`."""
    if exception := _exception_named_in(error, owners):
        error = exception.kind
    elif error in errors:
        return ""
    errors.add(error)
    return one_line(error, formatting.MAX_VALUE_CHARACTERS)


def _trim_span(fields: Json, span: Span, connections: Connections) -> None:
    for key in _KEYS_IN_SPAN_NAME:
        if fields.get(key) in (*span.name.split(), "execute_tool"):
            del fields[key]
    if names.METHOD in span.attributes:
        new_keys = connections.new_keys(span)
        for key in (*_CONNECTION_KEYS, names.CLIENT_PORT):
            if key not in new_keys:
                fields.pop(key, None)
    if names.STATUS_CODE in fields and fields[names.STATUS_CODE] == fields.get(names.RPC_STATUS):
        del fields[names.STATUS_CODE]


def _trim_log(
    fields: Json, log: Log, owners: dict[_ExceptionKey, Log], errors: set[str], *, has_span: bool
) -> None:
    fields.pop(STACKTRACE, None)
    fields.pop(names.STACKTRACE, None)
    reason = None
    if names.OUTCOME in log.attributes:  # Only a closing record has an outcome.
        reason = str(fields.get(names.ENDING_REASON, ""))
        if reason in errors or _exception_named_in(reason, owners):
            fields.pop(names.ENDING_REASON, None)
        if has_span:
            fields.pop(names.DURATION_MS, None)
        if fields.get("logger") == names.SCOPE:
            del fields["logger"]
    if exception := _exception(log):
        shown = "\n".join([*formatting.traceback(owners[exception].attributes), reason or ""])
        if owners[exception] is not log or exception.message.strip() in shown:
            fields.pop(EXCEPTION_MESSAGE, None)
        if owners[exception] is log and exception.kind in shown:
            fields.pop(EXCEPTION_TYPE, None)
