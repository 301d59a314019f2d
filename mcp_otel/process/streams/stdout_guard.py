"""Keep stdout for the protocol, and keep `print` from blocking on a host that does not read.

The existing `sys.stdout` and `sys.stderr` objects are re-aimed rather than replaced, because
log handlers and libraries hold on to them from import time.
"""

import io
import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches
from mcp_otel.process.streams import descriptors
from mcp_otel.process.streams.stderr import stderr


class _HostWriter(io.BufferedIOBase):
    """The bytes of a standard stream. Where its descriptor points decides where they go."""

    mode = "wb"

    def __init__(self, fd: int, former: Any) -> None:
        self._fd, self._former = fd, former  # Others may still write to it, so it must stay open.
        self.name, self.raw = former.name, getattr(former, "raw", former)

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
        """Stay open: a wrapper that someone made and dropped closes the buffer under it."""


def fd_of(stream: Any) -> int | None:
    """Return the descriptor that `stream` writes to, if it has one."""
    try:
        fd = stream.fileno()
    except Exception:
        return None
    return fd if isinstance(fd, int) else None


class Streams:
    """What this package has done to the standard streams."""

    def __init__(self) -> None:
        self._host_stdout: descriptors.Identity | None = None
        self._protocol_fd: int | None = None
        self._is_serving = False

    @property
    def protocol_fd(self) -> int | None:
        """Where the host's stdout is, if that is guarded."""
        return self._protocol_fd

    def take_stderr(self) -> None:
        """Keep `sys.stderr` from blocking. A terminal is left alone, for the sake of prompts."""
        if self._host_stdout is None and sys.__stdout__ is not None:
            self._host_stdout = descriptors.remember(1)
        if not os.isatty(2):
            _aim(2, sys.stderr, sys.__stderr__)

    def reaches_host(self, fd: int) -> bool:
        """Whether `fd` is the stdout or the stderr that the host gave this process."""
        return stderr.is_host(fd) or descriptors.identity(fd) == (self._host_stdout or ())

    def guard_stdout(self) -> None:
        """Point stdout at stderr, and keep the host's end for the protocol."""
        if self._protocol_fd is None:
            stderr.remember_host()
            self._protocol_fd = descriptors.private_copy(1)
            patches.on_undo(patch_table.STANDARD_STREAMS, self._restore_stdout)
            descriptors.point_at_null(1)
            if sys.__stderr__ is not None:
                with suppress(OSError):
                    os.dup2(2, 1)
            _rebind_windows_stdout()
            _aim(1, sys.stdout, sys.__stdout__)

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
        """A child that outlives the server must not keep the host waiting for the end of output."""
        if self._protocol_fd is not None and self._is_serving:
            descriptors.point_at_null(self._protocol_fd)

    def _restore_stdout(self) -> None:
        if self._protocol_fd is not None:
            os.dup2(self._protocol_fd, 1)
            _rebind_windows_stdout()
        self._protocol_fd = None


def _rebind_windows_stdout() -> None:
    if sys.platform == "win32":  # A child process inherits the handle, not the descriptor.
        import ctypes
        import msvcrt

        ctypes.windll.kernel32.SetStdHandle(-11, ctypes.c_void_p(msvcrt.get_osfhandle(1)))


def _aim(fd: int, *streams: object) -> None:
    for stream in streams:
        if type(stream) is not io.TextIOWrapper or fd_of(stream) != fd:
            continue
        if not isinstance(stream.buffer, _HostWriter):
            with suppress(OSError):
                stream.flush()
            again = partial(
                io.TextIOWrapper.__init__,
                stream,
                encoding=stream.encoding,
                errors=stream.errors,
                write_through=stream.write_through,
            )
            undo = partial(again, stream.buffer, line_buffering=stream.line_buffering)
            patches.on_undo(patch_table.STANDARD_STREAMS, undo)
            writer: Any = _HostWriter(fd, stream.buffer)
            again(writer, line_buffering=True)


streams = Streams()
