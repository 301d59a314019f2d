"""Count a finished provider call, its tokens and its cost, by tool and model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from opentelemetry import trace
from opentelemetry.trace import Span

from mcp_otel.core import names
from mcp_otel.llm import gen_ai_metrics
from mcp_otel.llm.money import cost
from mcp_otel.llm.money.replies import ProviderReply
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics, usage
from mcp_otel.telemetry.export.metric_export import MetricExport
from mcp_otel.telemetry.providers import application_meters

_INTERACTION = "interactions.create"  # Only Google's instrumentor uses this name.
_OPERATIONS = ("chat", "generate_content", "text_completion", "embeddings", _INTERACTION)


class FinishedCall(NamedTuple):
    """What billing needs to know of a call that has ended.

    `has_unreported_rounds` means that the call took several requests, and some have no counts.
    `may_be_billed` means that it was answered, or failed after the provider may have begun work.
    """

    server: str | None
    tool: str | None
    attributes: Mapping[str, Any]
    has_unreported_rounds: bool
    replies: Sequence[ProviderReply]
    may_be_billed: bool


def is_billed(attributes: Mapping[str, Any]) -> bool:
    """Whether a span is a call to a provider's model, and not sampling, a tool or a look-up."""
    return (
        attributes.get(names.OPERATION) in _OPERATIONS and attributes.get(names.PROVIDER) != "mcp"
    )


def has_destination() -> bool:
    """Whether anything receives spans or metrics: an exporter, the history or the application."""
    ours = runtime.outputs or runtime.sinks.meter_provider or runtime.sinks.telemetry_sinks
    return bool(ours or _application_traces() or application_meters())


def prepare() -> None:
    """Start the metrics and load the prices while a call waits for its answer."""
    runtime.state(MetricExport).ensure_provider()
    if has_destination():
        cost.prepare()


def finish(call: FinishedCall, elapsed_s: float, span: Span, end_ns: int) -> None:
    """Count the call, and end its span with the outcome and the cost."""
    attributes = call.attributes
    outcome = "error" if names.ERROR_TYPE in attributes else "answered"
    span.set_attribute(names.LLM_OUTCOME, outcome)
    model = attributes.get(names.RESPONSE_MODEL) or attributes.get(names.REQUEST_MODEL)
    labels = usage.CallLabels(
        call.server,
        call.tool,
        "provider",
        gen_ai_metrics.label(names.PROVIDER, attributes.get(names.PROVIDER)) or names.UNKNOWN,
        usage.model_label("provider", model),
    )
    for key, kind in gen_ai_metrics.TOKEN_TYPES.items():
        if key in attributes:
            metrics.count(names.LLM_TOKENS, (*labels, kind), attributes[key])
    usage.count_call(labels, outcome, elapsed_s, trace.set_span_in_context(span))
    # The application may read or shut down its provider next, so the span ends without a cost.
    if cost.is_loading() and _application_traces():
        span.end(end_ns)
        span = trace.INVALID_SPAN
    cost.when_ready(partial(_charge, call, labels, span, end_ns))


@guarded
def _charge(call: FinishedCall, labels: usage.CallLabels, span: Span, end_ns: int) -> None:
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


def has_full_counts(call: FinishedCall) -> bool:
    """Whether the token counts cover all of the call's work."""
    attributes = call.attributes
    if call.has_unreported_rounds or names.INPUT_TOKENS not in attributes:
        return False
    if attributes[names.OPERATION] == "embeddings":
        return True
    # A stream that was closed early has partial counts, unless its API sends them only at the end.
    counts_at_end = attributes[names.OPERATION] == _INTERACTION or any(
        reply.api == "responses" and reply.usage for reply in call.replies
    )
    counts_as_it_goes = attributes.get("gen_ai.request.stream") and not counts_at_end
    # The finish reason `error` marks a broken stream.
    reasons = set(attributes.get(names.FINISH_REASONS) or ()) - {"error"}
    has_finished = reasons or attributes.get("anthropic.message.stop_reason")
    return names.OUTPUT_TOKENS in attributes and bool(has_finished or not counts_as_it_goes)


def _application_traces() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
