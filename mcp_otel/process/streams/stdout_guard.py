"""Keep stdout for the protocol, and keep `print` from blocking on a host that does not read.

The existing `sys.stdout` and `sys.stderr` objects are redirected in place rather than replaced,
because log handlers and libraries keep references to them from import time.
"""

import io
import os
import sys
from contextlib import suppress
from typing import Any, BinaryIO

from mcp_otel.process.streams import descriptors
from mcp_otel.process.streams.stderr import stderr


class _HostWriter(io.BufferedIOBase):
    """A standard stream's buffer, which queues what is meant for the host's stderr."""

    mode = "wb"

    def __init__(self, fd: int, original_buffer: Any) -> None:
        self._fd = fd
        self._original_buffer = original_buffer  # The reference keeps it open for other writers.
        self.name, self.raw = original_buffer.name, getattr(original_buffer, "raw", original_buffer)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def isatty(self) -> bool:
        return os.isatty(self._fd)

    def detach(self) -> Any:
        return self.raw

    def write(self, data: Any, /) -> int:
        chunk = bytes(memoryview(data))
        if stderr.is_host(self._fd):
            stderr.write_printed(chunk)
        else:
            descriptors.write_all(self._fd, chunk)
        return len(chunk)

    def close(self) -> None:
        """Do nothing, because a discarded `TextIOWrapper` closes the buffer that it wrapped."""


def fd_of(stream: Any) -> int | None:
    """Return the descriptor that `stream` writes to, if it has one."""
    try:
        fd = stream.fileno()
    except Exception:
        return None
    return fd if isinstance(fd, int) else None


class Streams:
    """Redirects the standard streams, and keeps the host's stdout for the protocol."""

    def __init__(self) -> None:
        self._host_stdout: descriptors.Identity | None = None
        self._protocol_fd: int | None = None
        self._is_serving = False

    @property
    def protocol_fd(self) -> int | None:
        """The descriptor of the host's stdout, or None if stdout is not guarded."""
        return self._protocol_fd

    def take_stderr(self) -> None:
        """Keep `sys.stderr` from blocking. A terminal is left alone, so that prompts work."""
        if self._host_stdout is None and sys.__stdout__ is not None:
            self._host_stdout = descriptors.remember(1)
        if not os.isatty(2):
            _redirect(2, sys.stderr, sys.__stderr__)

    def reaches_host(self, fd: int) -> bool:
        """Whether `fd` is the stdout or the stderr that the host gave this process."""
        return stderr.is_host(fd) or descriptors.identity(fd) == (self._host_stdout or ())

    def guard_stdout(self) -> None:
        """Point stdout at stderr, and keep the host's end for the protocol."""
        if self._protocol_fd is None:
            stderr.remember_host()
            self._protocol_fd = descriptors.private_copy(1)
            descriptors.point_at_null(1)
            if sys.__stderr__ is not None:
                with suppress(OSError):
                    os.dup2(2, 1)
            _rebind_windows_stdout()
            _redirect(1, sys.stdout, sys.__stdout__)

    def protocol_stream(self) -> BinaryIO | None:
        """Return a stream to the host's stdout, if that is guarded."""
        if self._protocol_fd is None:
            return None
        self._is_serving = True
        return open(self._protocol_fd, "wb", closefd=False)

    def guard_stdout_in_use(self) -> None:
        """As `guard_stdout`, for a transport that already writes to `sys.stdout.buffer`."""
        buffer: Any = sys.stdout.buffer
        self.guard_stdout()
        self._is_serving = True
        getattr(buffer, "raw", buffer).__init__(self._protocol_fd, "wb", closefd=False)

    def flush(self) -> None:
        """Write out text that has no newline yet."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, RuntimeError, ValueError):
                if isinstance(getattr(stream, "buffer", None), _HostWriter):
                    stream.flush()

    def forked(self) -> None:
        """Drop the child's copy of the host's stdout, or the host would wait for it to close."""
        if self._protocol_fd is not None and self._is_serving:
            descriptors.point_at_null(self._protocol_fd)


def _rebind_windows_stdout() -> None:
    if sys.platform == "win32":  # A child process inherits the handle, not the descriptor.
        import ctypes
        import msvcrt

        ctypes.windll.kernel32.SetStdHandle(-11, ctypes.c_void_p(msvcrt.get_osfhandle(1)))


def _redirect(fd: int, *streams: object) -> None:
    for stream in streams:
        if type(stream) is not io.TextIOWrapper or fd_of(stream) != fd:
            continue
        if not isinstance(stream.buffer, _HostWriter):
            with suppress(OSError):
                stream.flush()
            writer: Any = _HostWriter(fd, stream.buffer)
            io.TextIOWrapper.__init__(
                stream,
                writer,
                encoding=stream.encoding,
                errors=stream.errors,
                line_buffering=True,
                write_through=stream.write_through,
            )


streams = Streams()
