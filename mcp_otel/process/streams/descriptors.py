"""Identify, copy, poll and write file descriptors, on POSIX and on Windows."""

import os
import select
import sys
from contextlib import suppress

if sys.platform == "win32":
    from mcp_otel.process.streams import windows_handles

Identity = tuple[int, int]

ATOMIC_WRITE_BYTES = getattr(select, "PIPE_BUF", 65_536)
"""A write of this size is atomic, so lines of several workers that share a pipe never mix."""
CAN_POLL = hasattr(select, "poll")


def identity(fd: int) -> Identity | None:
    """Return what tells one open file or pipe from another, or None if `fd` is closed.

    On Windows all pipes look the same, except those that `remember` was called for.
    """
    try:
        status = os.fstat(fd)
        if sys.platform == "win32" and not status.st_ino:
            return -1, windows_handles.number_of(fd)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def remember(fd: int) -> Identity | None:
    """Return the `identity` of a host's stream, and keep it distinct from every later pipe."""
    if sys.platform == "win32":
        with suppress(OSError):
            if not os.fstat(fd).st_ino:
                windows_handles.keep(fd)
    return identity(fd)


def address(fd: int) -> str:
    """Return a text that names what `fd` points at, for a child process to pass to `is_at`."""
    if sys.platform == "win32" and identity(fd):
        return windows_handles.address(fd)
    return str(identity(fd))


def is_at(fd: int, address: str) -> bool:
    """Whether `fd` points at the stream that an ancestor process named with `address`."""
    if sys.platform == "win32":
        with suppress(OSError, ValueError):
            return windows_handles.is_at(fd, address)
    return address == str(identity(fd))


def private_copy(fd: int) -> int:
    """Duplicate `fd` to a number above 2, as a closed standard stream leaves its own free."""
    copies = [os.dup(fd)]
    while copies[-1] <= 2:
        copies.append(os.dup(fd))
    for low in copies[:-1]:
        os.close(low)
    return copies[-1]


def point_at_null(fd: int) -> Identity | None:
    """Make `fd` write to the null device, and return that device's identity."""
    if sys.platform == "win32":
        os.dup2(windows_handles.null(), fd, inheritable=fd <= 2)
    else:
        with open(os.devnull, "wb") as null:  # noqa: PTH123
            os.dup2(null.fileno(), fd, inheritable=fd <= 2)
    return identity(fd)


def is_writable(fd: int, timeout_ms: int | None) -> bool:
    """Wait until a write would not block. Windows cannot tell, and there the write itself waits."""
    if not CAN_POLL:
        return True
    poll = select.poll()
    poll.register(fd, select.POLLOUT)
    return bool(poll.poll(timeout_ms))


def write_all(fd: int, data: bytes) -> None:
    """Write all of `data`, in as many calls as that takes."""
    left = memoryview(data)
    while left:
        left = left[os.write(fd, left) :]
