"""Hold back what the application's own handler or sink prints, so that a record can replace it.

Such code may mask, drop or copy a line, so it has to run. Only its last step, the write to the
host's stdout or stderr, is intercepted, and only in the thread or task that runs it.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches
from mcp_otel.process.streams.stdout_guard import fd_of, streams


class HeldText(list[str]):
    """The pieces of text that were held back."""

    is_open = True
    """False once the block has ended. A task that the block started may go on printing."""


_held: ContextVar[HeldText | None] = ContextVar("mcp_otel.held_text", default=None)


@contextmanager
def holding(held: HeldText) -> Iterator[None]:
    """Append to `held`, rather than write, what this block prints for the host."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        is_unpatched = type(stream) is io.TextIOWrapper and "write" not in vars(stream)
        if is_unpatched and reaches_host(stream):
            patches.apply(patch_table.PRINTED_LINES, stream, write=partial(_hook_write, stream))
    token = _held.set(held)
    try:
        yield
    finally:
        held.is_open = False
        with suppress(ValueError):  # The garbage collector closes a coroutine in another context.
            _held.reset(token)


def reaches_host(stream: object) -> bool:
    """Whether `stream` is the stdout or the stderr that the host gave this process."""
    fd = fd_of(stream)
    return fd is not None and streams.reaches_host(fd)


def _hook_write(stream: object, stock: Any) -> Any:
    def write(text: str, /) -> Any:
        held = _held.get()
        if held is not None and isinstance(text, str) and reaches_host(stream) and held.is_open:
            held.append(text)
            return len(text)
        return stock(text)

    return write
