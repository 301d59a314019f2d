"""Encode spans, log records and metrics as the body of an OTLP request.

The numbers are those of the fields in opentelemetry-proto. A test holds the bytes, decoded, equal
to those of the official encoder.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from struct import Struct, pack
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.telemetry.export.otlp.protobuf import (
    AttributeEncoder,
    any_value,
    double,
    fixed32,
    fixed64,
    integer,
    nested,
    signed,
    text,
    varint,
)
from mcp_otel.telemetry.records import SEVERITIES

_KNOWS_IF_REMOTE, _IS_REMOTE = 0x100, 0x200
_attributes_in = cache(AttributeEncoder)

# The fields of fixed size that every span or record has are packed in one step, each after its key.
_pack_span_head = Struct("<2s16s2s8scQcQ").pack
_pack_record_times = Struct("<cQcQ").pack


def encode_spans(spans: Iterable[Any]) -> bytes:
    """Encode `FinishedSpan`s. All of them are this process's, so they have one resource."""
    attributes, resource = _attributes_in(9).encode, None
    scopes: dict[Any, list[bytes]] = {}
    last_scope, in_scope = None, list[bytes]()
    for span in spans:
        context, parent, resource = span.context, span.parent, span.resource
        encoded = _pack_span_head(
            *(b"\x0a\x10", context.trace_id.to_bytes(16), b"\x12\x08", context.span_id.to_bytes(8)),
            *(b"\x39", span.start_time, b"\x41", span.end_time),
        )
        encoded += _span_names(span.name, span.kind, bool(parent and parent.is_remote))
        encoded += attributes(span.attributes) + _status(span.status)
        if parent:
            encoded += nested(4, parent.span_id.to_bytes(8))
        if context.trace_state:
            encoded += text(3, context.trace_state.to_header())
        if span.events or span.links:
            encoded += b"".join((*map(_event, span.events), *map(_link, span.links)))
        if span.instrumentation_scope is not last_scope:  # The SDK hashes a scope slowly.
            last_scope = span.instrumentation_scope
            in_scope = scopes.setdefault(last_scope, [])
        in_scope.append(nested(2, encoded))
    return _request(resource, [_scope(scope) + b"".join(some) for scope, some in scopes.items()])


def encode_records(records: Iterable[Record], resource: Any) -> bytes:
    """Encode this process's log records."""
    attributes = _attributes_in(6).encode
    parts = [nested(1, text(1, names.SCOPE))]
    last_span, ids = None, b""
    for time_ns, level, event, fields, span in records:
        if span is not last_span:
            last_span, ids = span, _record_ids(span) if span else b""
        encoded = _pack_record_times(b"\x09", time_ns, b"\x59", time_ns) + _severity(level) + ids
        encoded += nested(5, any_value(event)) + attributes(fields)
        if dropped := getattr(fields, "dropped", 0):
            encoded += integer(7, dropped)
        parts.append(nested(2, encoded))
    return _request(resource, [b"".join(parts)])


def encode_metrics(data: Any) -> bytes:
    """Encode the SDK's `MetricsData`."""
    return b"".join(
        _request(
            each.resource,
            [
                _scope(by_scope.scope) + b"".join(map(_metric, by_scope.metrics))
                for by_scope in each.scope_metrics
            ],
        )
        for each in data.resource_metrics
    )


def _request(resource: Any, scopes: Sequence[bytes]) -> bytes:
    """Wrap the items of each scope. The three signals number these outer fields alike."""
    described = nested(1, _attributes_in(1).encode(resource.attributes))
    content = b"".join([nested(2, scope) for scope in scopes])
    return nested(1, described + content + text(3, resource.schema_url))


def _scope(scope: Any) -> bytes:
    attributes = _attributes_in(3).encode(scope.attributes)
    described = nested(1, text(1, scope.name) + text(2, scope.version) + attributes)
    return described + text(3, scope.schema_url)


@lru_cache(maxsize=256)
def _span_names(name: str, kind: Any, has_remote_parent: bool) -> bytes:
    return text(5, name) + integer(6, kind.value + 1) + fixed32(16, _flags(has_remote_parent))


def _flags(is_remote: bool) -> int:
    return _KNOWS_IF_REMOTE | (_IS_REMOTE if is_remote else 0)


@lru_cache(maxsize=1)  # Spans that have no status share one object.
def _status(status: Any) -> bytes:
    return nested(15, text(2, status.description) + integer(3, status.status_code.value))


def _event(event: Any) -> bytes:
    attributes = _attributes_in(3).encode(event.attributes)
    return nested(11, fixed64(1, event.timestamp) + text(2, event.name) + attributes)


def _link(link: Any) -> bytes:
    to = link.context
    ids = nested(1, to.trace_id.to_bytes(16)) + nested(2, to.span_id.to_bytes(8))
    attributes = _attributes_in(4).encode(link.attributes)
    return nested(13, ids + attributes + fixed32(6, _flags(to.is_remote)))


@cache
def _severity(level: str) -> bytes:
    return integer(2, SEVERITIES[level]) + text(3, level)


def _record_ids(span: Any) -> bytes:
    if not span.is_valid:
        return b""
    ids = nested(9, span.trace_id.to_bytes(16)) + nested(10, span.span_id.to_bytes(8))
    return fixed32(8, span.trace_flags) + ids


def _metric(metric: Any) -> bytes:
    data = metric.data
    field, encode_point = _METRIC_KINDS[type(data).__name__]
    content = b"".join([nested(1, encode_point(point)) for point in data.data_points])
    if temporality := getattr(data, "aggregation_temporality", None):
        content += integer(2, temporality)
    if getattr(data, "is_monotonic", False):
        content += integer(3, True)
    described = text(1, metric.name) + text(2, metric.description) + text(3, metric.unit)
    return nested(2, described + nested(field, content))


def _point(point: Any, attributes_field: int, exemplars_field: int) -> bytes:
    """Encode what every kind of point has, except its start."""
    exemplars = b"".join([nested(exemplars_field, _exemplar(each)) for each in point.exemplars])
    attributes = _attributes_in(attributes_field).encode(point.attributes)
    return fixed64(3, point.time_unix_nano) + attributes + exemplars


def _number(value: float, double_field: int, int_field: int) -> bytes:
    is_int = isinstance(value, int) and -(2**63) <= value < 2**63
    return fixed64(int_field, int(value)) if is_int else double(double_field, value)


def _gauge_point(point: Any) -> bytes:
    return _point(point, 7, 5) + _number(point.value, 4, 6)


def _sum_point(point: Any) -> bytes:
    return fixed64(2, point.start_time_unix_nano) + _gauge_point(point)


def _summary(point: Any, min_field: int, max_field: int) -> bytes:
    """Encode what both kinds of histogram point have. A point with no values has no extremes."""
    encoded = fixed64(2, point.start_time_unix_nano) + fixed64(4, point.count)
    optional = (5, point.sum), (min_field, point.min), (max_field, point.max)
    return encoded + b"".join([double(*pair) for pair in optional if pair[1] is not None])


def _histogram_point(point: Any) -> bytes:
    counts, bounds = point.bucket_counts, point.explicit_bounds
    buckets = nested(6, pack(f"<{len(counts)}Q", *counts))
    buckets += nested(7, pack(f"<{len(bounds)}d", *bounds))
    return _point(point, 9, 8) + _summary(point, 11, 12) + buckets


def _exponential_point(point: Any) -> bytes:
    encoded = _point(point, 1, 11) + _summary(point, 12, 13)
    encoded += signed(6, point.scale) + fixed64(7, point.zero_count) + integer(10, point.flags)
    for field, buckets in ((8, point.positive), (9, point.negative)):
        if buckets.bucket_counts:
            counts = nested(2, b"".join(map(varint, buckets.bucket_counts)))
            encoded += nested(field, signed(1, buckets.offset) + counts)
    return encoded


def _exemplar(exemplar: Any) -> bytes:
    encoded = fixed64(2, exemplar.time_unix_nano) + _number(exemplar.value, 3, 6)
    if exemplar.span_id is not None and exemplar.trace_id is not None:
        encoded += nested(4, exemplar.span_id.to_bytes(8))
        encoded += nested(5, exemplar.trace_id.to_bytes(16))
    return encoded + _attributes_in(7).encode(exemplar.filtered_attributes)


_METRIC_KINDS = {
    "Gauge": (5, _gauge_point),
    "Sum": (7, _sum_point),
    "Histogram": (9, _histogram_point),
    "ExponentialHistogram": (10, _exponential_point),
}
