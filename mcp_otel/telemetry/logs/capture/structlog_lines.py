"""Capture the application's structlog lines, as its own processors leave them."""

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from types import FunctionType
from typing import Any

from mcp_otel.core.levels import LEVELS, parse_level
from mcp_otel.core.request import current
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline
from mcp_otel.telemetry.logs.capture import handlers, printing, stdlib_records
from mcp_otel.telemetry.logs.capture.delivery import Delivery
from mcp_otel.telemetry.logs.capture.stdlib_records import Origin, StructuredLine

_ERROR_METHODS = ("exception", "err", "failure")


def install() -> None:
    """Hook the base class of bound loggers, so that any configuration and any cache is covered."""
    structlog = sys.modules["structlog"]
    sample = structlog.BoundLoggerBase(structlog.PrintLogger(io.StringIO()), (), {})
    if patches.check(patch_table.STRUCTLOG_LOGGER, sample):
        patches.apply(
            patch_table.STRUCTLOG_LINES,
            _process_event=_hook_process_event,
            _proxy_to_logger=_hook_proxy,
        )


class _ProcessorChain:
    """Runs the application's processors, and keeps the last event that was still a dict."""

    def __init__(self, processors: Any) -> None:
        self.processors = list(processors)
        self.event: dict[str, Any] = {}
        self.error: BaseException | None = None
        self.renderer: Any = None

    def __iter__(self) -> Iterator[Callable[..., Any]]:
        for processor in self.processors:
            self._next = processor
            yield self._note
            yield processor

    def _note(self, _logger: object, _method: str, event: Any) -> Any:
        if isinstance(event, dict):
            self.event, self.renderer = dict(event), self._next
            self.error = self.error or pipeline.error_of(event.get("exc_info"))
        return event

    @property
    def shows_all(self) -> bool:
        """Whether the last processor is one of structlog's own renderers, which hide nothing."""
        is_stock = getattr(self.renderer, "__module__", "").startswith("structlog.")
        return is_stock and self.renderer is self.processors[-1]


_custom_chain: ContextVar[_ProcessorChain | None] = ContextVar(
    "mcp_otel.custom_chain", default=None
)
"""The processors that have just run for a logger class of the application's own."""


def _hook_process_event(stock: Any) -> Any:
    """Record the line of one of structlog's own loggers, and note the parts of any other line."""

    def process_event(bound: Any, method: str, event: Any, fields: Any) -> Any:
        if not runtime.settings.enabled:
            return stock(bound, method, event, fields)
        logger, chain = bound._logger, _ProcessorChain(bound._processors)
        args, keywords = stock(handlers.copy_with(bound, _processors=chain), method, event, fields)
        if _is_custom(logger):
            _custom_chain.set(chain)
        if len(args) != 1 or not chain.event:
            return args, keywords
        if not type(logger).__module__.startswith("structlog.") or not hasattr(logger, "_file"):
            if chain.shows_all:  # A stdlib logger's handlers decide whether the line shows.
                stdlib_records.rendered.set(StructuredLine(args[0], chain.event, chain.error))
        elif _write_for_logger(logger, method, args[0], chain):
            raise sys.modules["structlog"].DropEvent
        return args, keywords

    return _as_structlog_frame(process_event)


def _hook_proxy(stock: Any) -> Any:
    """Run a logger class of the application's own, and record the line if that class prints it."""

    def proxy(self: Any, method_name: str, event: Any = None, **fields: Any) -> Any:
        if not (runtime.settings.enabled and _is_custom(self._logger)):
            return stock(self, method_name, event, **fields)
        with suppress(sys.modules["structlog"].DropEvent):
            args, keywords = self._process_event(method_name, event, fields)
            chain = _custom_chain.get()
            _custom_chain.set(None)
            line = _delivery(method_name, chain) if chain and chain.event else None
            with line.watching() if line else nullcontext():
                return getattr(self._logger, method_name)(*args, **keywords)
        return None

    return _as_structlog_frame(proxy)


def _is_custom(logger: object) -> bool:
    is_stdlib = isinstance(logger, logging.Logger | logging.LoggerAdapter)
    return not (is_stdlib or type(logger).__module__.startswith("structlog."))


def _as_structlog_frame(hook: Any) -> Any:
    """Hide a hook from structlog, which takes the first frame outside itself for the call site."""
    scope = globals() | {"__name__": f"structlog.{__name__}"}
    return FunctionType(hook.__code__, scope, None, hook.__defaults__, hook.__closure__)


def _write_for_logger(logger: Any, method: str, line: str | bytes, chain: _ProcessorChain) -> bool:
    """Write in place of one of structlog's loggers. Return False if its file is no console."""
    stream = logger._file
    structlog = sys.modules["structlog"]
    if isinstance(logger, structlog.PrintLogger) and stream is structlog._output.stdout:
        stream = sys.stdout  # A default `PrintLogger` follows the current `sys.stdout`.
    is_plain = handlers.is_plain_stream(stream)
    if is_plain and not printing.reaches_host(stream):
        return False
    if not (delivery := _delivery(method, chain)):
        return False
    if not is_plain:
        with delivery.watching():
            getattr(logger, method)(line)
    elif not chain.shows_all:
        delivery.write_printed(line if isinstance(line, str) else line.decode(errors="replace"))
    elif level := stdlib_records.level_of(delivery.record):
        stdlib_records.write(delivery.record, level, delivery.origin, None)
    return True


@guarded
def _delivery(method: str, chain: _ProcessorChain) -> Delivery:
    level = "error" if method in _ERROR_METHODS else parse_level(method) or "info"
    call, event = current.get(), chain.event
    pipeline.note_level(level, call)
    name = str(event.get("logger", "structlog"))
    record = logging.LogRecord(name, LEVELS[level], "", 0, event.get("event"), None, None)
    return Delivery(record, Origin(call, structured=StructuredLine(record.msg, event, chain.error)))
