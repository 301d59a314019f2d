"""A stored line says what the official exporter would have sent."""

import orjson
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from mcp_otel.core.record import Record
from mcp_otel.history.files import encoding
from mcp_otel.history.otlp.decode import request_of
from mcp_otel.history.otlp.items import items_of

RESOURCE = Resource({"service.name": "shop"})


def items(lines):
    return [item for line in lines for item in items_of(orjson.loads(line.text), line.signal)]


def test_a_span_is_the_same_as_the_official_encoders():
    provider, finished = TracerProvider(resource=RESOURCE), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(finished))
    tracer = provider.get_tracer("shop", "1.2")
    remote = trace.SpanContext(7, 9, True, trace.TraceFlags(1))
    values = {"text": "é", "yes": True, "count": 2**62, "share": 0.5, "list": ["a"], "raw": b"\0"}
    parent = trace.set_span_in_context(trace.NonRecordingSpan(remote))
    links = [trace.Link(remote, {"why": "retry"})]
    with tracer.start_as_current_span(
        "outer", parent, trace.SpanKind.SERVER, values, links
    ) as span:
        span.add_event("happened", {"rows": 3})
        span.set_status(trace.StatusCode.ERROR, "no")
        tracer.start_span("inner", kind=trace.SpanKind.CLIENT).end()
    spans = finished.get_finished_spans()

    ours, theirs = request_of("traces", items(encoding.span_lines(spans))), encode_spans(spans)

    for request in (ours, theirs):
        for span in request.resource_spans[0].scope_spans[0].spans:
            span.status.SetInParent()  # An unset status is the same as none.
            for flagged in (span, *span.links):
                flagged.flags &= ~0xFF  # The official encoder leaves the trace's own flags out.
    assert ours == theirs


def test_a_record_keeps_the_types_of_its_values():
    values = {"nested": {"list": [1, None, {"ok": False}]}, "huge": 2**64, "nan": float("nan")}

    (log,) = items(encoding.record_lines([Record(5, "notice", {"a": 1}, values)], RESOURCE))

    assert (log.time_ns, log.level, log.message, log.trace_id) == (5, "notice", '{"a":1}', "")
    assert log.attributes == values | {"huge": str(2**64), "nan": "nan"}


def test_a_large_batch_is_split_into_lines_that_the_collector_takes():
    records = [Record(number, "info", "x" * 100_000, {}) for number in range(1, 31)]

    lines = list(encoding.record_lines(records, RESOURCE))

    assert max(len(line.text) for line in lines) < 2**20
    assert [log.time_ns for log in items(lines)] == list(range(1, 31))
