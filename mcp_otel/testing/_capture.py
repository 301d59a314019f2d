"""Divert records, spans and notifications to a test, whatever providers and exporters are set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pytest
from opentelemetry.context import Context
from opentelemetry.trace import TracerProvider

from mcp_otel.core import names
from mcp_otel.core.request import current
from mcp_otel.export import standby
from mcp_otel.runtime import stderr
from mcp_otel.server import bridge, catalog
from mcp_otel.telemetry import records, spans
from mcp_otel.testing import Telemetry


@contextmanager
def _default_environment() -> Iterator[None]:
    """OpenTelemetry reads its variables as it is imported and as a provider is built."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [it for it in os.environ if it.startswith("OTEL_")]:
            patch.delenv(name)
        yield


with _default_environment():
    from opentelemetry import propagate
    from opentelemetry.baggage.propagation import W3CBaggagePropagator
    from opentelemetry.propagators.composite import CompositePropagator
    from opentelemetry.sdk import trace as sdk
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


class _Keeping(sdk.SpanProcessor):
    """Gives a server's span to the test in which it began."""

    def __init__(self) -> None:
        self.spans: list[sdk.ReadableSpan] | None = None
        self._open: dict[int, list[sdk.ReadableSpan]] = {}

    def on_start(self, span: sdk.Span, parent_context: Context | None = None) -> None:
        # The test's MCP client makes spans too, outside any request.
        is_ours = span.instrumentation_scope and span.instrumentation_scope.name == names.SCOPE
        if self.spans is not None and (is_ours or current.get()):
            self._open[span.context.span_id] = self.spans

    def on_end(self, span: sdk.ReadableSpan) -> None:
        if (kept := self._open.pop(span.context.span_id, None)) is not None:
            kept.append(span)


_keeping = _Keeping()


@cache
def _provider() -> TracerProvider:
    """One for all tests, since libraries keep the tracer that they first got."""
    with _default_environment():
        provider = sdk.TracerProvider(ALWAYS_ON, shutdown_on_exit=False)
    provider.add_span_processor(_keeping)
    return provider


@contextmanager
def into(telemetry: Telemetry) -> Iterator[None]:
    """Fill `telemetry` for the length of the block."""

    def keep_record(record: records.Record, size: int, **_: bool) -> None:
        line = {"level": record.level, "event": record.event, **record.attributes}
        if record.span.trace_id:
            line["trace_id"] = f"{record.span.trace_id:032x}"
            line["span_id"] = f"{record.span.span_id:016x}"
        telemetry.records.append(line)
        stderr.flush()  # So that pytest shows the line with this test, and not with the next.

    def keep_notification(level: str, data: Any, logger: str | None) -> None:
        telemetry.notifications.append({"level": level, "data": data, "logger": logger})

    provider = _provider()
    standby.offer_traces()
    with pytest.MonkeyPatch.context() as patch:
        # Not `own_provider` and `own_export`: an application's providers would come before
        # those, and an `instrument` call in the test would set them anew.
        patch.setattr(spans, "provider", lambda: provider)
        patch.setattr(records, "emit", keep_record)
        patch.setattr(bridge, "taps", [*bridge.taps, keep_notification])
        patch.setattr(_keeping, "spans", telemetry.spans)
        # What a test sees must not depend on how fast the machine lists the server's tools.
        patch.setattr(catalog, "_WAIT_S", catalog._GIVE_UP_S)
        with _default_propagators():
            yield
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
