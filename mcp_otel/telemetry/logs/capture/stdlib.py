"""Capture stdlib logging, and show no more than the application's console did.

The hooks are on the `Logger` and `Handler` classes, not in a handler on the root logger. So
`basicConfig` still works afterwards, and clearing or replacing handlers leaves them in place.
"""

import logging
import os
import threading
from contextlib import nullcontext
from functools import partial
from typing import Any

from mcp_otel.core.levels import level_of_number
from mcp_otel.core.limits import drop_oldest
from mcp_otel.core.redact import errors
from mcp_otel.core.request import current
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline, verbosity
from mcp_otel.telemetry.logs.capture import delivery, handlers, stdlib_held, stdlib_records
from mcp_otel.telemetry.logs.capture.console_text import PrintedRecord
from mcp_otel.telemetry.logs.capture.delivery import Delivery
from mcp_otel.telemetry.logs.capture.handlers import Role
from mcp_otel.telemetry.logs.capture.stdlib_records import Origin, StructuredLine

MAX_RELAYED = 10_000

_thread = threading.local()
_relayed: dict[tuple[object, ...], Origin | None] = {}
"""The origin of each record that is in a queue or a buffer, or None if it is already written."""


class _DefaultLevel(int):
    """Marks the root's level as unset. Any `setLevel` replaces it, even with the same number."""


def install() -> None:
    """Take over the handlers that write to stdout or stderr, and leave all others as they are."""
    verbosity.note_application()
    stock_level = logging.Logger.getEffectiveLevel
    is_applied = patches.apply(
        patch_table.STDLIB_LOGGING,
        getEffectiveLevel=_hook_effective_level,
        callHandlers=partial(_hook_call_handlers, stock_level),
        handle=_hook_handle,
    )
    # Only the handler that `basicConfig` leaves tells a chosen WARNING from the default.
    if is_applied and logging.root.level == logging.WARNING and not logging.root.handlers:
        logging.root.setLevel(_DefaultLevel(logging.WARNING))
    logging.root.setLevel(logging.root.level)  # This clears each logger's cache of enabled levels.


def _operator_set_level() -> bool:
    return runtime.is_level_named or runtime.sinks.test_capture is not None


def _is_lowered(logger: logging.Logger) -> bool:
    """Whether the logger inherits the root's level, and our threshold may lower that level."""
    is_default = type(logging.root.level) is _DefaultLevel
    may_lower = runtime.settings.enabled and (is_default or _operator_set_level())
    return may_lower and verbosity.follows_root(logger)


def _hook_effective_level(stock: Any) -> Any:
    def effective_level(logger: logging.Logger) -> int:
        level: int = stock(logger)
        return min(level, runtime.threshold) if _is_lowered(logger) else level

    return effective_level


def _hook_call_handlers(stock_level: Any, stock: Any) -> Any:
    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        # A record that exists only because we lowered the level stays out of the server's files.
        is_only_ours = (
            runtime.threshold <= record.levelno < stock_level(logger)
            and record.process in (os.getpid(), None)
            and _is_lowered(logger)
        )
        line = _route(logger, record, is_only_ours) if runtime.settings.enabled else None
        if not is_only_ours:
            watching = line.watching() if line and line.watched else nullcontext()
            with delivery.entered(line), watching:
                stock(logger, record)
        if line:
            _finish(logger, line, delivery.current(), is_only_ours)

    return call_handlers


def _hook_handle(stock: Any) -> Any:
    def handle(handler: logging.Handler, record: logging.LogRecord) -> Any:
        line = delivery.current()
        if line and line.record is record:
            if handler in line.replaced:
                return True
            if handler in line.watched:
                return stock(handler, record)
        if not (runtime.settings.enabled and (relayed := _write_relayed(handler, record, line))):
            return stock(handler, record)
        if not relayed.watched:
            return True
        try:
            with delivery.entered(relayed), relayed.watching():
                return stock(handler, record)
        finally:
            _report_to_loguru(relayed, line)

    return handle


def _is_from_loguru(record: logging.LogRecord, outer: Delivery | None) -> bool:
    """Whether a loguru sink made `record` from the line that `outer` is delivering."""
    if not (outer and outer.is_in_loguru):
        return False
    return "extra" in vars(record) and record.lineno == outer.record.lineno


def _begin(record: logging.LogRecord, origin: Origin, outer: Delivery | None) -> Delivery:
    """Start a record's delivery, with any fields that loguru or structlog rendered into it."""
    if outer and _is_from_loguru(record, outer):
        origin = outer.origin._replace(is_exported=origin.is_exported)
        if parts := origin.structured:  # The record's message is a whole line in loguru's format.
            event = PrintedRecord(str(record.msg), record).message(parts.event["event"])
            parts = StructuredLine(record.msg, parts.event | {"event": event}, parts.error)
            origin = origin._replace(structured=parts)
        return Delivery(record, origin, outer.is_written, is_in_loguru=True)
    if (parts := stdlib_records.rendered.get()) and parts.message is record.msg:
        stdlib_records.rendered.set(None)
        origin = origin._replace(structured=parts)
    return Delivery(record, origin)


def _report_to_loguru(line: Delivery, outer: Delivery | None) -> None:
    if outer and _is_from_loguru(line.record, outer):
        outer.is_written |= line.is_written
        if line.origin.is_exported:
            outer.origin = outer.origin._replace(is_exported=True)


@guarded
def _route(logger: logging.Logger, record: logging.LogRecord, is_only_ours: bool) -> Delivery:
    """Sort the logger's handlers by role, and write the record if a plain console shows it."""
    call = current.get()
    if not errors.is_sdk_file(record.pathname):
        pipeline.note_level(level_of_number(record.levelno), call)
    loggers = handlers.propagation_chain(logger)
    attached = [handler for each in loggers for handler in each.handlers]
    reached = attached or filter(None, [logging.lastResort])
    roles = [(handler, handlers.role_of(handler)) for handler in reached]
    is_exported = any(map(handlers.exports, attached))
    origin = Origin(call, is_exported, stdlib_records.failure_in(record))
    line = _begin(record, origin, delivery.current())
    line.replaced = [handler for handler, role in roles if role is Role.CONSOLE]
    line.watched = [handler for handler, role in roles if handlers.may_print(handler, role)]
    if not (level := stdlib_records.level_of(record)):
        return line

    is_unconfigured = not attached and loggers[-1] is logging.root
    # Some libraries set their own logger to DEBUG, and count on there being no handler.
    is_wanted = record.levelno >= runtime.threshold or not verbosity.is_library(record)
    shows_all = _operator_wants(record) or (is_unconfigured and is_wanted)
    consoles = (each for each in line.replaced if shows_all or record.levelno >= each.level)
    line.is_written = line.is_written or any(
        _write_for_handler(each, line, level) for each in consoles
    )
    if not is_only_ours and any(role is Role.RELAY for _, role in roles):
        # The SDK's report of a failure must be held while its request is still open.
        if origin.failure and not line.replaced:
            _write_unshown(logger, line, is_only_ours)
        _relayed[_record_key(record)] = None if line.is_written else line.origin
        drop_oldest(_relayed, MAX_RELAYED)
        line.is_relayed = True
    return line


def _operator_wants(record: logging.LogRecord) -> bool:
    return _operator_set_level() and record.levelno >= runtime.threshold


def _finish(
    logger: logging.Logger, line: Delivery, outer: Delivery | None, is_only_ours: bool
) -> None:
    if not (line.is_written or line.replaced or line.is_relayed):
        _write_unshown(logger, line, is_only_ours)
    _report_to_loguru(line, outer)
    if line.record.levelno < runtime.threshold and pipeline.is_holding(line.origin.call):
        # A console behind a queue, or one of loguru's, may still show the line.
        may_show = line.is_relayed or line.is_in_loguru
        if not (line.is_written or (may_show and stdlib_records.level_of(line.record))):
            stdlib_held.hold(logger, line.record, line.origin)


@guarded
def _write_unshown(logger: logging.Logger, line: Delivery, is_only_ours: bool) -> None:
    """Write a record that no console showed, if the operator asks or there is no console."""
    record, loggers = line.record, handlers.propagation_chain(logger)
    attached = [handler for each in loggers for handler in each.handlers]
    if not (attached and (level := stdlib_records.level_of(record))):
        return
    asks = _operator_wants(record)
    if any(handlers.role_of(handler) is Role.OWN_CONSOLE for handler in attached):
        if asks:
            stdlib_records.write(record, level, line.origin, None, to_stderr=is_only_ours)
        return
    # With no console at all, warnings still show, as in a program that set nothing up.
    is_warning = record.levelno >= logging.WARNING and not line.is_in_loguru
    if loggers[-1] is logging.root and (asks or is_warning):
        line.is_written = _write_for_handler(attached[0], line, level)


@guarded
def _write_relayed(
    handler: logging.Handler, record: logging.LogRecord, outer: Delivery | None
) -> Delivery | None:
    """Write in place of a console handler that was called by a relay, and not by a logger.

    Return None if the handler is to run untouched. A handler that may print is put in `watched`.
    """
    role = handlers.role_of(handler)
    may_print = handlers.may_print(handler, role)
    if role is not Role.CONSOLE and not may_print:
        return None
    # A relay with two consoles calls this twice for one record, which keeps its delivery.
    line: Delivery | None = getattr(_thread, "last_relayed", None)
    if not line or _record_key(line.record) != _record_key(record):
        origin = _relayed.pop(_record_key(record), Origin(None))
        line = _begin(record, origin or Origin(None), outer)
        line.is_written |= origin is None
        _thread.last_relayed = line
    line.record, line.watched = record, [handler] if may_print else []
    if handlers.exports(handler):
        line.origin = line.origin._replace(is_exported=True)
    if not (may_print or line.is_written) and (level := stdlib_records.level_of(record)):
        line.is_written = _write_for_handler(handler, line, level)
    _report_to_loguru(line, outer)
    return line


def _write_for_handler(handler: logging.Handler, line: Delivery, level: str) -> bool:
    """Write the record if the handler's filters, which may mask it, let it pass."""
    if passed := handler.filter(line.record):
        record = passed if isinstance(passed, logging.LogRecord) else line.record
        stdlib_records.write(record, level, line.origin, handler)
    return bool(passed)


def _record_key(record: logging.LogRecord) -> tuple[object, ...]:
    """Identify a record by when and where it was made, because a relay may copy it."""
    return record.process, record.thread, record.created, record.relativeCreated, record.lineno
