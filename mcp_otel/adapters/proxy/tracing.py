"""The trace context that the proxy adds to a message.

A request's ids are chosen ahead of its span, so that the span starts while the server is at work.
"""

from contextvars import ContextVar
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.propagate import inject
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags

from mcp_otel.core.request import Request
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.telemetry import spans
from mcp_otel.wire.splice import Merge

_RANDOM_ID = getattr(TraceFlags, "RANDOM_TRACE_ID", 0)

promised: ContextVar[SpanContext | None] = ContextVar("mcp_otel.promised", default=None)
"""The ids of the next span in this context."""


class _Ids:
    """Stands in for a tracer's id generator."""

    def __init__(self, stock: Any) -> None:
        self._stock = stock

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def generate_trace_id(self) -> Any:
        ids = promised.get()
        return ids.trace_id if ids else self._stock.generate_trace_id()

    def generate_span_id(self) -> Any:
        if ids := promised.get():
            promised.set(None)
            return ids.span_id
        return self._stock.generate_span_id()


def carrier(context: Context | None = None) -> Merge:
    """Return a span, by default the current, for a `_meta`. Baggage stays as it was written."""
    members = Merge()
    inject(members, context)
    members.pop("baggage", None)
    return members


@guarded
def choose(request: Request) -> tuple[SpanContext, Merge] | None:
    """Return the ids that the request's span will have, and their carrier, if they can be told."""
    tracer: Any = spans.tracer()
    if not hasattr(tracer, "sampler") or request.method in request.server.settings.untraced:
        return None
    if type(new := tracer.id_generator) is not _Ids:
        tracer.id_generator = _Ids(new)
    context = spans.propagated(request.arrival.meta, Context())[0]
    parent = trace.get_current_span(context).get_span_context()
    trace_id = parent.trace_id if parent.is_valid else new.generate_trace_id()
    # The standard samplers go by the parent and the trace id, so they will decide the same again.
    sampling = tracer.sampler.should_sample(context, trace_id, request.method)
    flags = (parent.trace_flags & _RANDOM_ID) if parent.is_valid else _RANDOM_ID
    flags = TraceFlags(flags | sampling.decision.is_sampled())
    ids = SpanContext(trace_id, new.generate_span_id(), False, flags, sampling.trace_state)
    return ids, carrier(trace.set_span_in_context(NonRecordingSpan(ids), context))
