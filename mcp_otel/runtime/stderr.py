"""Write to stderr from a thread, so that a host that does not read it cannot hang the server."""

import atexit
import os
import select
import sys
from contextlib import suppress
from time import monotonic, sleep, time_ns

from opentelemetry.trace import INVALID_SPAN_CONTEXT

from mcp_otel.core import names
from mcp_otel.logs.render import render
from mcp_otel.runtime.pump import Pump, after_fork
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.records import Record

_BATCH = 64 * 1024
_ITEM_OVERHEAD = 100
# A write of this size is atomic, so lines of several workers that share a pipe never mix.
_ATOMIC = getattr(select, "PIPE_BUF", _BATCH)
_MUTE_AFTER_MS = 500
_LONGEST_EXIT_S = 10.0

shared_fds = [2]
"""The descriptors through which C code and child processes reach stderr."""

_dropped = 0
_mid_line = False
_muted: int | None = None


class _Printed(bytes):
    """Text from `print` and the like, which need not end its line."""


def write(line: bytes) -> None:
    """Queue a whole line."""
    if not pump.put(line, len(line) + _ITEM_OVERHEAD):
        _lose(line, "buffer_full")


def write_printed(data: bytes) -> None:
    """Queue bytes that the server wrote to `sys.stdout` or `sys.stderr`."""
    if sys.is_finalizing():  # The thread has stopped for good.
        with suppress(OSError):
            if _writable(2, 0):
                os.write(2, data[:_ATOMIC])
        return
    for start in range(0, len(data), _BATCH):
        write(_Printed(data[start : start + _BATCH]))


def own_line(level: str, event: str, **fields: object) -> bytes:
    """Render a record of this package's own, which goes to stderr and nowhere else."""
    attributes = {"logger": names.SCOPE, **fields}
    return render(Record(time_ns(), level, event, attributes, INVALID_SPAN_CONTEXT))


def _lose(data: bytes, reason: str) -> None:
    global _dropped
    lines = data.count(b"\n") or 1
    _dropped += lines
    metrics.count(names.DROPPED, ("stderr", reason), lines)


def _deliver(items: list[bytes]) -> bool:
    global _dropped, _mid_line
    text = bytearray()
    for item in items:
        if _mid_line and type(item) is not _Printed:
            text += b"\n"
        text += item
        _mid_line = not item.endswith(b"\n")
    pump.sending()
    if rest := _write(bytes(text)):
        _lose(rest, "write_failed")
        return False
    if _dropped and not _mid_line:
        lines, _dropped = _dropped, 0
        _write(own_line("warning", "stderr did not keep up, so lines were dropped", dropped=lines))
    return True


def _write(data: bytes) -> bytes:
    """Write in whole lines, and return what could not be written."""
    start = 0
    # If stderr was closed at start-up, descriptor 2 may by now be some other file or socket.
    while start < len(data) and sys.__stderr__ is not None:
        end = data.rfind(b"\n", start, start + _ATOMIC) + 1 or data.find(b"\n", start) + 1
        try:
            if not _writable(2, _MUTE_AFTER_MS):
                _wait_muted()
            start += os.write(2, data[start : end or None])
        except BlockingIOError:
            sleep(0.01)
        except OSError:
            break
    return data[start:]


def _writable(fd: int, timeout_ms: int | None) -> bool:
    if not hasattr(select, "poll"):  # Windows: the write itself waits.
        return True
    poll = select.poll()
    poll.register(fd, select.POLLOUT)
    return bool(poll.poll(timeout_ms))


def _wait_muted() -> None:
    """Wait for a full stderr to move. Meanwhile C code and new children write to the null device.

    Our lines are what filled it, and they would otherwise block on their first word.
    """
    global _muted
    _muted = os.dup(2)
    try:
        with open(os.devnull, "wb") as null:  # noqa: PTH123
            for fd in shared_fds:
                os.dup2(null.fileno(), fd)
        _writable(_muted, None)
    finally:
        _unmute()


def _unmute() -> None:
    global _muted
    if _muted is not None:
        for fd in shared_fds:
            os.dup2(_muted, fd)
        os.close(_muted)
        _muted = None


def _forget_parent() -> None:
    global _dropped
    _dropped = 0
    _unmute()


def flush(timeout_s: float = _LONGEST_EXIT_S, *, exiting: bool = False) -> None:
    """Wait for what is queued, for as long as the host keeps reading."""
    pump.hurry()
    pump.wait(monotonic() + timeout_s, exiting=exiting)


pump = Pump("stderr", _deliver, capacity=4 << 20, batch=_BATCH, linger_s=0.05, patience_s=1.0)
after_fork(_forget_parent)
atexit.register(flush, exiting=True)
