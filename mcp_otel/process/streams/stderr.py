"""Write to the host's stderr without hanging the server when the host does not read it.

The host's stderr is what descriptor 2 was when the server was instrumented. A tool may point
descriptor 2 at a file to capture some output, and our lines do not belong in that file.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from time import monotonic, sleep, time_ns

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.process.batch_queue import BatchQueue, QueueSizes, Timeouts
from mcp_otel.process.losses import losses
from mcp_otel.process.streams import descriptors
from mcp_otel.process.streams.descriptors import ATOMIC_WRITE_BYTES, Identity, identity, is_writable
from mcp_otel.process.streams.rendering import render

_BATCH_BYTES, _CAPACITY_BYTES = 64 << 10, 4 << 20
_ITEM_OVERHEAD_BYTES = 100
_MUTE_AFTER_MS = 500
MAX_FLUSH_WAIT_S = 10.0


class _Printed(bytes):
    """Text from `print` and the like, which need not end its line."""


class Stderr:
    """Writes lines to the host's stderr: directly at first, and through a queue after `hold`."""

    def __init__(self) -> None:
        self.console = False
        """Whether lines are for a person, rather than JSON."""
        self.queue = BatchQueue(
            "stderr",
            self._deliver,
            QueueSizes(_BATCH_BYTES, _BATCH_BYTES, _CAPACITY_BYTES, _CAPACITY_BYTES),
            Timeouts(1.0, 1.0, 1.0),
            linger_s=0.05,
        )
        self._fd = 2
        self._host_identity: Identity | None = None
        self._is_redirected = self._mid_line = False
        self._muted: dict[int, Identity | None] = {}
        self._unreported_drops = 0

    def remember_host(self) -> None:
        """Record the current descriptor 2 as the host's stderr."""
        # If stderr was closed at start-up, descriptor 2 may by now be some other file or socket.
        if self._host_identity is None and sys.__stderr__ is not None:
            self._host_identity = descriptors.remember(2)

    def hold(self) -> None:
        """Keep a descriptor of our own for the host's stderr, and queue lines from now on."""
        if self._fd == 2 and self._host_identity and self.is_host(2):
            self._fd = descriptors.private_copy(2)
            self.queue.start()

    def follow(self) -> None:
        """Notice a lasting redirection, as a daemon makes. Call it while no request is running."""
        self._is_redirected = self._host_identity is not None and not self.is_host(2)

    def is_host(self, fd: int) -> bool:
        """Whether a write to `fd` is meant for the host's stderr."""
        found = identity(fd)
        return found is not None and found in (self._host_identity, self._muted.get(fd))

    def write(self, line: bytes, *, flush: bool = False) -> None:
        """Write a whole line. With `flush`, wait for it as long as the host keeps reading."""
        if self._is_redirected:
            try:
                descriptors.write_all(2, line)
            except OSError:
                self._count_dropped(line, "write_failed")
        elif flush or self._fd == 2:
            self._write_through([line])
        else:
            self._put(line)

    def write_printed(self, data: bytes) -> None:
        """Write bytes that the server flushed from `sys.stdout` or `sys.stderr`."""
        starts = range(0, len(data), _BATCH_BYTES)
        self._write_through([_Printed(data[start : start + _BATCH_BYTES]) for start in starts])

    def own_line(self, level: str, event: str, **fields: object) -> bytes:
        """Render a record of this package's own, which goes to stderr and nowhere else."""
        record = Record(time_ns(), level, event, {"logger": names.SCOPE, **fields})
        return render(record, console=self.console)

    def flush(self, since: float | None = None) -> bool:
        """Wait for what is queued, for as long as the host keeps reading."""
        now = monotonic()
        self.queue.flush_soon()
        return self.queue.drain(since or now, now + MAX_FLUSH_WAIT_S)

    def forked(self) -> None:
        """Stop queueing in a child, which may be killed, or be a daemon that must free the pipe."""
        self._unmute()
        if self._fd != 2 and identity(self._fd) == self._host_identity:
            os.close(self._fd)
        self._fd, self._unreported_drops = 2, 0
        self.queue.reset()

    def _put(self, item: bytes) -> None:
        if not self.queue.put(item, len(item) + _ITEM_OVERHEAD_BYTES):
            self._count_dropped(item, "buffer_full")

    def _write_through(self, items: list[bytes]) -> None:
        is_ending = sys.is_finalizing()  # The thread has stopped for good.
        fits = descriptors.CAN_POLL and len(items) == 1 and len(items[0]) < ATOMIC_WRITE_BYTES
        if (is_ending or (fits and self.queue.is_idle)) and is_writable(self._checked_fd(), 0):
            self._write(
                self._joined(items)[: ATOMIC_WRITE_BYTES if is_ending else None], waits=False
            )
        elif not is_ending:
            for item in items:
                self._put(item)
            self.flush()

    def _checked_fd(self) -> int:
        if self._fd != 2 and identity(self._fd) != self._host_identity:
            self._fd = 2  # The application closed ours, and the number may be one of its files.
        return self._fd

    def _count_dropped(self, data: bytes, reason: str) -> None:
        lines = data.count(b"\n") or 1
        self._unreported_drops += lines
        losses.add("stderr", reason, lines)

    def _joined(self, items: list[bytes]) -> bytes:
        text = bytearray()
        for item in items:
            if self._mid_line and type(item) is not _Printed:
                text += b"\n"
            text += item
            self._mid_line = not item.endswith(b"\n")
        return bytes(text)

    def _deliver(self, items: list[bytes]) -> bool:
        text = self._joined(items)
        self.queue.sending()
        self._checked_fd()
        with self._muting_if_stuck():
            if not self._write(text):
                return False
        if self._unreported_drops and not self._mid_line:
            lines, self._unreported_drops = self._unreported_drops, 0
            event = "stderr did not keep up, so lines were dropped"
            self._write(self.own_line("warning", event, dropped=lines))
        return True

    def _write(self, data: bytes, *, waits: bool = True) -> bool:
        """Write in whole lines, and return whether all of it could be written."""
        start = 0
        while start < len(data) and sys.__stderr__ is not None:
            end = (
                data.rfind(b"\n", start, start + ATOMIC_WRITE_BYTES) + 1
                or data.find(b"\n", start) + 1
            )
            try:
                if waits and not is_writable(self._fd, _MUTE_AFTER_MS):
                    self._wait_muted()
                # `FileIO` is used because a detector of blocking calls would raise in `os.write`.
                written = FileIO(self._fd, "wb", closefd=False).write(data[start : end or None])
                if written is None:  # The descriptor is non-blocking, and full.
                    sleep(0.01)
                start += written or 0
            except OSError:
                break
        if start < len(data):
            self._count_dropped(data[start:], "write_failed")
        return start >= len(data)

    def _wait_muted(self) -> None:
        """Wait for room in a full stderr, with descriptors 1 and 2 pointed at the null device.

        Our lines filled the pipe, and C code or a new child would otherwise block on writing to it.
        """
        try:
            self._mute()
            is_writable(self._fd, None)
        finally:
            self._unmute()

    @contextmanager
    def _muting_if_stuck(self) -> Iterator[None]:
        """On Windows the write itself waits, so another thread does what `_wait_muted` does."""
        timer = None
        if not descriptors.CAN_POLL:
            with suppress(RuntimeError):  # Python 3.12 starts no thread during exit.
                timer = threading.Timer(_MUTE_AFTER_MS / 1000, self._mute)
                timer.start()
        try:
            yield
        finally:
            if timer and timer.ident:
                timer.cancel()
                timer.join()
                self._unmute()

    def _mute(self) -> None:
        for fd in (1, 2) if self._fd != 2 else ():
            if self.is_host(fd):
                with suppress(OSError):
                    self._muted[fd] = descriptors.point_at_null(fd)

    def _unmute(self) -> None:
        for fd, null in self._muted.items():
            if identity(fd) == null:  # Unless the application has pointed it elsewhere since.
                with suppress(OSError):
                    os.dup2(self._fd, fd)
        self._muted = {}


stderr = Stderr()
