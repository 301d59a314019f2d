"""Turn a stdlib record into one of ours, leaving out what the SDKs would repeat or quote."""

import logging
import sys
import threading
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

from mcp_otel.core.levels import LEVELS, level_of_number
from mcp_otel.core.request import Request
from mcp_otel.logs import formatting, pipeline
from mcp_otel.redact import errors
from mcp_otel.redact.values import clean_name
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.diversion import message_of
from mcp_otel.runtime.owner import runtime

# The SDKs log these at info for requests that went well.
_CHATTER = ("Processing request of type", "Terminating session: None")
_LOG_HANDLERS = ("default_log_handler", "default_proxy_log_handler")
_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime", "color_message"}
_DEEPEST = 3  # A `__repr__` or a provider that logs could otherwise call us without end.
_STRUCTLOG_OWN = ("level", "logger", "timestamp")

reported: ContextVar[BaseException | None] = ContextVar("mcp_otel.reported", default=None)
"""The failure that this task's request has its own record for; the SDK's would repeat it."""
_nesting = threading.local()


class Origin(NamedTuple):
    """Where a record was made. A relay may bring it to the console from elsewhere."""

    request: Request | None
    is_exported: bool = False
    """Whether a handler of the application gives it to OpenTelemetry already."""
    failure: BaseException | None = None
    """What the SDK is reporting, if the record is the SDK's."""


def failure_in(record: logging.LogRecord) -> BaseException | None:
    """Return the exception that one of the SDK's own records is about."""
    if not errors.is_sdk_file(record.pathname):
        return None
    return pipeline.error_of(record.exc_info) or sys.exception()


def is_log_handler(function: str, path: str) -> bool:
    """Whether this is how fastmcp's client passes on a server's log message by default."""
    return function in _LOG_HANDLERS and errors.is_sdk_file(path)


def level_of(record: logging.LogRecord) -> str | None:
    """Return the level that a record has for us, or None if it is below the threshold."""
    level = level_of_number(record.levelno)
    if errors.is_sdk_file(record.pathname):
        if record.levelno < logging.INFO:
            return None  # These quote arguments.
        if str(record.msg).startswith(_CHATTER):
            level = "debug"
    is_too_deep = getattr(_nesting, "depth", 0) >= _DEEPEST
    return None if LEVELS[level] < runtime.threshold or is_too_deep else level


def take(
    record: logging.LogRecord,
    level: str,
    origin: Origin,
    handler: logging.Handler | None,
    *,
    to_stderr: bool = True,
) -> None:
    """Write a record, with no more in it than `handler` would have shown."""
    write = partial(_write, record, level, origin, handler, to_stderr)
    request, failure = origin.request, origin.failure
    if not failure:
        write()
        return
    if any(type(link).__name__ == "ValidationError" for link in errors.chain(failure)):
        write = partial(write, with_arguments=False)
    if request and not request.done:
        request.held.append(partial(_write_unless_reported, write, failure))
    else:
        _write_unless_reported(write, failure)


def _write_unless_reported(write: partial[None], failure: BaseException) -> None:
    ours = set(map(id, errors.chain(reported.get())))
    if ours.isdisjoint(map(id, errors.chain(failure))):
        write()


@guarded
def _write(
    record: logging.LogRecord,
    level: str,
    origin: Origin,
    handler: logging.Handler | None,
    to_stderr: bool,
    with_arguments: bool = True,
) -> None:
    _nesting.depth = getattr(_nesting, "depth", 0) + 1
    try:
        extra = vars(record).items()
        fields = {key: value for key, value in extra if key not in _STANDARD and key[:1] != "_"}
        exc_info, printed = record.exc_info, {}
        event: object = record.msg
        if isinstance(event, dict) and "event" in event:  # From structlog's ProcessorFormatter.
            printed = {key: value for key, value in event.items() if key not in _STRUCTLOG_OWN}
            event, exc_info = printed.pop("event"), printed.pop("exc_info", exc_info)
        elif with_arguments and (record.args or not isinstance(event, dict | list)):
            event = message_of(record)
        fields |= printed
        error = pipeline.error_of(exc_info)
        if record.stack_info:
            fields["stack"] = record.stack_info
        if handler and with_arguments and formatting.may_hide(handler):
            shown = formatting.Shown(handler, record)
            is_text = isinstance(event, str) and not isinstance(record.msg, dict)
            event = shown.message(event) if is_text else shown.field("", event, is_printed=True)
            for name, value in fields.items():
                fields[name] = shown.field(name, value, is_printed=name in printed)
            fields, error = fields | (shown.exception(error) if error else {}), None
        pipeline.log(
            level,
            event,
            clean_name(record.name),
            fields,
            origin.request,
            error,
            to_stderr=to_stderr,
            flush=True,  # As the handler would have.
            # A provider's complaints about export must not become more to export.
            export=not record.name.startswith("opentelemetry."),
            seen_by_application=origin.is_exported,
            is_copy=is_log_handler(record.funcName, record.pathname),
        )
    finally:
        _nesting.depth -= 1
