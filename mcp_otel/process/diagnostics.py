"""This package's own warnings, and the guard that keeps its bugs from reaching the server.

Everything here goes straight to stderr, so that it cannot re-enter a pipeline that is failing.
"""

import json
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from typing import ParamSpec, TypeVar

from mcp_otel.core.names import SCOPE
from mcp_otel.core.redact.values import clean_text
from mcp_otel.process.streams.stderr import stderr

P = ParamSpec("P")
R = TypeVar("R")

INTERNAL_ERROR = "mcp-otel hit an internal error; the server is unharmed but telemetry may be lost"
MAX_DISTINCT_WARNINGS = 256

internal_errors: dict[str, str] = {}
"""The first traceback from each place where the guard fired."""
_warned: set[str] = set()


def warn(message: str, level: str = "warning") -> None:
    """Write a message for the operator to stderr, whatever the log level."""
    stderr.write(stderr.own_line(level, clean_text(f"mcp-otel: {message}")))


def warn_once(message: str, level: str = "warning") -> None:
    """Write a message as `warn` does, unless it has been written before."""
    if message not in _warned and len(_warned) < MAX_DISTINCT_WARNINGS:
        _warned.add(message)
        warn(message, level)


def report(where: str, error: Exception) -> None:
    """Report a bug of ours, once. Its message is left out, as it may quote the server's data."""
    with suppress(Exception):
        if where not in internal_errors:
            frames = "".join(traceback.format_tb(error.__traceback__, limit=-10))
            stack = internal_errors[where] = frames + type(error).__name__
            record = {
                "timestamp": datetime.now(UTC).isoformat().replace("+00:00", "Z"),
                "level": "error",
                "event": INTERNAL_ERROR,
                "logger": SCOPE,
                "where": where,
                "exception.stacktrace": stack,
            }
            # The renderer is bypassed, because it may be what failed.
            stderr.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")


def guarded(function: Callable[P, R]) -> Callable[P, R | None]:
    """Make telemetry work return None instead of raising. Never put the server's code under it."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            report(function.__qualname__, error)
            return None

    return call
