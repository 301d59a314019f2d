"""Capture the lines that loguru shows on the console, without importing loguru.

The hooks are on loguru's classes, not in a sink of ours. So `logger.remove()` leaves them in place,
and the application's levels, filters and patchers apply first.
"""

import logging
import sys
import traceback
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import Any

from mcp_otel.core.levels import level_of_number
from mcp_otel.core.limits import drop_oldest
from mcp_otel.core.request import current
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline
from mcp_otel.telemetry.logs.capture import delivery, handlers, printing, stdlib_records
from mcp_otel.telemetry.logs.capture.delivery import Delivery
from mcp_otel.telemetry.logs.capture.stdlib_records import Origin, StructuredLine

MAX_ENQUEUED = 1000

_enqueued: dict[tuple[object, ...], Delivery] = {}
"""The lines in the queue of a sink with `enqueue=True`, which loguru's own thread will write."""


def install() -> None:
    """Patch loguru. Call this once the application has imported it."""
    patches.apply(patch_table.LOGURU_LINES, _log=_hook_log, emit=_hook_emit, write=_hook_write)


class _LoguruCall:
    """One log call in loguru, which may reach several sinks."""

    def __init__(self, template: object, intercepted: Delivery | None) -> None:
        self._template = template if isinstance(template, str) else ""
        self.intercepted = intercepted
        self._console_text: str | None = None
        self._line: Delivery | None = None
        self._is_same_line = False
        self.record: dict[str, Any] = {}

    @guarded
    def line(self) -> Delivery:
        """Return the call's delivery, with the record as the filters so far have left it."""
        record, origin = self._describe()
        if not self._line:
            is_written = bool(
                self._is_same_line and self.intercepted and self.intercepted.is_written
            )
            self._line = Delivery(record, origin, is_written, is_in_loguru=True)
        is_exported = origin.is_exported or self._line.origin.is_exported
        self._line.record, self._line.origin = record, origin._replace(is_exported=is_exported)
        return self._line

    def write(self, text: str) -> None:
        """Receive the formatted text, in place of a plain console's sink."""
        if (line := self.line()) and not line.is_written:
            self._console_text, line.is_written = text, True

    def finish(self) -> None:
        """Write the record, now that it is known whether a sink gave it to OpenTelemetry."""
        if self._line and self._console_text is not None:
            self._line.write_as_printed(self._console_text, has_other_fields=True)
        if self._line and self.intercepted and self._is_same_line:
            self.intercepted.is_written |= self._line.is_written

    def _describe(self) -> tuple[logging.LogRecord, Origin]:
        theirs, outer = self.record, self.intercepted
        number, message = theirs["level"].no, theirs["message"]
        # loguru copies a message's arguments to `extra`. One that was masked there is left out.
        fields = {
            f"field.{name}" if name in pipeline.RESERVED else name: value
            for name, value in theirs["extra"].items()
            if f"{{{name}" not in self._template or str(value) in message
        }
        if outer:
            # The stdlib record has the logger's name and the fields, and tells if it is the SDK's.
            record, origin = copy(outer.record), outer.origin
            stdlib_message = str(stdlib_records.event_of(record))
            self._is_same_line = stdlib_message in self._template or not outer.is_written
            if message == stdlib_message:
                vars(record).update(fields | vars(record))
                return record, origin
            record.msg, record.args, record.levelno = message, None, number
        else:
            name, path = theirs["name"] or "loguru", theirs["file"].path
            record = logging.LogRecord(name, number, path, theirs["line"], message, None, None)
            origin = Origin(current.get())
        error = theirs["exception"].value if theirs["exception"] else None
        parts = StructuredLine(message, fields | {"event": message}, error)
        return record, origin._replace(structured=parts)


_call: ContextVar[_LoguruCall | None] = ContextVar("mcp_otel.loguru_call", default=None)


def _hook_log(stock: Any) -> Any:
    def log(logger: Any, level: Any, from_decorator: bool, options: Any, *rest: Any) -> None:
        outer = delivery.current()
        intercepted = outer if outer and outer.watched else None
        exception, depth, *others = options
        if intercepted:
            intercepted.is_in_loguru = True
            depth = _depth_past_our_frames(depth)
        call = _LoguruCall(rest[0], intercepted)
        token = _call.set(call)
        try:
            # loguru counts frames to find its caller, and this function is one more.
            stock(logger, level, from_decorator, (exception, depth + 1, *others), *rest)
        finally:
            _call.reset(token)
            call.finish()

    return log


def _depth_past_our_frames(depth: int) -> int:
    """Adjust the `depth` from a handler that intercepts stdlib logging, to skip our frames.

    Such a handler either has a fixed depth, or walks up to the first frame outside `logging`.
    """
    # The three frames skipped are this one, our `log` hook, and the loguru method that was called.
    frames = traceback.walk_stack(sys._getframe(3))
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    theirs = [at for at, module in enumerate(modules) if not module.startswith("mcp_otel.")]
    if depth >= len(theirs):
        return depth
    # The handler's walk stopped at one of our frames.
    if theirs[depth] == depth + 1 and theirs[depth - 1] == depth - 1:
        return next((at for at in theirs[depth:] if modules[at] != "logging"), depth)
    return theirs[depth]


def _hook_emit(stock: Any) -> Any:
    def emit(handler: Any, record: dict[str, Any], *rest: Any) -> None:
        call = _call.get()
        if call and runtime.settings.enabled and record["level"].no >= handler.levelno:
            handler = _handler_to_run(handler, record, call) or handler
        stock(handler, record, *rest)

    return emit


@guarded
def _handler_to_run(handler: Any, record: dict[str, Any], call: _LoguruCall) -> Any:
    """Return the handler to run. For a plain console, it is a copy that writes to the call."""
    if not patches.check(patch_table.LOGURU_HANDLER, handler):
        return handler
    call.record = record
    if not call.intercepted:
        pipeline.note_level(level_of_number(record["level"].no), current.get())
    if _is_plain_console(handler._sink):
        return handlers.copy_with(handler, _enqueue=False, _sink=call)
    if handler._enqueue and type(handler._sink).__name__ != "FileSink" and (line := call.line()):
        _enqueued[_record_key(record)] = line
        drop_oldest(_enqueued, MAX_ENQUEUED)
    return handler


def _is_plain_console(sink: Any) -> bool:
    match type(sink).__name__:
        case "StreamSink" if patches.check(patch_table.LOGURU_STREAM, sink):
            stream = sink._stream
        case "CallableSink" if patches.check(patch_table.LOGURU_FUNCTION, sink):
            # As in `sys.stderr.write`.
            is_write = getattr(sink._function, "__name__", "") == "write"
            stream = getattr(sink._function, "__self__", None) if is_write else None
        case "FileSink" if patches.check(patch_table.LOGURU_FILE, sink):
            stream = sink._file if handlers.is_device(sink._file) else None
        case _:
            return False
    return handlers.is_plain_stream(stream) and printing.reaches_host(stream)


def _hook_write(stock: Any) -> Any:
    def write(sink: Any, message: Any) -> None:
        record, call = message.record, _call.get()
        line = call.line() if call and call.record is record else _enqueued.get(_record_key(record))
        if not line:
            stock(sink, message)
        elif type(sink).__name__ == "AsyncSink":
            if patches.check(patch_table.LOGURU_COROUTINE, sink):
                watched = partial(_await_sink, line, sink._function)
                sink = handlers.copy_with(sink, _function=watched)
            stock(sink, message)
        else:
            with delivery.entered(line), line.watching(given=message):
                stock(sink, message)

    return write


async def _await_sink(line: Delivery, sink: Any, message: str) -> None:
    with line.watching(given=message):
        await sink(message)


def _record_key(record: dict[str, Any]) -> tuple[object, ...]:
    """Identify a record by when and where it was made, because loguru's queue copies it."""
    return record["process"].id, record["thread"].id, record["time"], record["line"]
