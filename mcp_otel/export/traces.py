"""Our tracer provider. It exists without an exporter too, as log lines need trace ids."""

from collections.abc import Callable
from functools import cache
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.trace import Status

from mcp_otel import names
from mcp_otel.export.resource import resource
from mcp_otel.logs.diagnostics import guarded
from mcp_otel.logs.values import clean_attributes, clean_text
from mcp_otel.pump import after_fork

_SPAN_OVERHEAD, _EVENT_OVERHEAD = 2000, 500
_CLEAN_ON_OUR_SPANS = {
    *(names.SERVER, names.CLIENT, names.METHOD, names.TOOL, names.OPERATION, names.REQUEST_ID),
    *(names.PROTOCOL, names.TRANSPORT, names.NETWORK_PROTOCOL, names.SESSION),
}
_LONGEST_NAME = 1024

put: Callable[[ReadableSpan, int], None] | None = None
"""Takes a finished span and its size in bytes, if traces are exported."""


class _Queueing(SpanProcessor):
    @guarded
    def on_end(self, span: ReadableSpan) -> None:
        if put and span.context.trace_flags.sampled:
            size = _SPAN_OVERHEAD + _text_size(span.attributes)
            put(span, size + sum(_EVENT_OVERHEAD + _text_size(it.attributes) for it in span.events))


def _text_size(attributes: Any) -> int:
    return sum([len(value) for value in attributes.values() if type(value) is str])


def prepare(batch: list[ReadableSpan]) -> tuple[list[ReadableSpan], int]:
    """Redact each span, as servers and libraries put URLs and errors on ours and on their own."""
    return list(map(_redacted, batch)), len(batch)


def _redacted(span: ReadableSpan) -> ReadableSpan:
    attributes = dict((span.attributes or {}).items())
    is_ours = span.instrumentation_scope and span.instrumentation_scope.name == names.SCOPE
    if not (is_ours and attributes.keys() <= _CLEAN_ON_OUR_SPANS):
        attributes = clean_attributes(attributes)
    events = [
        Event(
            clean_text(it.name, _LONGEST_NAME), clean_attributes(it.attributes or {}), it.timestamp
        )
        for it in span.events
    ]
    status = span.status
    if status.description:
        status = Status(status.status_code, clean_text(status.description, _LONGEST_NAME))
    return ReadableSpan(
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


@cache
def provider() -> TracerProvider:
    """Return the provider, which takes its sampler and limits from the standard variables."""
    built = TracerProvider(resource=resource(), shutdown_on_exit=False)
    if put:
        built.add_span_processor(_Queueing())
    return built


after_fork(provider.cache_clear)
