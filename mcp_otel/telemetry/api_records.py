"""Keep the records that the application or a library makes with OpenTelemetry's logs API.

Until the application sets a logger provider, they go where our own records go. After that its
provider exports them, and the history gets a copy.
"""

import sys
from collections.abc import Callable
from functools import cache
from time import time_ns
from types import FrameType, ModuleType
from typing import Any

import orjson
from opentelemetry.trace import SpanContext, TraceFlags, get_current_span
from wrapt import register_post_import_hook

from mcp_otel.core.levels import LEVELS, parse_level
from mcp_otel.core.names import SCOPE
from mcp_otel.core.record import Record
from mcp_otel.core.redact import errors, library_spans
from mcp_otel.core.redact.values import clean, clean_attributes, clean_name
from mcp_otel.core.request import current
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.log_suppression import logs_suppressed
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import records

_LOGGING_LIBRARIES = ("logging", "structlog", "loguru")
MAX_HANDLER_FRAMES = 12
"""How many frames may lie between a logging library's own code and ours."""


@cache
def install() -> None:
    """Begin to listen, without importing the logs API or its SDK."""
    for spelling in ("logs", "_logs"):
        register_post_import_hook(_patch_api, f"opentelemetry.{spelling}._internal")
        register_post_import_hook(_patch_sdk, f"opentelemetry.sdk.{spelling}._internal")


class _FallbackLogger:
    """The logger that one of the API's proxies uses while no provider is set."""

    def __init__(self, name: str) -> None:
        self._name = name

    def emit(self, record: Any = None, **fields: Any) -> None:
        _capture(self._name, record, fields, records.emit)

    def enabled(self, *, severity_number: Any = None, **_: Any) -> bool:
        return LEVELS[_level(severity_number, None)] >= runtime.threshold


@guarded
def _patch_api(api: ModuleType) -> None:
    def replace(stock: Any) -> property:
        def logger(proxy: Any) -> Any:
            found = stock.fget(proxy)
            return found if getattr(api, patch_table.SET_LOGGERS) else _FallbackLogger(proxy._name)

        return property(logger)

    patches.apply(patch_table.GLOBAL_LOGS, api, _logger=replace)


@guarded
def _patch_sdk(sdk: ModuleType) -> None:
    def emit(stock: Any, logger: Any, args: tuple[Any, ...], fields: dict[str, Any]) -> Any:
        if runtime.sinks.telemetry_sinks:
            record = args[0] if args else fields.get("record")
            _capture(getattr(logger, "_name", ""), record, fields, records.copy)
        return stock(*args, **fields)

    patches.apply(patch_table.COPIED_LOGS, sdk, emit=wrapping(emit))


@guarded
def _capture(
    scope: str, record: Any, fields: dict[str, Any], pass_on: Callable[[Record, int], None]
) -> None:
    """Redact a record and pass it on. `Logger.emit` takes a whole record or its fields."""
    if scope == SCOPE or logs_suppressed.get() or _is_from_log_handler():
        return
    record = getattr(record, "log_record", record)  # The SDK wraps the API's record.

    def field(name: str) -> Any:
        return getattr(record, name, None) if record else fields.get(name)

    level = _level(field("severity_number"), field("severity_text"))
    if LEVELS[level] < runtime.threshold:
        return
    given = field("attributes") or {}
    name = field("event_name") or given.get("event.name")
    if str(name).startswith("gen_ai.") and not runtime.settings.captures_content:
        return  # An instrumentor's events exist to hold prompts and completions.
    body = name if field("body") is None else field("body")
    if library_spans.may_hold_arguments(scope):
        attributes = library_spans.library_attributes(given)
        body = library_spans.library_text(body) if isinstance(body, str) else clean(body)
    else:
        attributes, body = clean_attributes(given), clean(body)
    attributes["logger"] = clean_name(scope)
    if name:
        attributes["event.name"] = clean_name(name)
    if error := field("exception"):
        attributes |= errors.describe(error)
    if call := current.get():
        attributes |= call.log_fields
    if record:
        flags = TraceFlags(record.trace_flags or 0)
        span = SpanContext(record.trace_id or 0, record.span_id or 0, False, flags)
    else:
        span = get_current_span(field("context") or None).get_span_context()
    now_ns = time_ns()
    at_ns = min(int(field("timestamp") or now_ns), now_ns)
    size = len(orjson.dumps([body, attributes])) + records.OVERHEAD_BYTES
    pass_on(Record(at_ns, level, body, attributes, span if span.is_valid else None), size)


def _level(severity: Any, text: object) -> str:
    if not (number := getattr(severity, "value", severity)):
        return parse_level(text) or "info"
    reached = (level for level, floor in reversed(records.SEVERITIES.items()) if number >= floor)
    return next(reached, "debug")


def _is_from_log_handler() -> bool:
    """Whether a logging library's handler made the record, from a line that is already captured."""
    frame: FrameType | None = sys._getframe()
    for _ in range(MAX_HANDLER_FRAMES):
        if frame is None:
            break
        if frame.f_globals.get("__name__", "").partition(".")[0] in _LOGGING_LIBRARIES:
            return True
        frame = frame.f_back
    return False
