"""Divert records, spans and notifications to a test, whatever providers and exporters are set."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import TracerProvider

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.core.request import current
from mcp_otel.process import environment
from mcp_otel.process.runtime import runtime
from mcp_otel.process.streams.stderr import stderr
from mcp_otel.telemetry.export import global_providers
from mcp_otel.testing import Telemetry


def _default_environment() -> AbstractContextManager[None]:
    """Hide `OTEL_*` variables, which OpenTelemetry reads on import and in a new provider."""
    return environment.seen_as({name: None for name in os.environ if name.startswith("OTEL_")})


with _default_environment():
    from opentelemetry import propagate
    from opentelemetry.baggage.propagation import W3CBaggagePropagator
    from opentelemetry.propagators.composite import CompositePropagator
    from opentelemetry.sdk import trace as sdk
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


class _SpanCollector(sdk.SpanProcessor):
    """Adds each server span to the list of the test in which the span began."""

    def __init__(self) -> None:
        self.spans: list[sdk.ReadableSpan] | None = None
        self._open: dict[int, list[sdk.ReadableSpan]] = {}

    def on_start(self, span: sdk.Span, parent_context: Context | None = None) -> None:
        # The test's own MCP client makes spans too. They start outside any request, and are
        # skipped.
        is_ours = span.instrumentation_scope and span.instrumentation_scope.name == names.SCOPE
        if self.spans is not None and (is_ours or current.get()):
            self._open[span.context.span_id] = self.spans

    def on_end(self, span: sdk.ReadableSpan) -> None:
        if (kept := self._open.pop(span.context.span_id, None)) is not None:
            kept.append(span)


_span_collector = _SpanCollector()


@cache
def _provider() -> TracerProvider:
    """Return the provider that all tests share, since libraries keep their first tracer."""
    with _default_environment():
        provider = sdk.TracerProvider(ALWAYS_ON, shutdown_on_exit=False)
    provider.add_span_processor(_span_collector)
    return provider


class _TelemetryRecorder:
    """Receives records and notifications from the runtime, and adds them to one `Telemetry`."""

    def __init__(self, telemetry: Telemetry) -> None:
        self.tracer_provider, self._telemetry = _provider(), telemetry

    def record(self, record: Record) -> None:
        line = {"level": record.level, "event": record.event, **record.attributes}
        if record.span and record.span.trace_id:
            line["trace_id"] = f"{record.span.trace_id:032x}"
            line["span_id"] = f"{record.span.span_id:016x}"
        self._telemetry.records.append(line)
        stderr.flush()  # Flushing makes pytest show the line with this test, and not with the next.

    def notification(self, level: str, data: Any, logger: str | None) -> None:
        self._telemetry.notifications.append({"level": level, "data": data, "logger": logger})


@contextmanager
def capture_into(telemetry: Telemetry) -> Iterator[None]:
    """Fill `telemetry` during the block, and then undo any settings that the test made."""
    global_providers.offer_traces()
    _span_collector.spans = telemetry.spans
    try:
        with runtime.for_one_test(_TelemetryRecorder(telemetry)), _default_propagators():
            yield
    finally:
        _span_collector.spans = None
        stderr.flush()


@contextmanager
def _default_propagators() -> Iterator[None]:
    chosen = propagate.get_global_textmap()
    if "OTEL_PROPAGATORS" in os.environ:
        defaults = [TraceContextTextMapPropagator(), W3CBaggagePropagator()]
        propagate.set_global_textmap(CompositePropagator(defaults))
    try:
        yield
    finally:
        propagate.set_global_textmap(chosen)
