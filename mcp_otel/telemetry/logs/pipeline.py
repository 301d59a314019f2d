"""Every log record passes here to get its request's fields, and to reach stderr and export."""

import sys
from collections.abc import Mapping
from functools import partial
from time import time_ns
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.levels import ERROR, LEVELS
from mcp_otel.core.record import Record
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import clean, clean_fields
from mcp_otel.core.request import CallView, current
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.streams.rendering import render
from mcp_otel.process.streams.stderr import stderr
from mcp_otel.telemetry import in_flight, metrics, records

RESERVED = frozenset(
    {"timestamp", "level", "event", "logger", "trace_id", "span_id"}
    | {names.SERVER, names.METHOD, names.TOOL, names.REQUEST_ID, names.CALLER, names.AUTH_CLIENT}
)


def write(
    level: str,
    event: Any,
    logger: str,
    fields: dict[str, Any],
    call: CallView | None,
    *,
    to_stderr: bool = True,
    flush: bool = False,
    export: bool = True,
    seen_by_application: bool = False,
    is_copy: bool = False,
    with_variables: bool = True,
    is_held: bool = False,
) -> None:
    """Write a record whose parts are already redacted. The caller checks the level.

    `is_copy` marks another server's record, which is shown here but exported and counted there.
    A record that `is_held` is written only if its request does not succeed.
    """
    if call and call.bound:
        fields = call.bound | fields
    # Nothing can be bound before structlog is imported, and importing it is slow.
    variables = getattr(sys.modules.get("structlog.contextvars"), "get_contextvars", None)
    if with_variables and variables and (ambient := variables()):
        fields = clean_fields(ambient) | fields
    if fields and not RESERVED.isdisjoint(fields):
        fields = {
            f"field.{key}" if key in RESERVED else key: value for key, value in fields.items()
        }
    attributes = {"logger": logger, **fields}
    if call:
        attributes |= call.log_fields

    record = Record(time_ns(), level, event, attributes, _span_of(call))
    line = render(record, console=stderr.console)
    routing = to_stderr, flush, export, seen_by_application, is_copy
    if not is_held:
        _send(record, line, call, *routing)
    elif call and (held := call.held_lines):
        held.add(len(line), partial(_send, record, line, call, *routing))


def is_holding(call: CallView | None) -> bool:
    """Whether the request keeps its lines below the log level, in case it fails."""
    return bool(call and call.held_lines and not call.done)


def _send(
    record: Record,
    line: bytes,
    call: CallView | None,
    to_stderr: bool,
    flush: bool,
    export: bool,
    seen_by_application: bool,
    is_copy: bool,
) -> None:
    level, is_outside = record.level, call is None or call.done
    if to_stderr:
        if is_outside and not in_flight.requests():
            stderr.follow()
        stderr.write(line, flush=flush)
    if is_copy or not runtime.settings.enabled:
        return
    if export:
        records.emit(record, len(line) + records.OVERHEAD_BYTES, seen_by_application)
    labels = (call.server.label, call.tool, level) if call else (None, None, level)
    metrics.count(names.LOG_RECORDS, labels)
    if is_outside:
        metrics.settle_soon()


def _span_of(call: CallView | None) -> Any:
    served_in = call and call.served_in
    if served_in and served_in[0] is sys.modules["opentelemetry.context"].get_current():
        return served_in[1]
    # A context object may be used from a thread or task that runs under another request, or none.
    get_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if get_span and call is current.get():
        ids = get_span().get_span_context()
        if ids.trace_id:
            return ids
    return call.span.get_span_context() if call else None


@guarded
def log(
    level: str,
    event: object,
    logger: str,
    fields: Mapping[str, object],
    call: CallView | None,
    error: BaseException | None = None,
    **routing: bool,
) -> None:
    """Redact and `write` a record that the client never gets. The caller checks the level."""
    cleaned = clean_fields(fields) | (errors.describe(error) if error else {})
    write(level, clean(event), logger, cleaned, call, **routing)


def note_level(level: str, call: CallView | None) -> None:
    """Note an error-level line, which turns the request's success into a handled failure."""
    if call and LEVELS[level] >= ERROR:
        call.note_logged_error()


def error_of(exc_info: object) -> BaseException | None:
    """Return the exception that an `exc_info` argument stands for."""
    if isinstance(exc_info, tuple) and len(exc_info) == 3:
        exc_info = exc_info[1]
    if isinstance(exc_info, BaseException):
        return exc_info
    return sys.exception() if exc_info else None
