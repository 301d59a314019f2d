"""Our tracer provider. It exists without an exporter too, as log lines need trace ids."""

from collections.abc import Callable
from functools import cache
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.trace import Status

from mcp_otel.export.resource import resource
from mcp_otel.logs.diagnostics import guarded
from mcp_otel.logs.values import clean_attributes, clean_text
from mcp_otel.pump import after_fork

_SPAN_OVERHEAD = 1500
_LONGEST_NAME = 1024

put: Callable[[ReadableSpan, int], None] | None = None
"""Takes a finished span and its size in bytes, if traces are exported."""


class _Redacting(SpanProcessor):
    """Queues a redacted copy of every span, as other libraries put URLs and errors on theirs."""

    @guarded
    def on_end(self, span: ReadableSpan) -> None:
        if not (put and span.context.trace_flags.sampled):
            return
        attributes, size = clean_attributes(span.attributes or {})
        events = []
        for event in span.events:
            details, more = clean_attributes(event.attributes or {})
            events.append(Event(clean_text(event.name, _LONGEST_NAME), details, event.timestamp))
            size += more + 300
        status: Any = span.status
        if status.description:
            status = Status(status.status_code, clean_text(status.description, _LONGEST_NAME))
        copy = ReadableSpan(
            clean_text(span.name, _LONGEST_NAME),
            span.context,
            span.parent,
            span.resource,
            attributes,
            events,
            span.links,
            span.kind,
            status=status,
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )
        put(copy, size + _SPAN_OVERHEAD)


@cache
def provider() -> TracerProvider:
    """Return the provider, which takes its sampler and limits from the standard variables."""
    built = TracerProvider(resource=resource(), shutdown_on_exit=False)
    if put:
        built.add_span_processor(_Redacting())
    return built


after_fork(provider.cache_clear)
