"""The tracer and the meter that an instrumentor is given, on the OpenTelemetry API alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import NoOpHistogram, NoOpMeter, NoOpMeterProvider
from opentelemetry.trace import Span, SpanKind, Tracer, TracerProvider

from mcp_otel.core import names
from mcp_otel.llm import conventions
from mcp_otel.llm.money import billing
from mcp_otel.llm.tracing.call_span import CallSpan, span_name
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import spans


class CallTracer(Tracer):
    """Puts a `CallSpan` in front of each span of the tracer that `source` gives.

    `has_rival` is for an instrumentor that we switched on, and says whether another library
    traces the same client. Without it the tracer is the application's choice, or the client's.
    """

    def __init__(
        self,
        source: Callable[[], Tracer],
        *,
        has_rival: Callable[[], bool] | None = None,
        measures: bool = False,
    ) -> None:
        self._source, self._has_rival, self._measures = source, has_rival, measures

    def start_span(self, name: str, *args: Any, **kwargs: Any) -> Span:
        return self._start(name, *args, **kwargs) or trace.INVALID_SPAN

    @contextmanager
    def start_as_current_span(  # type: ignore[override]
        self, name: str, *args: Any, end_on_exit: bool = True, **kwargs: Any
    ) -> Iterator[Span]:
        with trace.use_span(self.start_span(name, *args, **kwargs), end_on_exit) as span:
            yield span

    @guarded
    def _start(
        self,
        name: str,
        context: Context | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
        attributes: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Span:
        def start(name: str, attributes: Any) -> Span:
            return self._source().start_span(name, context, kind, attributes, *args, **kwargs)

        attributes, parent = attributes or {}, trace.get_current_span(context)
        has_rival = self._has_rival
        if not (has_rival or (runtime.settings.enabled and billing.is_billed(attributes))):
            return start(name, attributes)
        if not runtime.settings.enabled:
            return trace.NonRecordingSpan(parent.get_span_context())

        call = CallSpan(attributes, keeps_content=not has_rival, measures=self._measures)
        outer = parent if isinstance(parent, CallSpan) and parent.is_recording() else None
        if outer and attributes.get(names.OPERATION) == "execute_tool":
            outer.has_unreported_rounds = True  # Google's client is calling functions by itself.
        if outer and outer.is_billed and call.is_billed:
            call.begin_hidden(parent, outer)
        elif has_rival and (has_rival() or (call.is_billed and _is_model_call(parent))):
            call.begin_hidden(parent)
        else:
            call.begin(start(span_name(name), call.seen))
        return call


def _is_model_call(span: Span) -> bool:
    """An agent framework may make the span of a call before it turns to the client."""
    attributes = getattr(span, "attributes", None) or {}
    is_openinference = attributes.get("openinference.span.kind") == "LLM"
    return span.is_recording() and (is_openinference or billing.is_billed(attributes))


class CallTracerProvider(TracerProvider):
    """Traces with whichever provider is in force at the time of each call."""

    def __init__(self, has_rival: Callable[[], bool]) -> None:
        self._has_rival = has_rival

    def get_tracer(self, *scope: Any, **more: Any) -> Tracer:
        return CallTracer(
            lambda: spans.provider().get_tracer(*scope, **more), has_rival=self._has_rival
        )


class CallMeterProvider(NoOpMeterProvider):
    """Passes an instrumentor's histograms on to the provider in force, with bounded labels."""

    def get_meter(self, name: str, *_: Any, **__: Any) -> NoOpMeter:
        return _Meter(name)


class _Meter(NoOpMeter):
    def create_histogram(
        self, name: str, unit: str = "", description: str = "", **more: Any
    ) -> NoOpHistogram:
        buckets = more.get("explicit_bucket_boundaries_advisory") or conventions.DURATION.buckets
        return _Histogram(names.Metric(name, unit, description, conventions.LABELS, tuple(buckets)))


class _Histogram(NoOpHistogram):
    def __init__(self, metric: names.Metric) -> None:
        self._metric = metric

    @guarded
    def record(self, amount: float, attributes: Any = None, context: Context | None = None) -> None:
        span = trace.get_current_span(context)
        if isinstance(span, CallSpan) and not span.is_hidden:
            conventions.observe(self._metric, amount, attributes or {}, context)
