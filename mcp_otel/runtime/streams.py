"""Keep stdout for the protocol, and keep `print` from ever blocking.

The existing `sys.stdout` and `sys.stderr` objects are re-aimed rather than replaced, because
log handlers and libraries hold on to them from import time.
"""

import io
import os
import sys
from contextlib import suppress
from typing import Any, BinaryIO

from mcp_otel.runtime import stderr

_protocol_fd: int | None = None
_former_buffers: list[object] = []  # Others may still write to them, so they must stay open.


class _Queued(io.BufferedIOBase):
    """A standard stream's bytes, on their way to the stderr queue."""

    mode = "wb"

    def __init__(self, fd: int, name: object) -> None:
        self._fd, self.name = fd, name

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def isatty(self) -> bool:
        return os.isatty(self._fd)

    def write(self, data: Any, /) -> int:
        chunk = bytes(memoryview(data))
        stderr.write_printed(chunk)
        return len(chunk)

    def close(self) -> None:
        """Stay open: a wrapper that someone made and dropped closes the buffer under it."""


def is_on(stream: Any, *fds: int) -> bool:
    """Whether `stream` writes to one of these file descriptors."""
    try:
        return stream.fileno() in fds
    except (AttributeError, OSError, ValueError):
        return False


def queue_stderr() -> None:
    """Send `sys.stderr` through the queue. A terminal is left alone, for the sake of prompts."""
    if not os.isatty(2):
        _queue(2, sys.stderr, sys.__stderr__)


def guard_stdout() -> BinaryIO:
    """Return a private stream to the host, and send all else written to stdout to stderr."""
    global _protocol_fd
    if _protocol_fd is None:
        _protocol_fd = _move_stdout()
        _queue(1, sys.stdout, sys.__stdout__)
    return open(_protocol_fd, "wb", closefd=False)


def guard_stdout_in_use() -> None:
    """As `guard_stdout`, for a transport that already writes to `sys.stdout.buffer`."""
    buffer = sys.stdout.buffer
    private = guard_stdout().fileno()
    getattr(buffer, "raw", buffer).__init__(private, "wb", closefd=False)  # type: ignore[misc]


def _move_stdout() -> int:
    # Copy until the number is above 2, or a closed stderr would become the protocol stream.
    copies = [os.dup(1)]
    while copies[-1] <= 2:
        copies.append(os.dup(1))
    for low in copies[:-1]:
        os.close(low)
    with open(os.devnull, "wb") as null:  # noqa: PTH123
        os.dup2(null.fileno(), 1)
    if sys.__stderr__ is not None:
        with suppress(OSError):
            os.dup2(2, 1)
            stderr.shared_fds.append(1)
    if sys.platform == "win32":  # A child process inherits the handle, not the descriptor.
        import ctypes
        import msvcrt

        ctypes.windll.kernel32.SetStdHandle(-11, ctypes.c_void_p(msvcrt.get_osfhandle(1)))
    return copies[-1]


def _queue(fd: int, *streams: object) -> None:
    for stream in streams:
        if type(stream) is not io.TextIOWrapper or not is_on(stream, fd):
            continue
        if not isinstance(stream.buffer, _Queued):
            with suppress(OSError):
                stream.flush()
            _former_buffers.append(stream.buffer)
            queued: Any = _Queued(fd, stream.name)
            io.TextIOWrapper.__init__(
                stream, queued, stream.encoding, "backslashreplace", line_buffering=True
            )


def flush() -> None:
    """Move text that has no newline yet from the standard streams into the queue."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(getattr(stream, "buffer", None), _Queued):
            with suppress(RuntimeError, ValueError):
                stream.flush()
