"""Hand log records to OpenTelemetry: to the application's provider, or else to our export."""

import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext, set_span_in_context

from mcp_otel.core.names import SCOPE
from mcp_otel.telemetry.providers import per_provider

SPELLING = "logs" if find_spec("opentelemetry.logs") else "_logs"
"""OpenTelemetry 1.46 dropped the underscore from its log modules, and warns about the old names."""

_STATE = f"opentelemetry.{SPELLING}._internal"
_FROM_ENVIRONMENT = "OTEL_PYTHON_LOGGER_PROVIDER" in os.environ

# The numbers that the OpenTelemetry log data model gives the syslog levels, which MCP uses.
_SEVERITIES = {
    "debug": 5,
    "info": 9,
    "notice": 10,
    "warning": 13,
    "error": 17,
    "critical": 18,
    "alert": 19,
    "emergency": 21,
}


class Record(NamedTuple):
    """A record that is normalised and redacted. `attributes` has all but these other four."""

    time_ns: int
    level: str
    event: Any
    attributes: dict[str, Any]
    span: SpanContext


own_export: Callable[[Record, int], None] | None = None
"""Takes a record and its size in bytes. Set by `export` when logs have somewhere to go."""


@cache
def api() -> Any:
    """The logs API, under the name that this version has for it."""
    return import_module(f"opentelemetry.{SPELLING}")


def emit(record: Record, size: int, *, seen_by_application: bool = False) -> None:
    """Pass a record on, unless the application's own log handler has already done so."""
    if provider := _application_provider():
        if not seen_by_application:
            _logger(provider).emit(log_record(record, context_of(record.span)))
    elif own_export:
        own_export(record, size)


def _application_provider() -> Any:
    # Until a provider is set, the public getter looks at the environment on every call.
    state = sys.modules.get(_STATE)
    return state and (state._LOGGER_PROVIDER or (_FROM_ENVIRONMENT and api().get_logger_provider()))


def context_of(span: SpanContext) -> Context:
    """Return a context that holds only this span."""
    return set_span_in_context(NonRecordingSpan(span), Context())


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
    return api().SeverityNumber(_SEVERITIES[level])


@per_provider
def _logger(provider: Any) -> Any:
    return provider.get_logger(SCOPE)
