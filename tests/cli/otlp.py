"""Build OTLP export requests from a few words each."""

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.support.collector import REQUESTS

MS = 10**6


def pairs(fields):
    kinds = {str: "string_value", int: "int_value"}
    return [
        KeyValue(key=key, value=AnyValue(**{kinds[type(value)]: value}))
        for key, value in (fields or {}).items()
    ]


def span(name, id, parent=0, *, trace=1, at=0, ms=5, server=False, error=None, fields=None):
    return Span(
        name=name,
        trace_id=trace.to_bytes(16),
        span_id=id.to_bytes(8),
        parent_span_id=parent.to_bytes(8) if parent else b"",
        kind=Span.SPAN_KIND_SERVER if server else Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=at * MS,
        end_time_unix_nano=(at + ms) * MS,
        status=None if error is None else Status(code=Status.STATUS_CODE_ERROR, message=error),
        attributes=pairs(fields),
    )


def log(message, parent=0, *, trace=1, at=0, level="info", fields=None):
    return LogRecord(
        body=AnyValue(string_value=message),
        severity_text=level,
        trace_id=trace.to_bytes(16) if parent else b"",
        span_id=parent.to_bytes(8) if parent else b"",
        time_unix_nano=at * MS,
        attributes=pairs(fields),
    )


def traces(*spans, service="shop"):
    resource = {"attributes": pairs({"service.name": service})}
    batch = {"resource": resource, "scope_spans": [{"spans": spans}]}
    return REQUESTS["traces"](resource_spans=[batch])


def logs(*records, service="shop"):
    resource = {"attributes": pairs({"service.name": service})}
    batch = {"resource": resource, "scope_logs": [{"log_records": records}]}
    return REQUESTS["logs"](resource_logs=[batch])
