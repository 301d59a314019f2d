"""Bring stdlib logging into the pipeline.

The hooks sit on the `Logger` and `Handler` classes rather than in a handler on the root logger.
So `basicConfig` still works after us, and clearing or replacing handlers does not remove us.
"""

import logging
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

from mcp_otel.core.levels import LEVELS, level_of_number
from mcp_otel.core.request import Request, current
from mcp_otel.logs import config, pipeline
from mcp_otel.redact import errors
from mcp_otel.redact.values import clean_name
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.streams import is_on

# At debug these print arguments, results, prompts or headers.
_NEVER_LOWERED = frozenset(
    {"mcp", "fastmcp", "FastMCP", "sse_starlette", "docket", "opentelemetry", "asyncio"}
    | {"openai", "anthropic", "google_genai", "botocore", "httpcore", "httpcore2", "urllib3"}
)
# The SDKs log these at info for requests that went well.
_CHATTER = ("Processing request of type", "Terminating session: None")
_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime", "color_message"}

reported: ContextVar[BaseException | None] = ContextVar("mcp_otel.reported", default=None)
"""The failure that this task's request has its error record for; the SDK's own would repeat it."""
diverted: ContextVar[list[str] | None] = ContextVar("mcp_otel.diverted", default=None)
"""Where set, records go to this list and nowhere else, so that exporting logs makes no logs."""

# A descriptor that was closed at start-up may by now belong to a log file.
_STANDARD_FDS = [fd for fd, stream in ((1, sys.__stdout__), (2, sys.__stderr__)) if stream]
_busy = threading.local()


def install_diversion() -> None:
    """Put `diverted` into effect."""
    call_handlers = logging.Logger.callHandlers

    def divert(logger: logging.Logger, record: logging.LogRecord) -> None:
        if (messages := diverted.get()) is None:
            call_handlers(logger, record)
        elif record.levelno >= logging.WARNING:
            messages.append(str(_message(record)))

    logging.Logger.callHandlers = divert  # type: ignore[method-assign,assignment]


def install() -> None:
    """Take over the handlers that write to stdout or stderr, and leave all others as they are."""
    call_handlers = logging.Logger.callHandlers
    effective_level = logging.Logger.getEffectiveLevel
    handle = logging.Handler.handle

    def lowered_level(logger: logging.Logger) -> int:
        level = effective_level(logger)
        return min(level, config.threshold) if _follows_operator(logger) else level

    def call_handlers_and_us(logger: logging.Logger, record: logging.LogRecord) -> None:
        if config.settings.enabled and diverted.get() is None:
            _take(logger, record)
        # A record that exists only because we lowered the level stays out of the server's files.
        if not lowered_level(logger) <= record.levelno < effective_level(logger):
            call_handlers(logger, record)

    def handle_unless_ours(handler: logging.Handler, record: logging.LogRecord) -> Any:
        return (config.settings.enabled and _is_console(handler)) or handle(handler, record)

    logging.Logger.getEffectiveLevel = lowered_level  # type: ignore[method-assign,assignment]
    logging.Logger.callHandlers = call_handlers_and_us  # type: ignore[method-assign,assignment]
    logging.Handler.handle = handle_unless_ours  # type: ignore[method-assign,assignment]
    level_changed()


def level_changed() -> None:
    """Make loggers forget which levels they found enabled."""
    logging.root.setLevel(logging.root.level)


def _lineage(logger: logging.Logger | None) -> Iterator[logging.Logger]:
    while logger:
        yield logger
        logger = logger.parent if logger.propagate else None


def _follows_operator(logger: logging.Logger) -> bool:
    """Whether the logger would take its level from the root, for which the operator's stands in."""
    if not config.settings.enabled or logger.name.partition(".")[0] in _NEVER_LOWERED:
        return False
    while logger.parent and not logger.level:
        logger = logger.parent
    return logger is logging.root


def _is_console(handler: logging.Handler) -> bool:
    rich_console = getattr(handler, "console", None)
    stream = getattr(handler, "stream", None) or getattr(rich_console, "file", None)
    return stream is not None and (
        stream in (sys.stdout, sys.stderr) or is_on(stream, *_STANDARD_FDS)
    )


@guarded
def _take(logger: logging.Logger, record: logging.LogRecord) -> None:
    request = current.get()
    level = level_of_number(record.levelno)
    from_sdk = errors.is_sdk_file(record.pathname)
    if not from_sdk:
        pipeline.note_level(level, request)
    elif record.levelno < logging.INFO:
        return  # These quote arguments.
    elif str(record.msg).startswith(_CHATTER):
        level = "debug"
    # A `__repr__` or a provider that logs would otherwise call us without end.
    if LEVELS[level] < config.threshold or getattr(_busy, "on", False):
        return

    loggers = list(_lineage(logger))
    handlers = [handler for it in loggers for handler in it.handlers]
    if consoles := list(filter(_is_console, handlers)):
        # Servers mask or drop records with a handler's filter, so those still apply.
        verdict = next(filter(None, (handler.filter(record) for handler in consoles)), None)
        if not verdict:
            return
        record = verdict if isinstance(verdict, logging.LogRecord) else record
    elif handlers and loggers[-1] is not logging.root and not any(map(_is_relay, handlers)):
        return  # The server keeps this logger for a file, say.

    exported = any(type(it).__module__.startswith(("opentelemetry", "logfire")) for it in handlers)
    write = partial(_write, record, level, request, exported)
    failure = from_sdk and (pipeline.error_of(record.exc_info) or sys.exception())
    if not failure:
        write()
        return
    if any(type(link).__name__ == "ValidationError" for link in errors.chain(failure)):
        write = partial(write, with_arguments=False)
    if request and not request.done:
        request.held.append(partial(_write_unless_reported, write, failure))
    else:
        _write_unless_reported(write, failure)


def _is_relay(handler: logging.Handler) -> bool:
    """Whether the handler passes records to another, which may be a console that we silence."""
    return hasattr(handler, "queue") or hasattr(handler, "target")


def _write_unless_reported(write: partial[None], failure: BaseException) -> None:
    ours = set(map(id, errors.chain(reported.get())))
    if ours.isdisjoint(map(id, errors.chain(failure))):
        write()


def _write(
    record: logging.LogRecord,
    level: str,
    request: Request | None,
    exported: bool,
    with_arguments: bool = True,
) -> None:
    _busy.on = True
    try:
        fields = {k: v for k, v in vars(record).items() if k not in _STANDARD and k[:1] != "_"}
        exc_info = record.exc_info
        event: object = record.msg
        if isinstance(event, dict) and "event" in event:  # From structlog's ProcessorFormatter.
            fields |= {k: v for k, v in event.items() if k not in ("level", "logger", "timestamp")}
            event, exc_info = fields.pop("event"), fields.pop("exc_info", exc_info)
        elif with_arguments and (record.args or not isinstance(event, dict | list)):
            event = _message(record)
        if record.stack_info:
            fields["stack"] = record.stack_info
        pipeline.log(
            level,
            event,
            clean_name(record.name),
            fields,
            request,
            pipeline.error_of(exc_info),
            # A provider's complaints about export must not become more to export.
            export=not record.name.startswith("opentelemetry."),
            seen_by_application=exported,
        )
    finally:
        _busy.on = False


def _message(record: logging.LogRecord) -> object:
    try:
        return record.getMessage()
    except Exception:
        return [record.msg, record.args]
