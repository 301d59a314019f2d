"""Our OTLP bytes, decoded, equal those of the official encoder."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.metrics import AlwaysOnExemplarFilter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import (
    Link,
    SpanContext,
    SpanKind,
    Status,
    StatusCode,
    TraceFlags,
    TraceState,
)

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.telemetry.export.otlp import encoding
from mcp_otel.telemetry.export.otlp.messages import REQUESTS
from mcp_otel.telemetry.export.traces import FinishedSpan
from mcp_otel.telemetry.records import SEVERITIES, context_of, log_record
from tests.support.collector import value_of

RESOURCE = Resource({"service.name": "shop", "replicas": 3}, "https://schemas.test/1")
SCOPES = [
    InstrumentationScope(names.SCOPE),
    InstrumentationScope("library", "1.2", "https://schemas.test/2", {"fast": True}),
]

# Lengths on both sides of each step in the size of a varint.
TEXTS = st.text(max_size=8) | st.sampled_from([127, 128, 16383, 16384]).map("x".__mul__)
SCALARS = st.one_of(
    *(st.none(), st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(), TEXTS),
    *(st.binary(max_size=4), st.sampled_from([0, 1, 0.0, -0.0, 1.0, "", "1"])),
)
KEYS = st.sampled_from(["a", "b", "é.ü"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=5,
)
ATTRIBUTES = st.dictionaries(KEYS, VALUES)
TIMES = st.integers(1, 2**63)
CONTEXTS = st.builds(
    SpanContext,
    st.integers(1, 2**128 - 1),
    st.integers(1, 2**64 - 1),
    st.booleans(),
    st.sampled_from([0, 1, 3]).map(TraceFlags),
    st.sampled_from([TraceState(), TraceState([("a", "1"), ("b", "2")])]),
)
SPANS = st.builds(
    FinishedSpan,
    *(TEXTS, CONTEXTS, st.none() | CONTEXTS, TIMES, TIMES, ATTRIBUTES, st.just(RESOURCE)),
    st.sampled_from(SCOPES),
    st.sampled_from(SpanKind),
    st.sampled_from([Status(), Status(StatusCode.OK), Status(StatusCode.ERROR, "nö")]),
    st.lists(st.builds(Event, TEXTS, ATTRIBUTES, TIMES), max_size=2),
    st.lists(st.builds(Link, CONTEXTS, ATTRIBUTES), max_size=2),
)
RECORDS = st.builds(
    Record, TIMES, st.sampled_from(list(SEVERITIES)), VALUES, ATTRIBUTES, st.none() | CONTEXTS
)


def assert_same(signal, ours, official):
    """Compare the messages in their canonical bytes, as NaN does not equal itself."""
    decoded = REQUESTS[signal].FromString(ours)
    assert str(decoded) == str(official)
    assert decoded.SerializeToString() == official.SerializeToString()


@settings(max_examples=60)
@given(st.lists(SPANS, min_size=1, max_size=3))
def test_spans(spans):
    official = encode_spans([ReadableSpan(**span._asdict()) for span in spans])

    assert_same("traces", encoding.encode_spans(spans), official)


@settings(max_examples=120)
@given(st.lists(RECORDS, min_size=1, max_size=4))
def test_records(records):
    entries = [log_record(record, context_of(record.span)) for record in records]
    official = encode_logs([ReadableLogRecord(entry, RESOURCE, SCOPES[0]) for entry in entries])

    assert_same("logs", encoding.encode_records(records, RESOURCE), official)


@pytest.mark.parametrize("is_exponential", [False, True])
@settings(max_examples=25)
@given(st.lists(st.integers(-(10**12), 10**12) | st.floats(-1e12, 1e12), min_size=1, max_size=6))
def test_every_kind_of_metric(is_exponential, values):
    exponential = {Histogram: ExponentialBucketHistogramAggregation()}
    reader = InMemoryMetricReader(None, exponential if is_exponential else None)
    provider = MeterProvider([reader], RESOURCE, AlwaysOnExemplarFilter(), shutdown_on_exit=False)
    meter = provider.get_meter("library", "1.2", "https://schemas.test/2")
    for index, value in enumerate(values):
        labels = {"odd": index % 2 == 1, "tool": "find"}
        context = context_of(SpanContext(1, 2, False) if index % 3 else None)
        meter.create_counter("counter", "1", "Counts.").add(abs(value), labels, context)
        meter.create_up_down_counter("level").add(value, labels, context)
        meter.create_gauge("gauge").set(value, labels, context)
        meter.create_histogram("histogram", "s").record(abs(value), labels, context)
    data = reader.get_metrics_data()

    assert_same("metrics", encoding.encode_metrics(data), encode_metrics(data))


@pytest.mark.parametrize(
    ("value", "sent"), [(2**64, str(2**64)), ("a\ud800", "a\\ud800"), (1j, "1j")], ids=ascii
)
def test_a_value_that_the_official_encoder_refuses_becomes_text(value, sent):
    body = encoding.encode_records([Record(1, "info", value, {"a": value})], RESOURCE)

    (record,) = REQUESTS["logs"].FromString(body).resource_logs[0].scope_logs[0].log_records
    assert value_of(record.body) == value_of(record.attributes[0].value) == sent
