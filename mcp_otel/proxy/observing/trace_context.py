"""The trace context that the proxy adds to a message.

A request's ids are chosen ahead of its span, so that the span starts while the server is at work.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.propagate import inject
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags

from mcp_otel.calls.call import Call
from mcp_otel.process.diagnostics import guarded
from mcp_otel.proxy.relay.messages import JsonObject, member
from mcp_otel.proxy.relay.splice import Merge
from mcp_otel.telemetry import spans

_RANDOM_ID = getattr(TraceFlags, "RANDOM_TRACE_ID", 0)


def has_meta(request: JsonObject) -> bool:
    """Whether a request has a `_meta` to add to. A strict peer may refuse one that we bring."""
    return isinstance(member(request, "params", dict).get("_meta"), dict)


def carrier(context: Context | None = None) -> Merge:
    """Return the `_meta` members for a span, by default the current one, without baggage."""
    members = Merge()
    inject(members, context)
    members.pop("baggage", None)
    return members


@guarded
def choose(call: Call) -> tuple[Callable[[], None], Merge] | None:
    """Choose the ids of a request's span before it starts.

    Return a function that gives those ids to this thread's next span, and their `_meta` members.
    """
    tracer: Any = spans.tracer()
    generator: Any = getattr(tracer, "id_generator", None)
    if not hasattr(generator, "preset") or call.method in call.server.settings.untraced:
        return None
    context = spans.propagated(call.message.meta, Context())[0]
    parent = trace.get_current_span(context).get_span_context()
    trace_id = parent.trace_id if parent.is_valid else generator.generate_trace_id()
    # The standard samplers go by the parent and the trace id, so they will decide the same again.
    sampling = tracer.sampler.should_sample(context, trace_id, call.method)
    flags = (parent.trace_flags & _RANDOM_ID) if parent.is_valid else _RANDOM_ID
    flags = TraceFlags(flags | sampling.decision.is_sampled())
    ids = SpanContext(trace_id, generator.generate_span_id(), False, flags, sampling.trace_state)

    preset_ids = partial(generator.preset, 0 if parent.is_valid else trace_id, ids.span_id)
    return preset_ids, carrier(trace.set_span_in_context(NonRecordingSpan(ids), context))
