"""Encode spans, log records and metrics as lines of OTLP JSON.

OpenTelemetry's own JSON encoders each require one minor version of its SDK, which this package
must leave to the server.
"""

import base64
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import orjson

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.core.redact.values import clean_attributes
from mcp_otel.history.files.layout import SLACK_S
from mcp_otel.process import identity
from mcp_otel.process.host_process import HostProcess
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.records import SEVERITIES

Json = dict[str, Any]

MAX_LINE_BYTES = 1_000_000
"""The Collector's receiver cuts a line at 1 MiB by default."""

_KNOWS_IF_REMOTE, _IS_REMOTE = 0x100, 0x200


class ExportLine(NamedTuple):
    """One export request, how many items are in it, and the times of the first and last."""

    signal: str
    text: bytes
    items: int
    start_s: float
    end_s: float


def span_lines(spans: Sequence[Any]) -> Iterator[ExportLine]:
    """Encode the SDK's finished spans."""

    def line(some: Sequence[Any]) -> ExportLine:
        resources = [
            {"resource": _resource(same[0].resource), "scopeSpans": _scopes(same)}
            for same in _consecutive_groups(some, lambda span: span.resource)
        ]
        text, times = _dump({"resourceSpans": resources}), [span.end_time for span in some]
        return ExportLine("traces", text, len(some), min(times) / 1e9, max(times) / 1e9)

    return _split_into_lines(spans, line)


def record_lines(records: Sequence[Record], resource: Any) -> Iterator[ExportLine]:
    """Encode this process's records."""

    def line(some: Sequence[Record]) -> ExportLine:
        text = _own_scope_request(
            "Logs", "logRecords", [_record(record) for record in some], resource
        )
        times = [record.time_ns for record in some]
        return ExportLine("logs", text, len(some), min(times) / 1e9, max(times) / 1e9)

    return _split_into_lines(records, line)


def metric_lines(metrics: Sequence[Json], resource: Any, time_s: float) -> Iterator[ExportLine]:
    """Encode metrics that are in OTLP's form already."""

    def line(some: Sequence[Json]) -> ExportLine:
        text = _own_scope_request("Metrics", "metrics", some, resource)
        return ExportLine("metrics", text, len(some), time_s, time_s)

    return _split_into_lines(metrics, line)


def pairs(attributes: Mapping[str, Any]) -> list[Json]:
    """Encode attributes."""
    return [
        {"key": key, "value": {"stringValue": value} if type(value) is str else _value(value)}
        for key, value in attributes.items()
    ]


def _split_into_lines(
    items: Sequence[Any], line: Callable[[Sequence[Any]], ExportLine]
) -> Iterator[ExportLine]:
    if not items:
        return
    whole = line(items)
    # Items from before and after the clock was set back belong in different files.
    is_short = len(whole.text) <= MAX_LINE_BYTES and whole.end_s - whole.start_s <= SLACK_S
    if is_short or len(items) == 1:
        yield whole
    else:
        yield from _split_into_lines(items[: len(items) // 2], line)
        yield from _split_into_lines(items[len(items) // 2 :], line)


def _dump(document: Json) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE)


def _own_scope_request(kind: str, key: str, items: Sequence[Json], resource: Any) -> bytes:
    scopes = [{"scope": {"name": names.SCOPE}, key: items}]
    return _dump({f"resource{kind}": [{"resource": _resource(resource), f"scope{kind}": scopes}]})


def _consecutive_groups(spans: Sequence[Any], part: Callable[[Any], object]) -> Iterator[list[Any]]:
    # Spans are grouped by identity, because the SDK compares resources and scopes slowly.
    return (list(run) for _, run in groupby(spans, lambda span: id(part(span))))


def _resource(resource: Any) -> Json:
    attributes, host = clean_attributes(resource.attributes), runtime.state(HostProcess)
    if host.is_client and host.name:
        attributes[names.CLIENT_PROCESS] = host.name
    if identity.is_proxy():
        attributes[names.RECORDED_BY] = "proxy"
    return {"attributes": pairs(attributes)}


def _scopes(spans: Sequence[Any]) -> list[Json]:
    scopes: dict[int, Json] = {}
    for span in spans:
        if id(scope := span.instrumentation_scope) not in scopes:
            named = {"name": scope.name} | ({"version": scope.version} if scope.version else {})
            scopes[id(scope)] = {"scope": named, "spans": []}
        scopes[id(scope)]["spans"].append(_span(span))
    return list(scopes.values())


def _ids(context: Any) -> Json:
    return {"traceId": f"{context.trace_id:032x}", "spanId": f"{context.span_id:016x}"}


def _flags(context: Any, other: Any) -> int:
    remote = _IS_REMOTE if other and other.is_remote else 0
    return int(context.trace_flags) | _KNOWS_IF_REMOTE | remote


def _span(span: Any) -> Json:
    context, parent, status = span.context, span.parent, span.status
    # The fields that differ from span to span are kept together, which compresses better.
    encoded = {"name": span.name, "kind": span.kind.value + 1, "flags": _flags(context, parent)}
    encoded |= _ids(context)
    if parent:
        encoded["parentSpanId"] = f"{parent.span_id:016x}"
    encoded["startTimeUnixNano"] = str(span.start_time)
    encoded["endTimeUnixNano"] = str(span.end_time)
    encoded["attributes"] = pairs(span.attributes)
    if context.trace_state:
        encoded["traceState"] = context.trace_state.to_header()
    if status.status_code.value:
        encoded["status"] = {"code": status.status_code.value, "message": status.description or ""}
    if events := span.events:
        encoded["events"] = [_event(event) for event in events]
    if links := span.links:
        encoded["links"] = [_link(link) for link in links]
    return encoded


def _event(event: Any) -> Json:
    attributes = pairs(event.attributes or {})
    return {"name": event.name, "timeUnixNano": str(event.timestamp), "attributes": attributes}


def _link(link: Any) -> Json:
    attributes = pairs(clean_attributes(link.attributes or {}))
    flags = _flags(link.context, link.context)
    return {**_ids(link.context), "flags": flags, "attributes": attributes}


def _record(record: Record) -> Json:
    encoded = {
        "severityNumber": SEVERITIES[record.level],
        "severityText": record.level,
        "body": _value(record.event),
        "attributes": pairs(record.attributes),
    }
    if (span := record.span) and span.is_valid:
        encoded |= {"flags": int(span.trace_flags), **_ids(span)}
    encoded["timeUnixNano"] = str(record.time_ns)
    return encoded


def _value(value: object) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int() if -(2**63) <= value < 2**63:
            return {"intValue": str(int(value))}
        case float() if math.isfinite(value):
            return {"doubleValue": float(value)}
        case None:
            return {}
        case bytes():
            return {"bytesValue": base64.b64encode(value).decode()}
        case Mapping():
            return {"kvlistValue": {"values": pairs(value)}}
        case Sequence():
            return {"arrayValue": {"values": [_value(element) for element in value]}}
    return {"stringValue": str(value)}
