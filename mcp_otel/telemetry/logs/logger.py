"""The structlog logger that `get_logger` returns."""

import sys
import traceback
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

import structlog
from structlog.typing import EventDict

from mcp_otel.core.levels import ERROR, LEVELS, level_of_number, parse_level
from mcp_otel.core.request import current
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import bridged, pipeline, verbosity


class _RecordWriter:
    """The object that a `Logger` wraps. It knows the name, and whether records reach the client."""

    __slots__ = ("name", "to_client")

    def __init__(self, name: str, to_client: bool) -> None:
        self.name, self.to_client = name, to_client

    @guarded
    def write(self, level: str, event: object, args: tuple[Any, ...], fields: EventDict) -> None:
        """Resolve structlog's special arguments and hand the record to the pipeline."""
        error = pipeline.error_of(fields.pop("exc_info", None))
        if fields.pop("stack_info", False) and not self.to_client:
            fields["stack"] = "".join(traceback.format_stack(limit=20)[:-3])
        call = current.get()
        bridged.log(
            level,
            _interpolate(event, args) if args else event,
            self.name,
            _with_extra(fields) or None,
            call,
            to_client=self.to_client,
            wrapped=bool(call and call.server.wraps_messages),
            error=error,
        )


def _with_extra(fields: EventDict) -> Mapping[str, object]:
    """Merge `extra` into the fields, as stdlib logging does. Its keys need not be strings."""
    match fields.pop("extra", None):
        case None:
            return fields
        case Mapping() as extra:
            return {**extra, **fields} if fields else extra
        case other:
            return {**fields, "extra": other}


def _interpolate(event: Any, args: tuple[Any, ...]) -> object:
    try:
        return event % (args[0] if len(args) == 1 and isinstance(args[0], Mapping) else args)
    except Exception:
        return [event, *args]


def _log_method(level: str) -> Callable[..., None]:
    number = LEVELS[level]

    def log(self: "Logger", event: object = None, /, *args: Any, **fields: Any) -> None:
        writer = self._logger
        if number < runtime.threshold and number < ERROR and not verbosity.wants_debug():
            call = current.get()
            listener = call and writer.to_client and call.listener
            is_wanted = listener and number >= listener.level
            if not (is_wanted or (call and call.held_lines)):
                if listener:
                    listener.withhold()
                return
        if event is None:
            event = fields.pop("event", None)
        writer.write(level, event, args, self._context | fields if self._context else fields)

    log.__name__, log.__doc__ = level, f"Log `event % args` and the fields at `{level}`."
    return log


def _async_log_method(name: str) -> Callable[..., Coroutine[Any, Any, None]]:
    """Make an async log method. Unlike structlog's it needs no thread, as it only queues."""

    async def log(self: "Logger", /, *args: Any, **fields: Any) -> None:
        getattr(self, name)(*args, **fields)

    log.__name__, log.__doc__ = f"a{name}", f"As `{name}`, for code that awaits its log calls."
    return log


class Logger(structlog.BoundLoggerBase):
    """A bound logger with the eight MCP levels, and `ainfo` and its siblings. It never raises."""

    _context: dict[str, Any]

    debug = _log_method("debug")
    info = _log_method("info")
    notice = _log_method("notice")
    warning = warn = _log_method("warning")
    error = _log_method("error")
    critical = fatal = _log_method("critical")
    alert = _log_method("alert")
    emergency = _log_method("emergency")

    adebug = _async_log_method("debug")
    ainfo = _async_log_method("info")
    anotice = _async_log_method("notice")
    awarning = awarn = _async_log_method("warning")
    aerror = _async_log_method("error")
    acritical = afatal = _async_log_method("critical")
    aalert = _async_log_method("alert")
    aemergency = _async_log_method("emergency")
    aexception = _async_log_method("exception")
    alog = _async_log_method("log")

    def exception(self, event: object = None, /, *args: Any, **fields: Any) -> None:
        """Log at `error`, with the exception being handled. The client never gets the exception."""
        self.error(event, *args, **{"exc_info": sys.exception(), **fields})

    def log(self, level: str | int, event: object = None, /, *args: Any, **fields: Any) -> None:
        """Log at a level given by its MCP name or its stdlib number."""
        name = level_of_number(level) if isinstance(level, int) else parse_level(level)
        getattr(self, name or "info")(event, *args, **fields)


def make_logger(name: str, to_client: bool) -> Logger:
    """Return a logger. Bad settings are reported here too, as `instrument` may never run."""
    runtime.report_problems()
    return Logger(_RecordWriter(name, to_client), (), {})
