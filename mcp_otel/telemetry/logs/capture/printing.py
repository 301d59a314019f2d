"""Hold back what the application's own handler or sink prints, so that a record can replace it.

Such code may mask, drop or copy a line, so it has to run. Only its last step, the write to the
host's stdout or stderr, is intercepted, and only in the thread that runs it.
"""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mcp_otel.process.streams.stdout_guard import fd_of, streams

_thread = threading.local()


@contextmanager
def holding(held: list[str]) -> Iterator[None]:
    """Append to `held`, rather than write, what this block prints for the host."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if type(stream) is io.TextIOWrapper and "write" not in vars(stream):
            _intercept(stream)
    outer, _thread.held = getattr(_thread, "held", None), held
    try:
        yield
    finally:
        _thread.held = outer


def reaches_host(stream: object) -> bool:
    """Whether `stream` is the stdout or the stderr that the host gave this process."""
    fd = fd_of(stream)
    return fd is not None and streams.reaches_host(fd)


def _intercept(stream: Any) -> None:
    stock = stream.write

    def write(text: str, /) -> Any:
        held = getattr(_thread, "held", None)
        if held is None or not isinstance(text, str) or not reaches_host(stream):
            return stock(text)
        held.append(text)
        return len(text)

    if reaches_host(stream):
        stream.write = write
