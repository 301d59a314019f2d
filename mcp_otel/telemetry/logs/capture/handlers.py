"""Tell what each of the application's log handlers does with a record."""

import logging
import sys
from enum import Enum, auto
from typing import Any

from mcp_otel.process.streams.stdout_guard import fd_of, streams
from mcp_otel.telemetry.logs.capture import printing

_PLAIN_HANDLERS = ("logging", "logging.handlers", "rich.logging")
_PLAIN_WRITERS = (None, "codecs", "colorama.ansitowin32", printing.__name__, streams.__module__)
"""The modules whose `write` changes no text. A file's `write` has the module None."""


class Role(Enum):
    """Where a handler's records end up."""

    CONSOLE = auto()
    """The handler writes to the host's stdout or stderr. The pipeline writes in its place."""
    OWN_CONSOLE = auto()
    """The handler writes there through the application's code or a capture, so it has to run."""
    RELAY = auto()
    """The handler passes records to other handlers, later or in another thread."""
    OTHER = auto()


def role_of(handler: logging.Handler) -> Role:
    """Return a handler's present role. It can change, as some follow the current `sys.stderr`."""
    rich_console = getattr(handler, "console", None)
    stream = getattr(handler, "stream", None) or getattr(rich_console, "file", None)
    if stream is None:
        is_relay = hasattr(handler, "queue") or hasattr(handler, "target")
        return Role.RELAY if is_relay else Role.OTHER
    fd = fd_of(stream)
    # A descriptor that was closed at start-up may by now belong to a log file.
    is_standard_fd = (fd == 1 and sys.__stdout__) or (fd == 2 and sys.__stderr__)
    if not (is_standard_fd or is_device(stream) or stream is sys.stdout or stream is sys.stderr):
        return Role.OTHER
    is_ours = _is_plain(handler, stream) and printing.reaches_host(stream)
    return Role.CONSOLE if is_ours else Role.OWN_CONSOLE


def _is_plain(handler: logging.Handler, stream: object) -> bool:
    """Whether a record passes no code of the application's, which might mask or copy it."""
    return (
        type(handler).handle is logging.Handler.handle
        and getattr(handler.emit, "__module__", "") in _PLAIN_HANDLERS
        and is_plain_stream(stream)
    )


def is_device(stream: object) -> bool:
    """Whether the stream was opened as `/dev/stdout` or `/dev/stderr`."""
    return str(getattr(stream, "name", "")).startswith("/dev/std")


def is_plain_stream(stream: object) -> bool:
    """Whether the stream's `write` is free of the application's code."""
    return getattr(getattr(stream, "write", None), "__module__", None) in _PLAIN_WRITERS


def may_print(handler: logging.Handler, role: Role) -> bool:
    """Whether the handler runs code of its own, which may print a record or pass it to loguru."""
    if role is not Role.OTHER or type(handler) is logging.NullHandler:
        return role is Role.OWN_CONSOLE
    return not _is_plain(handler, getattr(handler, "stream", None))


def propagation_chain(logger: logging.Logger) -> list[logging.Logger]:
    """Return this logger and each ancestor that its records propagate to."""
    loggers = [logger]
    while loggers[-1].propagate and (parent := loggers[-1].parent):
        loggers.append(parent)
    return loggers


def exports(handler: logging.Handler) -> bool:
    """Whether the handler gives records to the application's own OpenTelemetry provider."""
    return type(handler).__module__.startswith(("opentelemetry", "logfire"))


def copy_with(original: object, **attributes: object) -> Any:
    """Copy a logging library's object with other attributes, so that other threads see no change.

    `copy.copy` would not do: it calls `__getstate__`, which drops locks and open files.
    """
    copied = object.__new__(type(original))
    vars(copied).update(vars(original), **attributes)
    return copied
