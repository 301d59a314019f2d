"""The spans and histograms that an LLM instrumentor is given in place of the SDK's."""

from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import NoOpHistogram, NoOpMeter, NoOpMeterProvider
from opentelemetry.trace import Span

from mcp_otel.core import names
from mcp_otel.llm import gen_ai_metrics
from mcp_otel.llm.money import billing
from mcp_otel.llm.tracing.call_span import CallSpan, span_name
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.span_redaction import SpanRequest


def make_span(
    request: SpanRequest,
    *,
    is_traced_elsewhere: Callable[[], bool] | None = None,
    records_metrics: bool = False,
) -> Span:
    """Start a `CallSpan`, which is hidden if the call has another span already.

    `is_traced_elsewhere` comes with an instrumentor that we switched on, and says whether another
    library traces the same client. Without it, the application or the client chose to trace.
    """
    attributes, parent = request.attributes, request.parent
    if not (is_traced_elsewhere or (runtime.settings.enabled and billing.is_billed(attributes))):
        return request.start(request.name, attributes)
    if not runtime.settings.enabled:
        return trace.NonRecordingSpan(parent.get_span_context())

    call = CallSpan(
        attributes, keeps_content=not is_traced_elsewhere, records_metrics=records_metrics
    )
    outer = parent if isinstance(parent, CallSpan) and parent.is_recording() else None
    if outer and attributes.get(names.OPERATION) == "execute_tool":
        outer.has_unreported_rounds = True  # Google's client is calling functions by itself.
    if outer and outer.is_billed and call.is_billed:
        call.begin_hidden(parent, outer)
    elif is_traced_elsewhere and (
        is_traced_elsewhere() or (call.is_billed and _is_model_call(parent))
    ):
        call.begin_hidden(parent)
    else:
        call.begin(request.start(span_name(request.name), call.recorded))
    return call


def _is_model_call(span: Span) -> bool:
    """Whether a span is that of a model call, as agent frameworks start around a client's."""
    attributes = getattr(span, "attributes", None) or {}
    is_openinference = attributes.get("openinference.span.kind") == "LLM"
    return span.is_recording() and (is_openinference or billing.is_billed(attributes))


class CallMeterProvider(NoOpMeterProvider):
    """Passes an instrumentor's histograms on to the provider in force, with bounded labels."""

    def get_meter(self, name: str, *_: Any, **__: Any) -> NoOpMeter:
        return _Meter(name)


class _Meter(NoOpMeter):
    def create_histogram(
        self, name: str, unit: str = "", description: str = "", **more: Any
    ) -> NoOpHistogram:
        buckets = more.get("explicit_bucket_boundaries_advisory") or gen_ai_metrics.DURATION.buckets
        return _Histogram(
            names.Metric(name, unit, description, gen_ai_metrics.LABELS, tuple(buckets))
        )


class _Histogram(NoOpHistogram):
    def __init__(self, metric: names.Metric) -> None:
        self._metric = metric

    @guarded
    def record(self, amount: float, attributes: Any = None, context: Context | None = None) -> None:
        span = trace.get_current_span(context)
        if isinstance(span, CallSpan) and not span.is_hidden:
            gen_ai_metrics.observe(self._metric, amount, attributes or {}, context)
