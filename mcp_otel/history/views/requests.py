"""Split a tree into its requests, filter them, and format each as a line of JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from mcp_otel.core import names
from mcp_otel.core.text import CONTROL_CHARACTERS
from mcp_otel.history.otlp.items import CLIENT_KIND, SERVER_KIND, Item, Json, Log, Span, as_text
from mcp_otel.history.time_range import local
from mcp_otel.history.views.left_behind import NEVER_FINISHED_EVENT, STILL_STARTING_EVENT
from mcp_otel.history.views.trees import Tree

if TYPE_CHECKING:
    from mcp_otel.history.conversations import Selection

_FAILURES = (names.FAILED, names.CRASHED, names.CANCELLED)
_FAILURE_EVENTS = (*names.BAD_END_EVENTS, STILL_STARTING_EVENT, NEVER_FINISHED_EVENT)


class RequestItems(NamedTuple):
    """The spans and logs of one request, or some items that belong to no request.

    `head` is the item that describes it: its span, else its closing record, else its first item.
    """

    head: Item
    items: list[Item]

    @property
    def server(self) -> str:
        return as_text(self.head.attributes.get(names.SERVER, self.head.origin.service))

    @property
    def outcome(self) -> Any:
        return self.head.attributes.get(names.OUTCOME)

    @property
    def has_failed(self) -> bool:
        """Whether a request failed, crashed or was cut off, or a server did not start or died."""
        if self.outcome is not None:
            # A request that ended with a failed start is told by the record of that start.
            return self.outcome in _FAILURES and names.STEP not in self.head.attributes
        if isinstance(self.head, Log):
            fields = self.head.attributes
            # A death in mid-call is told by the request that it cut short.
            is_told = fields.get(names.STEP) == names.SERVING and names.CUT_SHORT in fields
            return _is_closing(self.head) and not (is_told or is_ordinary_end(fields))
        is_cancelled = self.head.attributes.get(names.ERROR_TYPE) == names.CANCELLED
        return self.head.error is not None and not is_cancelled

    @property
    def reason(self) -> str | None:
        """Why it did not end well. For a server's end, that includes what the server last said."""
        if isinstance(self.head, Span) and self.head.error:
            return self.head.error
        closing = (item for item in self.items if isinstance(item, Log) and _is_closing(item))
        fields = next(closing, self.head).attributes
        parts = (fields.get(names.ENDING_REASON), fields.get(names.LAST_SAID))
        return " | ".join(dict.fromkeys(as_text(part) for part in parts if part)) or None

    @property
    def duration_ms(self) -> float | None:
        if isinstance(self.head, Span):
            return self.head.duration_ns / 1e6
        stated = self.head.attributes.get(names.DURATION_MS)
        return stated if isinstance(stated, int | float) else None


@dataclass(frozen=True, slots=True)
class Filters:
    """The conditions that a request must meet to be shown. Their strings are in lower case."""

    server: str | None = None
    tool: str | None = None
    failed: bool = False
    slower_than_ms: float | None = None
    trace: str | None = None
    grep: str | None = None
    conversation: "Selection | None" = None

    def match(self, request: RequestItems) -> bool:
        """Say whether a request passes every filter."""
        head = request.head
        tools = (head.attributes.get(names.TOOL), head.attributes.get(names.UNSERVED_NAME))
        return (
            name_matches(request.server, self.server)
            and any(name_matches(tool, self.tool) for tool in tools)
            and (not self.failed or request.has_failed)
            and (self.slower_than_ms is None or (request.duration_ms or 0) > self.slower_than_ms)
            and head.trace_id.startswith(self.trace or "")
            and (not self.conversation or self.conversation.includes(head))
            and (not self.grep or any(self.grep in _grep_text(item) for item in request.items))
        )


def name_matches(name: object, wanted: str | None) -> bool:
    """Say whether a name passes a filter, ignoring case. Every name passes a filter of None."""
    return wanted is None or (isinstance(name, str) and name.strip().casefold() == wanted)


def is_ordinary_end(fields: Json) -> bool:
    """Say whether a server's exit, whatever its status, only followed the host's goodbye."""
    return (fields.get(names.STEP), fields.get(names.ENDED_BY)) == (names.SERVING, names.BY_HOST)


def requests_in(tree: Tree) -> Iterator[RequestItems]:
    """Yield the top of a tree, and then each request below it.

    A request that a server sent while it answered another counts as part of that other request.
    """
    tops = [tree.roots]
    for top in tops:
        items, stack = [], top[::-1]
        is_served = _is_request(top[0].item, SERVER_KIND)
        kinds = (SERVER_KIND,) if is_served else (SERVER_KIND, CLIENT_KIND)
        while stack:
            node = stack.pop()
            if _is_request(node.item, *kinds) and node is not top[0]:
                tops.append([node])
            else:
                items.append(node.item)
                stack += reversed(node.children)
        closing = (item for item in items if isinstance(item, Log) and _is_closing(item))
        is_whole = isinstance(items[0], Span) and (items[0].is_entry or top is not tree.roots)
        if len(items) == 1 and _is_quiet_notification(items[0]):
            continue
        yield RequestItems(items[0] if is_whole else next(closing, items[0]), items)


def json_line(request: RequestItems) -> str:
    """Return a request as one line of JSON, in which nothing is cut or left out."""
    head, attributes = request.head, request.head.attributes
    logs = [item for item in request.items if isinstance(item, Log)]
    document = {
        "time": _iso_time(request.items[0]),
        "server": request.server,
        "method": attributes.get(names.METHOD),
        "tool": attributes.get(names.TOOL),
        "side": "client" if isinstance(head, Span) and head.kind == CLIENT_KIND else "server",
        "outcome": request.outcome,
        "result_type": attributes.get(names.RESULT_TYPE),
        "reason": request.reason,
        "duration_ms": request.duration_ms,
        "trace_id": head.trace_id or None,
        "spans": [_span_json(item) for item in request.items if isinstance(item, Span)],
        "logs": [_log_json(log) for log in sorted(logs, key=lambda log: log.time_ns)],
    }
    return terminal_safe_json(orjson.dumps(document))


def terminal_safe_json(document: bytes) -> str:
    """Decode JSON, and escape the characters in its strings that a terminal would act on."""
    lines = document.decode().split("\n")
    return "\n".join(
        CONTROL_CHARACTERS.sub(lambda found: f"\\u{ord(found[0]):04x}", line) for line in lines
    )


def _is_request(item: Item, *kinds: int) -> bool:
    return isinstance(item, Span) and item.kind in kinds and names.METHOD in item.attributes


def _is_quiet_notification(item: Item) -> bool:
    """mcp 2.x gives each notification a span, which is worth showing only if it failed."""
    keys = item.attributes.keys()
    request_or_error_keys = keys & {names.REQUEST_ID, names.OUTCOME, names.ERROR_TYPE}
    method = str(item.attributes.get(names.METHOD))
    is_notification = method.startswith("notifications/") or method == names.OTHER
    has_error_status = isinstance(item, Span) and item.error is not None
    is_quiet = not (request_or_error_keys or has_error_status)
    return _is_request(item, SERVER_KIND) and is_notification and is_quiet


def _is_closing(log: Log) -> bool:
    """Say whether a record tells how a request, or a server, ended."""
    is_ours = log.attributes.get("logger") == names.SCOPE
    return names.OUTCOME in log.attributes or (is_ours and log.message in _FAILURE_EVENTS)


def _grep_text(item: Item) -> str:
    fields = [f"{key}={as_text(value)}" for key, value in item.attributes.items()]
    if isinstance(item, Log):
        return "\n".join([item.message, *fields]).casefold()
    events = map(_grep_text, item.events)
    return "\n".join([item.name, item.error or "", *fields, *events]).casefold()


def _iso_time(item: Item) -> str:
    return local(item.time_ns / 1e9).isoformat(timespec="milliseconds")


def _span_json(span: Span) -> Json:
    return {
        "time": _iso_time(span),
        "name": span.name,
        "span_id": span.span_id or None,
        "parent_span_id": span.parent_id or None,
        "duration_ms": span.duration_ns / 1e6,
        "error": span.error,
        "attributes": span.attributes,
        "events": [
            {"time": _iso_time(event), "name": event.message, "attributes": event.attributes}
            for event in span.events
        ],
    }


def _log_json(log: Log) -> Json:
    return {
        "time": _iso_time(log),
        "level": log.level,
        "message": log.message,
        "span_id": log.parent_id or None,
        "attributes": log.attributes,
    }
