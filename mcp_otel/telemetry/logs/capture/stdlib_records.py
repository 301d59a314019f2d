"""Convert a stdlib record to one of ours, less what the SDKs would repeat or quote."""

import logging
import sys
import threading
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from mcp_otel.core.levels import LEVELS, level_of_number
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import CallView
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.log_suppression import message_of
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline, verbosity
from mcp_otel.telemetry.logs.capture import console_text

# The SDKs log these at info for requests that went well.
_ROUTINE_SDK_LINES = ("Processing request of type", "Terminating session: None")
_LOG_HANDLERS = ("default_log_handler", "default_proxy_log_handler")
_STANDARD_ATTRIBUTES = frozenset(vars(logging.makeLogRecord({}))) | {
    "message",
    "asctime",
    "color_message",
}
MAX_NESTING = 3  # The limit stops a `__repr__` or a provider that logs from recursing for ever.
_STRUCTLOG_KEYS = ("level", "logger", "timestamp", "exc_info", "stack_info")

reported: ContextVar[BaseException | None] = ContextVar("mcp_otel.reported", default=None)
"""The failure that this task's request has recorded, which the SDK's own line would repeat."""
_nesting = threading.local()


class StructuredLine(NamedTuple):
    """The message, fields and exception of a structlog or loguru line, before it became text."""

    message: object
    event: dict[str, Any]
    """The fields, with the message under `event`."""
    error: BaseException | None


rendered: ContextVar[StructuredLine | None] = ContextVar("mcp_otel.rendered", default=None)
"""The line that structlog is about to give to a stdlib logger."""


class Origin(NamedTuple):
    """Where a record was made. A relay may bring it to the console from elsewhere."""

    call: CallView | None
    is_exported: bool = False
    """Whether a handler of the application gives it to OpenTelemetry already."""
    failure: BaseException | None = None
    """The exception that the record is about, if the SDK made the record."""
    structured: StructuredLine | None = None
    is_held: bool = False
    """Whether the record is to be written only if its request does not succeed."""


def failure_in(record: logging.LogRecord) -> BaseException | None:
    """Return the exception that one of the SDK's own records is about."""
    if not errors.is_sdk_file(record.pathname):
        return None
    return pipeline.error_of(record.exc_info) or sys.exception()


def is_log_handler(function: str, path: str) -> bool:
    """Whether this function is the default by which fastmcp's client logs a server's message."""
    return function in _LOG_HANDLERS and errors.is_sdk_file(path)


def level_of(record: logging.LogRecord) -> str | None:
    """Return the level that a record has for us, or None if it is below the threshold."""
    level = level_of_number(record.levelno)
    if errors.is_sdk_file(record.pathname) and str(record.msg).startswith(_ROUTINE_SDK_LINES):
        if runtime.threshold > logging.DEBUG and not verbosity.wants_debug():
            return None
        level = "debug"
    return None if LEVELS[level] < verbosity.floor() or is_too_deep() else level


def is_too_deep() -> bool:
    """Whether this thread is writing as many records, one inside another, as it may."""
    return getattr(_nesting, "depth", 0) >= MAX_NESTING


def event_of(record: logging.LogRecord) -> object:
    """Return a record's message as a console would have it."""
    return record.msg.get("event") if isinstance(record.msg, dict) else message_of(record)


def write(
    record: logging.LogRecord,
    level: str,
    origin: Origin,
    console: logging.Handler | console_text.PrintedRecord | None,
    *,
    to_stderr: bool = True,
) -> None:
    """Write a record, with no more in it than `console` shows."""
    emit = partial(_write, record, level, origin, console, to_stderr)
    call, failure = origin.call, origin.failure
    if not failure:
        emit()
        return
    if any(type(link).__name__ == "ValidationError" for link in errors.chain(failure)):
        emit = partial(emit, with_arguments=False)
    if call and not call.done:
        call.held.append(partial(_write_unless_reported, emit, failure))
    else:
        _write_unless_reported(emit, failure)


def _write_unless_reported(emit: partial[None], failure: BaseException) -> None:
    ours = set(map(id, errors.chain(reported.get())))
    if ours.isdisjoint(map(id, errors.chain(failure))):
        emit()


@guarded
def _write(
    record: logging.LogRecord,
    level: str,
    origin: Origin,
    console: logging.Handler | console_text.PrintedRecord | None,
    to_stderr: bool,
    with_arguments: bool = True,
) -> None:
    _nesting.depth = getattr(_nesting, "depth", 0) + 1
    try:
        extra = vars(record).items()
        fields = {
            key: value for key, value in extra if key not in _STANDARD_ATTRIBUTES and key[:1] != "_"
        }
        error, printed = pipeline.error_of(record.exc_info), {}
        event: object = record.msg
        if structured := _structured(record, origin):
            printed, error = _fields_of(structured), structured.error
            event = printed.pop("event", None)
            fields.pop("extra", None)  # loguru keeps a second copy of the fields here.
        elif with_arguments and (record.args or not isinstance(event, dict | list)):
            event = message_of(record)
        fields |= printed
        # A processor has rendered it, and may have masked it.
        if structured and "exception" in printed:
            error = None
            fields |= _rendered_exception(fields.pop("exception"), structured.error, record)
        if record.stack_info:
            fields["stack"] = record.stack_info
        if isinstance(console, console_text.PrintedRecord):
            event = console.message(event) if with_arguments else event
            fields = console.fields(fields) | (console.exception(error) if error else {})
            error = None
        elif console and with_arguments and console_text.may_hide(console):
            shown = console_text.FormattedRecord(console, record)
            is_text = isinstance(event, str) and not structured
            event = shown.message(event) if is_text else shown.field("", event, is_printed=True)
            fields = shown.fields(fields, printed) | (shown.exception(error) if error else {})
            error = None
        # A provider's complaints about export must not become more to export.
        is_local_only = record.name.startswith("opentelemetry.") or (
            verbosity.may_quote_arguments(record) and not runtime.settings.captures_content
        )
        pipeline.log(
            level,
            event,
            clean_name(record.name),
            fields,
            origin.call,
            error,
            to_stderr=to_stderr,
            flush=True,  # The handler that this replaces would have flushed.
            export=not is_local_only,
            with_variables=not structured,  # structlog's processors may have dropped some.
            seen_by_application=origin.is_exported,
            is_held=origin.is_held,
            is_copy=is_log_handler(record.funcName, record.pathname),
        )
    finally:
        _nesting.depth -= 1


def _structured(record: logging.LogRecord, origin: Origin) -> StructuredLine | None:
    """Return the record's parts, unless a filter has since changed its message."""
    known, message = origin.structured, record.msg
    # This is the form that structlog's ProcessorFormatter takes.
    if isinstance(message, dict) and "event" in message:
        error = pipeline.error_of(message.get("exc_info", record.exc_info))
        return StructuredLine(message, message, (known and known.error) or error)
    # A queue handler formats the message again, which may add text around it.
    return known if known and str(known.message) in str(message) else None


def _fields_of(structured: StructuredLine) -> dict[str, Any]:
    fields = {key: value for key, value in structured.event.items() if key not in _STRUCTLOG_KEYS}
    for renamed in ("message", "msg"):  # structlog's `EventRenamer` moves the event to these.
        if "event" not in fields and renamed in fields:
            fields["event"] = fields.pop(renamed)
    return fields


def _rendered_exception(
    text: object, error: BaseException | None, record: logging.LogRecord
) -> dict[str, object]:
    """Convert structlog's `exception` field. Its list form is dropped, as it may hold locals."""
    if not error:
        return {"exception": text}
    described = console_text.PrintedRecord(str(text), record).exception(error)
    return {**described, **({"exception.stacktrace": text} if isinstance(text, str) else {})}
