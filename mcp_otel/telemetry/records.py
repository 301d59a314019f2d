"""Hand log records to OpenTelemetry: to the application's provider, or else to our export."""

from __future__ import annotations

import threading
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mcp_otel.core.names import SCOPE
from mcp_otel.core.record import Record
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.providers import application_loggers, per_provider

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import SpanContext

# The numbers that the OpenTelemetry log data model gives the syslog levels, which MCP uses.
SEVERITIES = {
    "debug": 5,
    "info": 9,
    "notice": 10,
    "warning": 13,
    "error": 17,
    "critical": 18,
    "alert": 19,
    "emergency": 21,
}

OVERHEAD_BYTES = 500
"""What a queued record is taken to cost in memory, beyond its text."""

_emitting = threading.local()


@cache
def spelling() -> str:
    """Return the logs module's name. OpenTelemetry 1.46 dropped its underscore."""
    return "logs" if find_spec("opentelemetry.logs") else "_logs"


@cache
def api() -> Any:
    """Import the logs API under the name that the installed version has for it."""
    return import_module(f"opentelemetry.{spelling()}")


def emit(record: Record, size: int, seen_by_application: bool = False) -> None:
    """Send a record to the history and to export.

    `seen_by_application` says that the application's own handler has given it to its provider.
    """
    sinks = runtime.sinks
    if sinks.test_capture:
        sinks.test_capture.record(record)
        return
    copy(record, size)
    if provider := application_loggers():
        if not seen_by_application:
            _emit_without_reentry(provider, record)
    elif sinks.records:
        sinks.records(record, size)


def copy(record: Record, size: int) -> None:
    """Give a record to the history alone."""
    for sink in runtime.sinks.telemetry_sinks:
        sink.record(record, size)


def _emit_without_reentry(provider: Any, record: Record) -> None:
    """Emit without re-entering the provider: a finalizer may log while its locks are held."""
    if (waiting := getattr(_emitting, "waiting", None)) is not None:
        waiting.append(record)
        return
    waiting = _emitting.waiting = []
    try:
        _logger(provider).emit(log_record(record, context_of(record.span)))
        # One pass only, or a provider that logs about each record would never finish.
        for later in waiting.copy():
            _logger(provider).emit(log_record(later, context_of(later.span)))
    finally:
        _emitting.waiting = None


def context_of(span: SpanContext | None) -> Context:
    """Return a context that holds only this span."""
    from opentelemetry import context, trace

    holder = trace.NonRecordingSpan(span) if span else trace.INVALID_SPAN
    return trace.set_span_in_context(holder, context.Context())


def log_record(record: Record, context: Context) -> Any:
    """Return the record as the logs API's `LogRecord`."""
    return api().LogRecord(
        timestamp=record.time_ns,
        observed_timestamp=record.time_ns,
        context=context,
        severity_text=record.level,
        severity_number=_severity(record.level),
        body=record.event,
        attributes=record.attributes,
    )


@cache
def _severity(level: str) -> Any:
    return api().SeverityNumber(SEVERITIES[level])


@per_provider
def _logger(provider: Any) -> Any:
    return provider.get_logger(SCOPE)
