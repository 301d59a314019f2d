"""Drop what a library logs while it works for mcp-otel.

Exporting logs must not make more logs, and OpenTelemetry's parsers log each malformed value,
which may be a secret.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches

logs_suppressed = ContextVar("mcp_otel.logs_suppressed", default=False)


@contextmanager
def suppress_logs() -> Iterator[None]:
    """Drop every record that is logged in this block."""
    outer = logs_suppressed.get()
    logs_suppressed.set(True)
    try:
        yield
    finally:
        logs_suppressed.set(outer)


def install() -> None:
    """Put `suppress_logs` into effect."""
    patches.apply(patch_table.LOG_SUPPRESSION, handle=_unless_suppressed)


def message_of(record: logging.LogRecord) -> object:
    """Return a record's message, or its parts if they do not fit together."""
    try:
        return record.getMessage()
    except Exception:
        return [record.msg, record.args]


def _unless_suppressed(stock: Any) -> Any:
    def handle(logger: logging.Logger, record: logging.LogRecord) -> None:
        if not logs_suppressed.get():
            stock(logger, record)

    return handle
