"""Carry lines between a host and a server, in order, and show each message to an observer.

Whatever the observer does or raises, a message that it has not settled is forwarded unchanged.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import IO, Any, Protocol

from mcp_otel.process.diagnostics import guarded
from mcp_otel.proxy.relay import lines, splice
from mcp_otel.proxy.relay.launch import RelayedProcess
from mcp_otel.proxy.relay.messages import JsonObject
from mcp_otel.proxy.relay.pipes import PipeReader, PipeWriter

MAX_TEXT_BYTES = 2**16
"""How much of a line that is not a message the observer sees."""
EDGE_BYTES = 512
_STDERR_WAIT_S = 1
_YIELD_EVERY_LINES = 64


class RelayedMessage:
    """One message in transit, alone on a line or in a batch. It is settled once sent or dropped."""

    __slots__ = ("_batch", "_sink", "body", "is_held", "is_settled", "raw")

    def __init__(
        self, raw: bytes, body: JsonObject, sink: PipeWriter, batch: list[bytes] | None = None
    ) -> None:
        self.raw, self.body, self._sink, self._batch = raw, body, sink, batch
        self.is_settled = self.is_held = False

    def forward(self, changes: splice.Merge | None = None) -> None:
        """Send the message on, with these members changed, unless it is already settled."""
        if not self.is_settled:
            self.replace(splice.merged(self.raw, changes) if changes else self.raw)

    def replace(self, raw: bytes) -> None:
        """Send `raw` in place of the message."""
        self.drop()
        if self._batch is None:
            self._sink.write(raw)
        elif self.is_held:
            self._sink.write(raw.rstrip() + b"\n")
        else:
            self._batch.append(raw)

    def hold(self) -> None:
        """Keep the relay from forwarding the message. The observer will send it later, or never."""
        self.is_held = True

    def drop(self) -> None:
        self.is_settled = True


class RelayObserver(Protocol):
    """Sees every message. Each direction waits for the observer, and so keeps its order."""

    is_strict: bool
    """Whether the host may get nothing from the server that the observer has not read."""

    async def from_host(self, message: RelayedMessage) -> None: ...

    async def from_server(self, message: RelayedMessage) -> None: ...

    def unread(self, head: bytes, tail: bytes) -> None:
        """Take the first and last bytes of a message from the server that could not be parsed."""

    def text(self, line: bytes, stream: str) -> None:
        """Take a line of the server's `stderr`, or a line of its `stdout` that is not JSON-RPC."""

    def signalled(self) -> None:
        """Prepare to be killed, which the host may do next, as it has sent a signal."""

    async def ended(self, status: int, *, was_asked: bool) -> None:
        """Finish, now that the server has exited and all that it wrote has been seen."""


class Relay:
    """Connects this process's standard streams to the server's. Build it on the running loop."""

    def __init__(self, child: RelayedProcess) -> None:
        self._child, process = child, child.process
        with open(os.devnull, "r+b") as null:  # noqa: PTH123
            host_input, host_output = _take_over(0, null.fileno()), _take_over(1, 2)
        self._from_host, self._from_server = PipeReader(host_input), PipeReader(child.stdout)
        self._server_stderr, self._to_stderr = (
            PipeReader(_detach_fd(process.stderr)),
            PipeWriter(os.dup(2)),
        )
        self.to_host = PipeWriter(host_output, self._from_server.close)
        self.to_server = PipeWriter(_detach_fd(process.stdin), self._from_host.close)
        self.has_host_left = False
        """Whether the host had closed our input before the server or its output ended."""
        self._observer: Any = None
        self._edges: tuple[bytes, bytes] | None = None
        self._has_exited = asyncio.Event()
        self._must_exit = asyncio.Event()

    async def run(self, observer: RelayObserver | None) -> int:
        """Relay until the server has ended, and return its status. With no observer, just copy."""
        loop, self._observer = asyncio.get_running_loop(), observer
        exited: asyncio.Future[int] = loop.create_future()
        threading.Thread(
            target=lambda: loop.call_soon_threadsafe(exited.set_result, self._child.wait()),
            daemon=True,
        ).start()
        if sys.platform != "win32":
            for number in self._child.signals:
                loop.add_signal_handler(number, self._on_signal, number)

        async def relay_upward() -> None:
            await self._relay_stream(self._from_host, self.to_server, self._relay_to_server)
            # A host that sees the server's output end closes our input, and that asks for nothing.
            self.has_host_left = not (downward.done() or self._has_exited.is_set())

        upward = loop.create_task(relay_upward())
        downward = loop.create_task(
            self._relay_stream(self._from_server, self.to_host, self._relay_to_host)
        )
        errors = loop.create_task(self._relay_stderr())

        status = await exited
        was_asked = self._child.was_signalled or (self.has_host_left and status == 0)
        self._has_exited.set()
        self._from_server.expect_end()
        self._server_stderr.expect_end()
        await _wait_for_first(downward, self._must_exit.wait())
        await errors
        upward.cancel()
        if observer:
            await _await_guarded(observer.ended(status, was_asked=was_asked))
        return status

    async def drain(self) -> None:
        """Wait for the host to take what is left, unless it signals."""
        await _wait_for_first(self.to_host.drain(), self._must_exit.wait())
        await _wait_for_first(self._to_stderr.drain(), asyncio.sleep(_STDERR_WAIT_S))

    def _on_signal(self, number: int) -> None:
        if self._child.process.returncode is not None:
            self._must_exit.set()
        self._child.forward(number)
        if self._observer:
            guarded(self._observer.signalled)()

    async def _relay_stream(
        self, source: PipeReader, sink: PipeWriter, take: Callable[[bytes, bool], Awaitable[None]]
    ) -> None:
        splitter = lines.LineSplitter(lines.MAX_MESSAGE_BYTES)
        while True:
            chunk = await source.read()
            if self._observer is None:
                sink.write(chunk)
            else:
                for count, (line, is_whole) in enumerate(splitter.feed(chunk), 1):
                    await take(line, is_whole)
                    del line
                    if count % _YIELD_EVERY_LINES == 0:
                        await asyncio.sleep(0)
            if not chunk:
                break
            if sink.is_full:
                await sink.wait_for_room()
        sink.close()

    async def _relay_to_server(self, line: bytes, is_whole: bool) -> None:
        if not is_whole:
            self.to_server.write_part(line)
        else:
            await _observe_line(line, lines.read(line), self._observer.from_host, self.to_server)

    async def _relay_to_host(self, line: bytes, is_whole: bool) -> None:
        if not is_whole:
            self._pass_unread(line)
            return
        value = lines.read(line)
        if value is None:
            start = lines.glued_message(line)
            self._divert_to_stderr(line[:start])
            if start is None:
                return
            line = line[start:]
            value = lines.read(line)
        is_strict = self._observer.is_strict
        if is_strict:
            plain = lines.unambiguous(line)
            is_flat = type(value) is not list or (plain and _is_flat_batch(plain, value))
            line, value = (plain, value) if plain and is_flat else (line, lines.UNREADABLE)
        if not (is_strict and value is lines.UNREADABLE):
            await _observe_line(line, value, self._observer.from_server, self.to_host)
        if value is lines.UNREADABLE:
            guarded(self._observer.unread)(line[:EDGE_BYTES], line[-EDGE_BYTES:])

    def _divert_to_stderr(self, text: bytes) -> None:
        if not self._to_stderr.is_full:  # A stderr that nobody reads must not stop the messages.
            self._to_stderr.write(text if text.endswith(b"\n") else text + b"\n")
        guarded(self._observer.text)(text[:MAX_TEXT_BYTES], "stdout")

    def _pass_unread(self, piece: bytes) -> None:
        head, tail = self._edges or (piece[:EDGE_BYTES], b"")
        tail = (tail + piece[-EDGE_BYTES:])[-EDGE_BYTES:]
        has_ended = piece.endswith(b"\n")
        self._edges = None if has_ended else (head, tail)
        if head.lstrip().startswith((b"{", b"[")):
            if not self._observer.is_strict:
                self.to_host.write_part(piece)
            if has_ended:
                guarded(self._observer.unread)(head, tail)
        elif not self._to_stderr.is_full or has_ended:
            self._to_stderr.write(piece)

    async def _relay_stderr(self) -> None:
        splitter, is_continued = lines.LineSplitter(MAX_TEXT_BYTES), False
        while True:
            chunk = await self._server_stderr.read()
            self._to_stderr.write(chunk)
            for count, (line, _) in enumerate(splitter.feed(chunk) if self._observer else (), 1):
                if not is_continued:
                    guarded(self._observer.text)(line[:MAX_TEXT_BYTES], "stderr")
                is_continued = not line.endswith(b"\n")
                if count % _YIELD_EVERY_LINES == 0:
                    await asyncio.sleep(0)
            if not chunk:
                return
            if self._to_stderr.is_full:
                await _wait_for_first(self._to_stderr.wait_for_room(), self._has_exited.wait())


async def _observe_line(
    line: bytes, value: Any, observe: Callable[[RelayedMessage], Awaitable[None]], sink: PipeWriter
) -> None:
    if type(value) is dict:
        message = RelayedMessage(line, value, sink)
        await _await_guarded(observe(message))
        if not message.is_held:
            message.forward()
    elif type(value) is list and (given := _elements(line)):
        kept: list[bytes] = []
        for raw, body in zip(given, value, strict=True):
            message = RelayedMessage(raw, body, sink, kept)
            if type(body) is dict:
                await _await_guarded(observe(message))
            if not message.is_held:
                message.forward()
        if kept:
            sink.write(splice.with_elements(line, given, kept))
    else:
        sink.write(line)


def _is_flat_batch(line: bytes, batch: list[Any]) -> bool:
    return list not in map(type, batch) and bool(_elements(line))


def _elements(line: bytes) -> list[bytes]:
    with suppress(RecursionError):
        return list(splice.elements(line))
    return []


async def _await_guarded(observing: Awaitable[None]) -> None:
    try:
        await observing
    except Exception as error:
        report_fault(error)


@guarded
def report_fault(error: Exception) -> None:
    """Report an internal error in the way that `guarded` does."""
    raise error


async def _wait_for_first(*waits: Awaitable[object]) -> None:
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()


def _take_over(fd: int, stand_in: int) -> int:
    """Return a private copy of a standard stream, so that no print of ours can reach the host."""
    private = os.dup(fd)
    os.dup2(stand_in, fd)
    return private


def _detach_fd(pipe: IO[bytes] | None) -> int:
    assert pipe is not None
    with pipe:
        return os.dup(pipe.fileno())
