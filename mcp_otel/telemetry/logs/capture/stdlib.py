"""Bring stdlib logging into the pipeline, showing no more than the application's console did.

The hooks sit on the `Logger` and `Handler` classes rather than in a handler on the root logger.
So `basicConfig` still works after us, and clearing or replacing handlers does not remove us.
"""

import logging
import os
import threading
from contextlib import nullcontext
from functools import partial
from typing import Any

from mcp_otel.core.levels import level_of_number
from mcp_otel.core.redact import errors
from mcp_otel.core.request import current
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline, verbosity
from mcp_otel.telemetry.logs.capture import delivery, handlers, stdlib_records
from mcp_otel.telemetry.logs.capture.console_text import Printed
from mcp_otel.telemetry.logs.capture.delivery import Delivery
from mcp_otel.telemetry.logs.capture.handlers import Role
from mcp_otel.telemetry.logs.capture.stdlib_records import Origin, Structured

MAX_RELAYED = 10_000

_thread = threading.local()
_relayed: dict[tuple[object, ...], Origin | None] = {}
"""The origin of each record that is on its way through a relay; None if it was dealt with."""


class _DefaultLevel(int):
    """The root's level while nobody has named one. `setLevel` replaces it, even with the same."""


def install() -> None:
    """Take over the handlers that write to stdout or stderr, and leave all others as they are."""
    verbosity.note_application()
    stock_level = logging.Logger.getEffectiveLevel
    is_applied = patches.apply(
        patch_table.STDLIB_LOGGING,
        getEffectiveLevel=_lowering,
        callHandlers=partial(_taking, stock_level),
        handle=_sparing_consoles,
    )
    # `basicConfig` leaves a handler, and nothing else tells a named WARNING from the default.
    if is_applied and logging.root.level == logging.WARNING and not logging.root.handlers:
        logging.root.setLevel(_DefaultLevel(logging.WARNING))
    logging.root.setLevel(logging.root.level)  # Loggers remember which levels were enabled.


def _operator_asks() -> bool:
    return runtime.is_level_named or runtime.sinks.test_capture is not None


def _is_lowered(logger: logging.Logger) -> bool:
    """Whether the logger takes its level from a root for which our threshold stands in."""
    is_default = type(logging.root.level) is _DefaultLevel
    if not (runtime.settings.enabled and (is_default or _operator_asks())):
        return False
    if logger.name.partition(".")[0] in verbosity.QUOTING_LOGGERS:
        return False
    while logger.parent and not logger.level:
        logger = logger.parent
    return logger is logging.root


def _lowering(stock: Any) -> Any:
    def effective_level(logger: logging.Logger) -> int:
        level: int = stock(logger)
        return min(level, runtime.threshold) if _is_lowered(logger) else level

    return effective_level


def _taking(stock_level: Any, stock: Any) -> Any:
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


def _sparing_consoles(stock: Any) -> Any:
    def handle(handler: logging.Handler, record: logging.LogRecord) -> Any:
        line = delivery.current()
        if line and line.record is record:
            if handler in line.spared:
                return True
            if handler in line.watched:
                return stock(handler, record)
        if not (runtime.settings.enabled and (relayed := _take_relayed(handler, record, line))):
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
    """Whether a sink of loguru's made `record` of the line that `outer` delivers."""
    if not (outer and outer.is_in_loguru):
        return False
    return "extra" in vars(record) and record.lineno == outer.record.lineno


def _begin(record: logging.LogRecord, origin: Origin, outer: Delivery | None) -> Delivery:
    """Start a record's delivery, with the parts that loguru or structlog had before its text."""
    if outer and _is_from_loguru(record, outer):
        origin = outer.origin._replace(is_exported=origin.is_exported)
        if parts := origin.structured:  # The record's message is a whole line in loguru's format.
            event = Printed(str(record.msg), record).message(parts.event["event"])
            parts = Structured(record.msg, parts.event | {"event": event}, parts.error)
            origin = origin._replace(structured=parts)
        return Delivery(record, origin, outer.is_taken, is_in_loguru=True)
    if (parts := stdlib_records.rendered.get()) and parts.message is record.msg:
        stdlib_records.rendered.set(None)
        origin = origin._replace(structured=parts)
    return Delivery(record, origin)


def _report_to_loguru(line: Delivery, outer: Delivery | None) -> None:
    if outer and _is_from_loguru(line.record, outer):
        outer.is_taken |= line.is_taken
        if line.origin.is_exported:
            outer.origin = outer.origin._replace(is_exported=True)


@guarded
def _route(logger: logging.Logger, record: logging.LogRecord, is_only_ours: bool) -> Delivery:
    """Take the record if a plain console would have had it, and sort the logger's handlers."""
    request = current.get()
    if not errors.is_sdk_file(record.pathname):
        pipeline.note_level(level_of_number(record.levelno), request)
    loggers = handlers.lineage(logger)
    attached = [handler for each in loggers for handler in each.handlers]
    reached = attached or filter(None, [logging.lastResort])
    roles = [(handler, handlers.role_of(handler)) for handler in reached]
    is_exported = any(map(handlers.exports, attached))
    origin = Origin(request, is_exported, stdlib_records.failure_in(record))
    line = _begin(record, origin, delivery.current())
    line.spared = [handler for handler, role in roles if role is Role.CONSOLE]
    line.watched = [handler for handler, role in roles if handlers.may_print(handler, role)]
    if not (level := stdlib_records.level_of(record)):
        return line

    is_unconfigured = not attached and loggers[-1] is logging.root
    # Some libraries set their own logger to DEBUG, and count on there being no handler.
    is_wanted = record.levelno >= runtime.threshold or not verbosity.is_library(record)
    shows_all = _operator_asks_for(record) or (is_unconfigured and is_wanted)
    heeding = (each for each in line.spared if shows_all or record.levelno >= each.level)
    line.is_taken = line.is_taken or any(_take_for(each, line, level) for each in heeding)
    if not is_only_ours and any(role is Role.RELAY for _, role in roles):
        if origin.failure and not line.spared:  # It must be held while its request is open.
            _take_unshown(logger, line, is_only_ours)
        _relayed[_key(record)] = None if line.is_taken else line.origin
        while len(_relayed) > MAX_RELAYED:
            _relayed.pop(next(iter(_relayed)), None)
        line.is_relayed = True
    return line


def _operator_asks_for(record: logging.LogRecord) -> bool:
    return _operator_asks() and record.levelno >= runtime.threshold


def _finish(
    logger: logging.Logger, line: Delivery, outer: Delivery | None, is_only_ours: bool
) -> None:
    if not (line.is_taken or line.spared or line.is_relayed):
        _take_unshown(logger, line, is_only_ours)
    _report_to_loguru(line, outer)


@guarded
def _take_unshown(logger: logging.Logger, line: Delivery, is_only_ours: bool) -> None:
    """Take a record that no console showed, if the operator asks or there is no console at all."""
    record, loggers = line.record, handlers.lineage(logger)
    attached = [handler for each in loggers for handler in each.handlers]
    if not (attached and (level := stdlib_records.level_of(record))):
        return
    asks = _operator_asks_for(record)
    if any(handlers.role_of(handler) is Role.OWN_CONSOLE for handler in attached):
        if asks:
            stdlib_records.take(record, level, line.origin, None, to_stderr=is_only_ours)
        return
    # With no console at all, warnings still show, as in a program that set nothing up.
    is_warning = record.levelno >= logging.WARNING and not line.is_in_loguru
    if loggers[-1] is logging.root and (asks or is_warning):
        line.is_taken = _take_for(attached[0], line, level)


@guarded
def _take_relayed(
    handler: logging.Handler, record: logging.LogRecord, outer: Delivery | None
) -> Delivery | None:
    """Stand for a console handler that a relay, or anything else but a logger, has called.

    Return None for a handler that is to run as it is. One that may print is `watched`.
    """
    role = handlers.role_of(handler)
    may_print = handlers.may_print(handler, role)
    if role is not Role.CONSOLE and not may_print:
        return None
    # The relay may have a second console.
    line: Delivery | None = getattr(_thread, "last_relayed", None)
    if not line or _key(line.record) != _key(record):
        origin = _relayed.pop(_key(record), Origin(None))
        line = _begin(record, origin or Origin(None), outer)
        line.is_taken |= origin is None
        _thread.last_relayed = line
    line.record, line.watched = record, [handler] if may_print else []
    if handlers.exports(handler):
        line.origin = line.origin._replace(is_exported=True)
    if not (may_print or line.is_taken) and (level := stdlib_records.level_of(record)):
        line.is_taken = _take_for(handler, line, level)
    _report_to_loguru(line, outer)
    return line


def _take_for(handler: logging.Handler, line: Delivery, level: str) -> bool:
    """Servers mask or drop records with a handler's filter, so those still apply."""
    if verdict := handler.filter(line.record):
        record = verdict if isinstance(verdict, logging.LogRecord) else line.record
        stdlib_records.take(record, level, line.origin, handler)
    return bool(verdict)


def _key(record: logging.LogRecord) -> tuple[object, ...]:
    """A relay may copy the record, so it is known by when and where it was made."""
    return record.process, record.thread, record.created, record.relativeCreated, record.lineno
