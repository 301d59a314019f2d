"""Count a finished provider call, its tokens and its cost, by tool and model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from opentelemetry import trace
from opentelemetry.trace import Span

from mcp_otel.core import names
from mcp_otel.llm import conventions
from mcp_otel.llm.money import cost
from mcp_otel.llm.replies import Reply
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics, usage
from mcp_otel.telemetry.export.setup import Export
from mcp_otel.telemetry.providers import application_meters

_INTERACTION = "interactions.create"  # Google's instrumentor has this name of its own.
_OPERATIONS = ("chat", "generate_content", "text_completion", "embeddings", _INTERACTION)


class Call(NamedTuple):
    """With `has_unreported_rounds`, it took several requests and lacks the counts of some.

    With `may_be_billed`, it is answered, or it failed after the provider may have begun to work.
    """

    server: str | None
    tool: str | None
    attributes: Mapping[str, Any]
    has_unreported_rounds: bool
    replies: Sequence[Reply]
    may_be_billed: bool


def is_billed(attributes: Mapping[str, Any]) -> bool:
    """Whether a span is a provider's model at work, rather than sampling, a tool or a look-up."""
    return (
        attributes.get(names.OPERATION) in _OPERATIONS and attributes.get(names.PROVIDER) != "mcp"
    )


def is_watched() -> bool:
    """Whether spans or metrics have anywhere to go."""
    ours = runtime.outputs or runtime.sinks.meter_provider or runtime.sinks.telemetry_sinks
    return bool(ours or _application_traces() or application_meters())


def prepare() -> None:
    """Get ready, while a call is under way, to count it."""
    runtime.state(Export).start_measuring()
    if is_watched():
        cost.prepare()


def finish(call: Call, elapsed_s: float, span: Span, end_ns: int) -> None:
    """Count the call, and end its span with the outcome and the cost."""
    seen = call.attributes
    outcome = "error" if names.ERROR_TYPE in seen else "answered"
    span.set_attribute(names.LLM_OUTCOME, outcome)
    model = seen.get(names.RESPONSE_MODEL) or seen.get(names.REQUEST_MODEL)
    labels = usage.CallLabels(
        call.server,
        call.tool,
        "provider",
        conventions.label(names.PROVIDER, seen.get(names.PROVIDER)) or names.UNKNOWN,
        usage.model_label("provider", model),
    )
    for key, kind in conventions.TOKEN_TYPES.items():
        if key in seen:
            metrics.count(names.LLM_TOKENS, (*labels, kind), seen[key])
    usage.count_call(labels, outcome, elapsed_s, trace.set_span_in_context(span))
    # The application may read or shut down its provider next, so its span cannot wait.
    if cost.is_loading() and _application_traces():
        span.end(end_ns)
        span = trace.INVALID_SPAN
    cost.when_ready(partial(_charge, call, labels, span, end_ns))


@guarded
def _charge(call: Call, labels: usage.CallLabels, span: Span, end_ns: int) -> None:
    try:
        dollars = cost.price(call.attributes, call.replies) if has_full_counts(call) else None
        if dollars is not None:
            span.set_attribute(names.COST, dollars)
            metrics.count(names.LLM_COST, labels, dollars)
        elif call.may_be_billed:
            metrics.count(names.LLM_UNPRICED_CALLS, labels)
        metrics.settle()
    finally:
        span.end(end_ns)


def has_full_counts(call: Call) -> bool:
    """Whether the counts are those of all the call's work."""
    seen = call.attributes
    if call.has_unreported_rounds or names.INPUT_TOKENS not in seen:
        return False
    if seen[names.OPERATION] == "embeddings":
        return True
    # A stream that is left early has the counts of its start, unless they come only at its end.
    counts_at_end = seen[names.OPERATION] == _INTERACTION or any(
        reply.api == "responses" and reply.usage for reply in call.replies
    )
    counts_as_it_goes = seen.get("gen_ai.request.stream") and not counts_at_end
    reasons = set(seen.get(names.FINISH_REASONS) or ()) - {"error"}  # A broken stream gets this.
    has_finished = reasons or seen.get("anthropic.message.stop_reason")
    return names.OUTPUT_TOKENS in seen and bool(has_finished or not counts_as_it_goes)


def _application_traces() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
