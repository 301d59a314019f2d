"""Hold a request's stdlib lines that are below the log level, for `MCP_OTEL_DEBUG_ON_FAILURE`.

No logger's level is lowered. A line that its logger turns down is read from the frame of the
logging call, so `isEnabledFor` answers as before and no handler gets anything new.
"""

import logging
import sys
from types import FrameType
from typing import Any

from mcp_otel.core.levels import level_of_number
from mcp_otel.core.request import current
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline, verbosity
from mcp_otel.telemetry.logs.capture import handlers, stdlib_records
from mcp_otel.telemetry.logs.capture.handlers import Role
from mcp_otel.telemetry.logs.capture.stdlib_records import Origin

_LOGGING_FILE = logging.getLogger.__code__.co_filename


def install() -> None:
    """Start to see the lines that loggers turn down. A second call does nothing."""
    patches.apply(patch_table.STDLIB_HELD_LINES, isEnabledFor=_hook_is_enabled)


def _hook_is_enabled(stock: Any) -> Any:
    def is_enabled(logger: logging.Logger, level: int) -> Any:
        answer = stock(logger, level)
        if not answer and level < runtime.threshold and pipeline.is_holding(current.get()):
            _hold_turned_down(logger, level, sys._getframe(1))
        return answer

    return is_enabled


@guarded
def _hold_turned_down(logger: logging.Logger, level: int, frame: FrameType) -> None:
    # A logger that the application gave a level of its own, or disabled, stays as quiet as that.
    if logger.disabled or level <= logger.manager.disable or not verbosity.follows_root(logger):
        return
    given: dict[str, Any] = {}
    while frame.f_back and frame.f_code.co_filename == _LOGGING_FILE:
        if not given and {"self", "msg", "args", "kwargs"} <= frame.f_locals.keys():
            given = dict(frame.f_locals)
        frame = frame.f_back
    if not given:  # The application only asked whether the level is enabled.
        return
    message, path = given["msg"], frame.f_code.co_filename
    options: Any = dict(given["kwargs"])
    try:
        source = given["self"]
        while isinstance(source, logging.LoggerAdapter):
            (message, options), source = source.process(message, options), source.logger
        error = pipeline.error_of(options.get("exc_info"))
        exc_info = (type(error), error, error.__traceback__) if error else None
        record = logger.makeRecord(
            *(logger.name, level, path, frame.f_lineno, message, given["args"], exc_info),
            func=frame.f_code.co_name,
            extra=options.get("extra"),
        )
        passed = logger.filter(record)
    except Exception:  # The application's own line is faulty, and would not have been logged.
        return
    if passed:
        record = passed if isinstance(passed, logging.LogRecord) else record
        hold(logger, record, Origin(current.get()))


@guarded
def hold(logger: logging.Logger, record: logging.LogRecord, origin: Origin) -> None:
    """Hold a record as the console would mask it. A library's is not held: it may quote a call."""
    if verbosity.is_library(record) or stdlib_records.is_too_deep():
        return
    attached = [each for owner in handlers.propagation_chain(logger) for each in owner.handlers]
    consoles = (each for each in attached if handlers.role_of(each) is not Role.OTHER)
    console = next(consoles, attached[0] if attached else None)
    if passed := console.filter(record) if console else True:
        record = passed if isinstance(passed, logging.LogRecord) else record
        held = origin._replace(is_held=True)
        stdlib_records.write(record, level_of_number(record.levelno), held, console)
