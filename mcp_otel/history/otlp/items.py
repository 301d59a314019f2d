"""Read spans and logs from OTLP's JSON into plain objects. Their text is not escaped or cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from mcp_otel.core import names

Json = dict[str, Any]

SERVER_KIND, CLIENT_KIND, CONSUMER_KIND = 2, 3, 5
ERROR_STATUS = 2
EXCEPTION_TYPE, EXCEPTION_MESSAGE = "exception.type", "exception.message"
STACKTRACE = "exception.stacktrace"
KEYS = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    "metrics": ("resourceMetrics", "scopeMetrics", "metrics"),
}
"""For each signal, the keys of the three nested lists in an export request."""
LINE_END = b"]}]}]}\n"
"""What closes those lists in a stored line."""
_ITEMS_START = {signal: b'"%b":[' % keys[-1].encode() for signal, keys in KEYS.items()}

# OTLP gives each of these levels four severity numbers, from 1 up.
_SEVERITIES = ("trace", "debug", "info", "warning", "error", "fatal")


class ItemOrigin(NamedTuple):
    """The resource and the scope of a list of items."""

    service: str
    resource: Json
    scope: Json

    @property
    def version(self) -> str:
        """The resource's `service.version`, or an empty text."""
        return text_attribute(self.resource, "service.version")


@dataclass(slots=True, eq=False)
class Log:
    """A log record, or an event of a span. `source` is its OTLP form."""

    origin: ItemOrigin
    source: Json
    trace_id: str
    parent_id: str
    time_ns: int
    level: str
    message: str
    attributes: Json

    @property
    def end_ns(self) -> int:
        return self.time_ns


@dataclass(slots=True, eq=False)
class Span:
    """A span. `error` is the description of its status if that is an error, else None."""

    origin: ItemOrigin
    source: Json
    trace_id: str
    parent_id: str
    time_ns: int
    span_id: str
    name: str
    duration_ns: int
    kind: int
    error: str | None
    attributes: Json
    events: tuple[Log, ...]

    @property
    def end_ns(self) -> int:
        return self.time_ns + self.duration_ns

    @property
    def is_entry(self) -> bool:
        """Whether it is the outermost span of a request in its process."""
        return self.kind in (SERVER_KIND, CONSUMER_KIND) or not self.parent_id


Item = Span | Log


def batches(document: Json, signal: str) -> Iterator[tuple[ItemOrigin, list[Json]]]:
    """Yield each list of items in an export request."""
    resources, scopes, items = KEYS[signal]
    for by_resource in document[resources]:
        resource = by_resource.get("resource", {})
        service = text_attribute(resource, "service.name") or names.UNKNOWN
        for by_scope in by_resource.get(scopes, ()):
            yield ItemOrigin(service, resource, by_scope.get("scope", {})), by_scope.get(items, [])


def batches_in(line: bytes, signal: str) -> Iterable[tuple[ItemOrigin, list[Json]]]:
    """Return the `batches` of a stored line. Most have one, whose origin is that of many others."""
    head, _, items = line.partition(_ITEMS_START[signal])
    if items.endswith(LINE_END):
        try:
            return [(_origin_in(head, signal), orjson.loads(b"[%b]" % items[: -len(LINE_END)]))]
        except ValueError:
            pass
    return batches(orjson.loads(line), signal)


@lru_cache(maxsize=16)
def _origin_in(head: bytes, signal: str) -> ItemOrigin:
    ((origin, _),) = batches(orjson.loads(head + _ITEMS_START[signal] + LINE_END), signal)
    return origin


def items_of(document: Json, signal: str) -> Iterator[Item]:
    """Yield the spans or the logs of an export request."""
    build = _read_span if signal == "traces" else _read_log
    for origin, sources in batches(document, signal):
        for source in sources:
            yield build(source, origin)


def _read_span(source: Json, origin: ItemOrigin) -> Span:
    """Read one span."""
    status, start_ns = source.get("status", {}), int(source.get("startTimeUnixNano", 0))
    return Span(
        origin,
        source,
        _id(source.get("traceId")),
        _id(source.get("parentSpanId")),
        start_ns,
        _id(source.get("spanId")),
        str(source.get("name", "")),
        max(0, int(source.get("endTimeUnixNano", 0)) - start_ns),
        source.get("kind", 0),
        str(status.get("message", "")) if status.get("code") == ERROR_STATUS else None,
        attributes_of(source),
        tuple(_event(event, origin) for event in source.get("events", ())),
    )


def _read_log(source: Json, origin: ItemOrigin) -> Log:
    """Read one log record."""
    number, body = source.get("severityNumber", 0), plain(source.get("body", {}))
    by_number = _SEVERITIES[(number - 1) // 4] if 0 < number < 25 else "log"
    return Log(
        origin,
        source,
        _id(source.get("traceId")),
        _id(source.get("spanId")),
        int(source.get("timeUnixNano") or source.get("observedTimeUnixNano", 0)),
        (source.get("severityText") or by_number).lower(),
        as_text(source.get("eventName", "") if body is None else body),
        attributes_of(source),
    )


def attributes_of(owner: Json, key: str = "attributes") -> Json:
    """Return a list of OTLP pairs as a dictionary of plain values."""
    return {str(pair.get("key", "")): plain(pair.get("value", {})) for pair in owner.get(key, ())}


def text_attribute(owner: Json, key: str) -> str:
    """Return one attribute if it is text, without reading the others."""
    for pair in owner.get("attributes", ()):
        if pair.get("key") == key:
            return str(pair.get("value", {}).get("stringValue", ""))
    return ""


def plain(value: Json) -> Any:
    """Return an OTLP value as Python's. Bytes stay in base64, and NaN stays a string."""
    for kind, content in value.items():
        if kind == "stringValue":
            return content
        if kind == "intValue":
            number = int(content)
            return number if -(2**63) <= number < 2**63 else content
        if kind == "arrayValue":
            return [plain(element) for element in content.get("values", ())]
        return attributes_of(content, "values") if kind == "kvlistValue" else content
    return None


def as_text(value: object) -> str:
    """Return text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _event(source: Json, origin: ItemOrigin) -> Log:
    time_ns, name = int(source.get("timeUnixNano", 0)), str(source.get("name", ""))
    return Log(origin, source, "", "", time_ns, "event", name, attributes_of(source))


def _id(text: str | None) -> str:
    # All zeros is the invalid id. Going through bytes refuses whatever is not hexadecimal.
    return bytes.fromhex(text[:32]).hex() if text and text.strip("0") else ""
