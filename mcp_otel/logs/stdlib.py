"""Bring stdlib logging into the pipeline, showing no more than the application's console did.

The hooks sit on the `Logger` and `Handler` classes rather than in a handler on the root logger.
So `basicConfig` still works after us, and clearing or replacing handlers does not remove us.
"""

import logging
import os
import threading
from functools import partial
from typing import Any

from mcp_otel.core.levels import level_of_number
from mcp_otel.core.request import current
from mcp_otel.logs import handlers, pipeline, stdlib_records
from mcp_otel.logs.handlers import Role
from mcp_otel.logs.stdlib_records import Origin
from mcp_otel.redact import errors
from mcp_otel.runtime import patch_table
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.owner import runtime
from mcp_otel.runtime.patches import patches

# Below their usual level these print arguments, results, prompts, URLs or headers.
_NEVER_LOWERED = frozenset(
    {"mcp", "fastmcp", "FastMCP", "sse_starlette", "docket", "opentelemetry", "asyncio"}
    | {"openai", "anthropic", "google_genai", "google", "googleapiclient", "azure", "botocore"}
    | {"httpx", "httpx2", "httpcore", "httpcore2", "urllib3", "requests", "aiohttp", "niquests"}
    | {"hpack", "h2", "websockets", "requests_oauthlib", "oauthlib", "aiobotocore", "httplib2"}
)
_MOST_RELAYED = 10_000

_thread = threading.local()
_relayed: dict[tuple[object, ...], Origin | None] = {}
"""The origin of each record that is on its way through a relay; None if it was dealt with."""


class _DefaultLevel(int):
    """The root's level while nobody has named one. `setLevel` replaces it, even with the same."""


def install() -> None:
    """Take over the handlers that write to stdout or stderr, and leave all others as they are."""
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
    return runtime.is_level_named or runtime.sinks.observer is not None


def _is_lowered(logger: logging.Logger) -> bool:
    """Whether the logger takes its level from a root for which our threshold stands in."""
    is_default = type(logging.root.level) is _DefaultLevel
    if not (runtime.settings.enabled and (is_default or _operator_asks())):
        return False
    if logger.name.partition(".")[0] in _NEVER_LOWERED:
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
        outer = getattr(_thread, "spared", None)
        spared = _route(logger, record, is_only_ours) if runtime.settings.enabled else None
        _thread.spared = record, spared or ()
        try:
            if not is_only_ours:
                stock(logger, record)
        finally:
            _thread.spared = outer

    return call_handlers


def _sparing_consoles(stock: Any) -> Any:
    def handle(handler: logging.Handler, record: logging.LogRecord) -> Any:
        routed, spared = getattr(_thread, "spared", None) or (None, ())
        if routed is record and handler in spared:
            return True
        if runtime.settings.enabled and _take_relayed(handler, record):
            return True
        return stock(handler, record)

    return handle


@guarded
def _route(
    logger: logging.Logger, record: logging.LogRecord, is_only_ours: bool
) -> list[logging.Handler]:
    """Take the record if the console would have had it. Return the handlers that we stand for."""
    request = current.get()
    if not errors.is_sdk_file(record.pathname):
        pipeline.note_level(level_of_number(record.levelno), request)
    loggers = handlers.lineage(logger)
    attached = [handler for each in loggers for handler in each.handlers]
    by_role: dict[Role, list[logging.Handler]] = {}
    for handler in attached or filter(None, [logging.lastResort]):
        by_role.setdefault(handlers.role_of(handler), []).append(handler)
    consoles = by_role.get(Role.CONSOLE, [])
    if not (level := stdlib_records.level_of(record)):
        return consoles

    is_exported = any(map(handlers.exports, attached))
    origin = Origin(request, is_exported, stdlib_records.failure_in(record))
    asks, is_taken = _operator_asks(), True
    if consoles:
        shows_all = asks or (not attached and loggers[-1] is logging.root)
        heeding = (each for each in consoles if shows_all or record.levelno >= each.level)
        is_taken = any(_take_for(each, record, level, origin) for each in heeding)
    elif Role.RELAY in by_role and not (is_only_ours or origin.failure):
        is_taken = False
    elif Role.OWN_CONSOLE in by_role:
        if asks:
            stdlib_records.take(record, level, origin, None, to_stderr=is_only_ours)
    elif loggers[-1] is logging.root and (asks or record.levelno >= logging.WARNING):
        # With no console at all, warnings still show, as in a program that set nothing up.
        _take_for(attached[0], record, level, origin)
    if Role.RELAY in by_role and not is_only_ours:
        _relayed[_key(record)] = None if is_taken else origin
        while len(_relayed) > _MOST_RELAYED:
            _relayed.pop(next(iter(_relayed)), None)
    return consoles


@guarded
def _take_relayed(handler: logging.Handler, record: logging.LogRecord) -> bool:
    """Stand for a console handler that a relay, or anything else but a logger, has called."""
    if handlers.role_of(handler) is not Role.CONSOLE:
        return False
    if getattr(_thread, "last_relayed", None) != (key := _key(record)):
        origin, level = _relayed.pop(key, Origin(None)), stdlib_records.level_of(record)
        if not (origin and level) or _take_for(handler, record, level, origin):
            _thread.last_relayed = key  # The relay may have a second console.
    return True


def _take_for(
    handler: logging.Handler, record: logging.LogRecord, level: str, origin: Origin
) -> bool:
    """Servers mask or drop records with a handler's filter, so those still apply."""
    if verdict := handler.filter(record):
        record = verdict if isinstance(verdict, logging.LogRecord) else record
        stdlib_records.take(record, level, origin, handler)
    return bool(verdict)


def _key(record: logging.LogRecord) -> tuple[object, ...]:
    """A relay may copy the record, so it is known by when and where it was made."""
    return record.process, record.thread, record.created, record.relativeCreated, record.lineno
