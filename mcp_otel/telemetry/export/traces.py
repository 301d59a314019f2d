"""Our tracer provider. It is built even without an exporter, because log lines need trace ids."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import DEFAULT_ON
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, NoOpTracer, SpanContext, SpanKind, Status, StatusCode

from mcp_otel.core import names
from mcp_otel.core.redact.values import clean_attributes
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.export.plain_spans import PlainTracer, RandomIds
from mcp_otel.telemetry.export.resource import resource
from mcp_otel.telemetry.span_redaction import rules_for

_SPAN_OVERHEAD_BYTES, _EVENT_OVERHEAD_BYTES = 1500, 500
_UNSET = Status()
_SCOPE = InstrumentationScope(names.SCOPE, "")
# Our own code has already redacted these attributes when it sets them.
_ALREADY_REDACTED = {
    *(names.SERVER, names.CLIENT, names.METHOD, names.TOOL, names.OPERATION, names.REQUEST_ID),
    *(names.PROTOCOL, names.TRANSPORT, names.NETWORK_PROTOCOL, names.SESSION),
    *(names.OUTCOME, names.REQUEST_BYTES, names.RESULT_BYTES, names.REPEATS, names.CALLER),
    *(names.CLIENT_VERSION, names.AUTH_CLIENT, names.CLIENT_ADDRESS, names.CLIENT_PORT),
    *(names.NETWORK_PROTOCOL_VERSION, names.CONVERSATION),
}


class FinishedSpan(NamedTuple):
    """A redacted span on its way out. Its fields are named as those of the SDK's `ReadableSpan`."""

    name: str
    context: SpanContext
    parent: SpanContext | None
    start_time: int
    end_time: int
    attributes: dict[str, Any]
    resource: Resource
    instrumentation_scope: InstrumentationScope = _SCOPE
    kind: SpanKind = SpanKind.SERVER
    status: Status = _UNSET
    events: Sequence[Event] = ()
    links: Sequence[Link] = ()


QueueSpan = Callable[[FinishedSpan, int], None]
"""A function that queues a finished span, given with its size in bytes."""


class RedactingProcessor(SpanProcessor):
    """Queues a redacted copy of each span, because other code puts URLs and errors on spans.

    The copy is also made of few objects, which spares the server's garbage collector.
    """

    def __init__(self, put: QueueSpan | None) -> None:
        self._put = put

    @guarded
    def on_end(self, span: Any) -> None:
        if not ((self._put or runtime.sinks.telemetry_sinks) and span.context.trace_flags.sampled):
            return
        name, attributes = span.name, span.attributes.copy()  # A copy is faster than a loop.
        scope, status = span.instrumentation_scope, span.status
        rules = rules_for(scope.name)
        if scope.name != names.SCOPE or not attributes.keys() <= _ALREADY_REDACTED:
            name, attributes = rules.name(name), rules.attributes(attributes)
        status = _UNSET if status.status_code is StatusCode.UNSET else rules.status(status)
        events = tuple(
            Event(*rules.event(event.name, event.attributes), event.timestamp)
            for event in span.events
        )
        links = tuple(
            Link(link.context, rules.attributes(link.attributes or {})) for link in span.links
        )
        size = _SPAN_OVERHEAD_BYTES + _size_bytes(attributes)
        for event in events:
            size += _EVENT_OVERHEAD_BYTES + _size_bytes(event.attributes)
        copy = FinishedSpan(
            *(name, span.context, span.parent, span.start_time, span.end_time, attributes),
            *(span.resource, scope, span.kind, status, events, links),
        )
        self._queue(copy, size)

    @guarded
    def on_plain_end(
        self,
        name: str,
        ids: SpanContext,
        parent: SpanContext | None,
        attributes: dict[str, Any],
        start_ns: int,
        end_ns: int,
    ) -> None:
        """Queue a request's span that `plain_spans` kept without the SDK's span object."""
        if not attributes.keys() <= _ALREADY_REDACTED:
            attributes = clean_attributes(attributes)
        span = FinishedSpan(name, ids, parent, start_ns, end_ns, attributes, resource())
        self._queue(span, _SPAN_OVERHEAD_BYTES + _size_bytes(attributes))

    def _queue(self, copy: FinishedSpan, size: int) -> None:
        if self._put:
            self._put(copy, size)
        for sink in runtime.sinks.telemetry_sinks:
            sink.span(copy, size)


def _size_bytes(attributes: object) -> int:
    return len(orjson.dumps(attributes))


def build(put: QueueSpan | None) -> TracerProvider:
    """Return a provider, which takes its sampler and limits from the standard variables."""
    id_generator, processor = runtime.state(RandomIds), RedactingProcessor(put)
    provider = TracerProvider(
        resource=resource(), shutdown_on_exit=False, id_generator=id_generator
    )
    provider.add_span_processor(processor)
    tracer = provider.get_tracer(names.SCOPE)
    has_limits = any(name.startswith("OTEL_") and name.endswith("_LIMIT") for name in os.environ)
    if provider.sampler is DEFAULT_ON and not (has_limits or isinstance(tracer, NoOpTracer)):
        plain_tracer = PlainTracer(tracer, id_generator, processor.on_plain_end)
        runtime.sinks.plain_spans = provider, plain_tracer.start
    return provider
