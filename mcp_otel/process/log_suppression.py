"""Keep what a library logs while it works for us out of every output.

Exporting logs must make no logs, and a propagator quotes each malformed value that it is given.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches

diverted: ContextVar[list[str] | None] = ContextVar("mcp_otel.diverted", default=None)


@contextmanager
def diverting() -> Iterator[list[str]]:
    """Collect the warnings and errors that this block logs, and drop the rest."""
    messages: list[str] = []
    outer = diverted.get()
    diverted.set(messages)
    try:
        yield messages
    finally:
        diverted.set(outer)


def install() -> None:
    """Put `diverting` into effect."""
    patches.apply(patch_table.LOG_SUPPRESSION, handle=_unless_diverted)


def message_of(record: logging.LogRecord) -> object:
    """Return a record's message, or its parts if they do not fit together."""
    try:
        return record.getMessage()
    except Exception:
        return [record.msg, record.args]


def _unless_diverted(stock: Any) -> Any:
    def handle(logger: logging.Logger, record: logging.LogRecord) -> None:
        if (messages := diverted.get()) is None:
            stock(logger, record)
        elif record.levelno >= logging.WARNING:
            messages.append(str(message_of(record)))

    return handle
