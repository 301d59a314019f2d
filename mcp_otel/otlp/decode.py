"""Turn OTLP export requests into plain spans and logs, their text escaped and cut to size."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from mcp_otel.core import names
from mcp_otel.core.text import counted, one_line

MAX_MESSAGE_CHARACTERS = 2_000
MAX_VALUE_CHARACTERS = 500
MAX_FIELDS = 128
MAX_TRACEBACK_LINES = 7

_STACKTRACE = "exception.stacktrace"
_SEVERITIES = ("trace", "debug", "info", "warning", "error", "fatal")  # Four numbers each.
_ENTRY_KINDS = (trace_pb2.Span.SPAN_KIND_SERVER, trace_pb2.Span.SPAN_KIND_CONSUMER)
_BARE_WORD = re.compile(r'[^\s"=]+')


@dataclass(frozen=True, slots=True, eq=False)
class Log:
    """A log record, or an event of a span. `weight` estimates the bytes it takes to hold."""

    service: str
    trace_id: str
    parent_id: str
    time_ns: int
    level: str
    message: str
    fields: dict[str, str]
    traceback: tuple[str, ...]
    weight: int


@dataclass(frozen=True, slots=True, eq=False)
class Span:
    """A span. `is_entry` is true if it is the outermost one of a request in its process."""

    service: str
    trace_id: str
    parent_id: str
    time_ns: int
    span_id: str
    name: str
    duration_ns: int
    is_entry: bool
    error: str | None
    fields: dict[str, str]
    events: tuple[Log, ...]
    weight: int


def spans_and_logs(request: Message) -> Iterator[Span | Log]:
    """Yield what an export request holds. Metrics yield nothing."""
    if isinstance(request, ExportTraceServiceRequest):
        for spans in request.resource_spans:
            service = _service(spans.resource.attributes)
            for scoped_spans in spans.scope_spans:
                yield from (_span(span, service) for span in scoped_spans.spans)
    elif isinstance(request, ExportLogsServiceRequest):
        for logs in request.resource_logs:
            service = _service(logs.resource.attributes)
            for scoped_logs in logs.scope_logs:
                yield from (_log(record, service) for record in scoped_logs.log_records)


def fields_of(pairs: Iterable[KeyValue]) -> dict[str, str]:
    """Spell attributes for a line of `key=value`, quoting whatever could pass for two fields."""
    wanted = [pair for pair in pairs if pair.key != _STACKTRACE]
    fields = {_word(pair.key): _word(_plain(pair.value)) for pair in wanted[:MAX_FIELDS]}
    if len(wanted) > MAX_FIELDS:
        fields["…"] = f"[{counted(len(wanted) - MAX_FIELDS, 'more field')}]"
    return fields


def _span(span: trace_pb2.Span, service: str) -> Span:
    failed = span.status.code == trace_pb2.Status.STATUS_CODE_ERROR
    events = tuple(_event(event, service) for event in span.events)
    fields = fields_of(span.attributes)
    return Span(
        service=service,
        trace_id=_id(span.trace_id),
        parent_id=_id(span.parent_span_id),
        time_ns=span.start_time_unix_nano,
        span_id=_id(span.span_id),
        name=one_line(span.name, MAX_VALUE_CHARACTERS),
        duration_ns=max(0, span.end_time_unix_nano - span.start_time_unix_nano),
        is_entry=span.kind in _ENTRY_KINDS or not _id(span.parent_span_id),
        error=one_line(span.status.message, MAX_VALUE_CHARACTERS) if failed else None,
        fields=fields,
        events=events,
        weight=_weight(span, fields) + sum(event.weight for event in events),
    )


def _event(event: trace_pb2.Span.Event, service: str) -> Log:
    fields = fields_of(event.attributes)
    return Log(
        service=service,
        trace_id="",
        parent_id="",
        time_ns=event.time_unix_nano,
        level="event",
        message=one_line(event.name, MAX_MESSAGE_CHARACTERS),
        fields=fields,
        traceback=_traceback(event.attributes),
        weight=_weight(event, fields),
    )


def _log(record: LogRecord, service: str) -> Log:
    number = record.severity_number
    level = record.severity_text or (_SEVERITIES[(number - 1) // 4] if 0 < number < 25 else "log")
    body = _plain(record.body)
    text = body if isinstance(body, str) else record.event_name if body is None else _json(body)
    fields = fields_of(record.attributes)
    return Log(
        service=service,
        trace_id=_id(record.trace_id),
        parent_id=_id(record.span_id),
        time_ns=record.time_unix_nano or record.observed_time_unix_nano,
        level=one_line(level.lower(), 20),
        message=one_line(text, MAX_MESSAGE_CHARACTERS),
        fields=fields,
        traceback=_traceback(record.attributes),
        weight=_weight(record, fields),
    )


def _id(raw: bytes) -> str:
    return raw[:16].hex() if any(raw[:16]) else ""  # All zeros is the invalid id.


def _weight(message: Message, fields: dict[str, str]) -> int:
    return 500 + 150 * len(fields) + message.ByteSize()


def _text_of(pairs: Iterable[KeyValue], key: str) -> str:
    return next((pair.value.string_value for pair in pairs if pair.key == key), "")


def _service(pairs: Iterable[KeyValue]) -> str:
    return one_line(_text_of(pairs, "service.name") or names.UNKNOWN)


def _traceback(pairs: Iterable[KeyValue]) -> tuple[str, ...]:
    text = _text_of(pairs, _STACKTRACE).rstrip()
    lines = [line for line in text.split("\n") if line.strip(" ~^\r")]  # Not the underlining.
    if (extra := len(lines) - MAX_TRACEBACK_LINES) > 1:
        # Python ends a traceback with the failing frame; most other languages start with it.
        mark = [f"…[{counted(extra, 'line')}]"]
        is_python = "Traceback (most recent call last)" in text
        lines = mark + lines[extra:] if is_python else lines[:MAX_TRACEBACK_LINES] + mark
    return tuple(one_line(line.rstrip(), MAX_VALUE_CHARACTERS) for line in lines)


def _plain(value: AnyValue) -> Any:
    # The protobuf parser has already bounded the nesting.
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
        case "bytes_value":
            return value.bytes_value.hex()
        case kind:
            return getattr(value, kind)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _word(value: object) -> str:
    text = value if isinstance(value, str) and _BARE_WORD.fullmatch(value) else _json(value)
    return one_line(text, MAX_VALUE_CHARACTERS)
