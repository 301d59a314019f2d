"""Read and write blocking descriptors from an event loop, with back-pressure.

asyncio's own pipes cannot take a Windows stdin, and elsewhere they make a descriptor non-blocking
for every process that shares it. So threads do the work, except where the loop is sure not to
block: handing every message to a thread would double the proxy's delay.
"""

import asyncio
import os
import queue
import select
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_CHUNK_BYTES = 2**16
_BACKLOG_BYTES = 2**18
_AFTER_EXIT_WAIT_S, _AFTER_EXIT_BYTES = 1.0, 2**21


class PipeReader:
    """Reads a descriptor, which it owns, at most two chunks ahead of its consumer."""

    def __init__(self, fd: int) -> None:
        self._fd, self._loop = fd, asyncio.get_running_loop()
        self._chunks: deque[bytes] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._is_polled, self._is_paused, self._has_ended = _can_poll(fd), False, False
        self._left_s: float | None = None
        self._left_bytes = _AFTER_EXIT_BYTES
        self._permits = threading.Semaphore(2)
        if self._is_polled:
            self._loop.add_reader(fd, self._on_readable)
        else:
            threading.Thread(target=self._read_in_thread, daemon=True).start()

    async def read(self) -> bytes:
        """Return the next chunk, or nothing at the end."""
        while not self._chunks:
            if self._has_ended:
                return b""
            self._waiter = self._loop.create_future()
            if self._left_s is None:
                await self._waiter
            elif self._left_s > 0 and self._left_bytes > 0:
                began_s = self._loop.time()
                await asyncio.wait([self._waiter], timeout=self._left_s)
                self._left_s -= self._loop.time() - began_s
            else:
                self.close()
        chunk = self._chunks.popleft()
        if self._left_s is not None:
            self._left_bytes -= len(chunk)
            if self._left_bytes <= 0:
                self.close()
        if not self._is_polled:
            self._permits.release()
        elif self._is_paused and not self._has_ended:
            self._is_paused = False
            self._loop.add_reader(self._fd, self._on_readable)
        return chunk

    def expect_end(self) -> None:
        """Read what an exited writer left, without waiting for others that hold the pipe open."""
        self._left_s = _AFTER_EXIT_WAIT_S
        self._wake()

    def close(self) -> None:
        """Stop reading, so that the writer finds the pipe broken."""
        if not self._has_ended:
            self._has_ended = True
            self._permits.release()
            if self._is_polled:
                self._loop.remove_reader(self._fd)
                os.close(self._fd)
            self._wake()

    def _on_readable(self) -> None:
        self._take(_read(self._fd))
        if len(self._chunks) > 1 and not self._has_ended:
            self._is_paused = True
            self._loop.remove_reader(self._fd)

    def _read_in_thread(self) -> None:
        while self._permits.acquire() and not self._has_ended:
            chunk = _read(self._fd)
            _call_on_loop(self._loop, self._take, chunk)
            if not chunk:
                break
        os.close(self._fd)

    def _take(self, chunk: bytes) -> None:
        if not chunk:
            self.close()
        elif not self._has_ended:
            self._chunks.append(chunk)
            self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


class PipeWriter:
    """Writes to a descriptor, which it owns. `on_broken` is called when the reader has gone."""

    def __init__(self, fd: int, on_broken: Callable[[], None] = lambda: None) -> None:
        self._fd, self._loop, self._on_broken = fd, asyncio.get_running_loop(), on_broken
        self._is_polled, self._is_closed = _can_poll(fd), False
        self._backlog = 0
        self._held: list[bytes] | None = None
        self._progress = asyncio.Event()
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._write_in_thread, daemon=True).start()

    @property
    def is_full(self) -> bool:
        return self._backlog > _BACKLOG_BYTES

    def write(self, data: bytes) -> None:
        """Send whole lines, without waiting."""
        if self._held is None:
            self._send(data)
        else:
            self._held.append(data)

    def write_part(self, data: bytes) -> None:
        """Send a piece of one long line. Other lines are held back until that line has ended."""
        self._send(data)
        held = self._held or []
        self._held = None if data.endswith(b"\n") else held
        if self._held is None and held:
            self._send(b"".join(held))

    async def wait_for_room(self) -> None:
        """Wait while the reader is far behind."""
        while self.is_full:
            self._progress.clear()
            await self._progress.wait()

    async def drain(self) -> None:
        """Wait until all is written, or the reader has gone."""
        while self._backlog:
            self._progress.clear()
            await self._progress.wait()

    def close(self) -> None:
        """End the stream after what is queued."""
        self._is_closed = True
        self._queue.put(None)

    def _send(self, data: bytes) -> None:
        if self._is_closed:
            return
        # A writable pipe takes PIPE_BUF bytes without blocking.
        if self._is_polled and not self._backlog and len(data) <= select.PIPE_BUF:
            with suppress(OSError, ValueError):  # The thread meets the same error, and reports it.
                if select.select((), (self._fd,), (), 0)[1]:
                    data = data[os.write(self._fd, data) :]
        if data:
            self._backlog += len(data)
            self._queue.put(data)

    def _write_in_thread(self) -> None:
        while (data := self._queue.get()) is not None:
            is_written = _write(self._fd, data)
            _call_on_loop(self._loop, self._on_written, len(data), is_written)
            del data  # Free the data now: it may be huge, and the next write may be far off.
        os.close(self._fd)

    def _on_written(self, size: int, is_written: bool) -> None:
        self._backlog -= size
        self._progress.set()
        if not is_written and not self._is_closed:
            self.close()
            self._on_broken()


def _can_poll(fd: int) -> bool:
    if sys.platform == "win32":
        return False
    mode = os.fstat(fd).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _read(fd: int) -> bytes:
    while True:
        try:
            return os.read(fd, _CHUNK_BYTES)
        except BlockingIOError:  # The host made the descriptor non-blocking.
            select.select((fd,), (), ())
        except OSError:
            return b""


def _write(fd: int, data: bytes) -> bool:
    left = memoryview(data)
    while left:
        try:
            left = left[os.write(fd, left[: 16 * _CHUNK_BYTES]) :]
        except BlockingIOError:
            select.select((), (fd,), ())
        except OSError:
            return False
    return True


def _call_on_loop(
    loop: asyncio.AbstractEventLoop, callback: Callable[..., None], *args: object
) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(callback, *args)
