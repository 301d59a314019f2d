"""Send log messages to a client that opted in (see `opt_in`), in order and rate-limited."""

import asyncio
import threading
from collections import deque
from contextlib import suppress
from typing import Any

import anyio

from mcp_otel.calls.call import Call
from mcp_otel.calls.server import opt_in
from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS, NEVER
from mcp_otel.core.limits import TokenBucket
from mcp_otel.core.request import Send
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics

BURST, PER_SECOND = 1000, 100


def open_for(call: Call) -> "Withholder | Sender":
    """Return the object that takes a request's log messages for its client."""
    asked, send = opt_in.of(call), call.message.send
    if not (asked and send):
        is_off = call.server.settings.bridge == "off"
        return Withholder(call, "off" if is_off else "not_requested")
    metrics.count(names.BRIDGE_OPT_INS, (*call.peer, asked.source))
    return Sender(call, asked.level, send)


async def _try_send(send: Send, level: str, data: Any, logger: str | None) -> bool:
    try:
        await send(level, data, logger)
    except Exception:  # The client has hung up, which is no fault of the tool.
        return False
    if observer := runtime.sinks.test_capture:
        observer.notification(level, data, logger)
    return True


class Withholder:
    """Takes the log messages of a request whose client gets none, and counts them by reason."""

    __slots__ = ("_peer", "_reason", "_withheld", "level")

    def __init__(self, call: Call, reason: str) -> None:
        self.level = NEVER
        self._peer, self._reason, self._withheld = call.peer, reason, 0

    def offer(self, level: str, data: Any, logger: str | None, send: Send | None = None) -> None:
        """Count the message as withheld."""
        self.withhold()

    def withhold(self) -> None:
        """Count a message that the client does not get."""
        if self._reason == "after_response":
            self.count(self._reason)
        else:
            self._withheld += 1

    async def flush(self) -> None:
        """Do nothing, as no message is ever queued."""

    async def finish(self) -> None:
        """Do nothing, as no message has to precede the response."""

    def close(self) -> None:
        """Report the count. Later messages count as `after_response`."""
        self.count(self._reason, self._withheld)
        self._reason, self._withheld = "after_response", 0

    def count(self, outcome: str, messages: int = 1) -> None:
        """Add to the count of this client's messages with this outcome."""
        if messages:
            metrics.count(names.BRIDGE_MESSAGES, (*self._peer, outcome), messages)


class Sender:
    """Sends the log messages of a request that opted in.

    Any thread may offer a message, but only the request's event loop sends it.
    """

    def __init__(self, call: Call, level: str, send: Send) -> None:
        withholder = self._withholder = Withholder(call, "below_level")
        self.withhold, self._count = withholder.withhold, withholder.count
        self.level = LEVELS[level]
        self._notice_level = max(level, "warning", key=LEVELS.__getitem__)
        self._wraps_messages = call.server.wraps_messages
        self._send: Send | None = send
        self._queue: deque[tuple[Send, str, Any, str | None]] = deque()
        self._rate_limit = TokenBucket(BURST, PER_SECOND)
        self._rate_limited = 0
        # These two do a lock's job. anyio's lock would cost as much as the rest of a log line.
        self._is_sending = False
        self._has_sent: anyio.Event | None = None
        self._thread = threading.get_ident()
        self._flush_task: asyncio.Task[None] | None = None
        self._wake_pending = False
        self._loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):  # Under trio, messages leave at the next flush.
            self._loop = asyncio.get_running_loop()

    def offer(self, level: str, data: Any, logger: str | None, send: Send | None = None) -> None:
        """Queue a message. A caller that gives its own `send` will also call `flush`."""
        default = self._send
        if default is None:
            self._count("after_response")
        elif len(self._queue) >= 2 * BURST or not self._rate_limit.take():
            self._rate_limited += 1
        else:
            self._queue.append((send or default, level, data, logger))
            if not send or threading.get_ident() != self._thread:
                self._wake()

    async def flush(self) -> None:
        """Return once what is queued has been sent."""
        if threading.get_ident() != self._thread:
            return
        while self._is_sending:
            self._has_sent = self._has_sent or anyio.Event()
            await self._has_sent.wait()
        self._is_sending = True
        try:
            while self._queue:
                self._count("sent" if await _try_send(*self._queue.popleft()) else "failed")
        except BaseException:  # The task was cancelled with a message on its way.
            self._count("failed")
            raise
        finally:
            has_sent, self._has_sent, self._is_sending = self._has_sent, None, False
            if has_sent:
                has_sent.set()

    async def finish(self) -> None:
        """Before the response, send what is queued, and a notice if the rate limit dropped any."""
        send, self._send = self._send, None
        if self._queue or self._is_sending:
            await self.flush()
        if self._rate_limited and send:
            notice = f"{self._rate_limited} log messages were left out by the rate limit"
            data = {"msg": notice, "extra": None} if self._wraps_messages else notice
            await _try_send(send, self._notice_level, data, names.SCOPE)

    def close(self) -> None:
        """Drop what a cancelled request still had queued."""
        self._withholder.close()
        self.level, self._send = NEVER, None
        self._count("rate_limited", self._rate_limited)
        self._count("failed", len(self._queue))
        self._queue.clear()
        if self._flush_task:
            self._flush_task.cancel()

    def _wake(self) -> None:
        if self._loop and not self._wake_pending:
            self._wake_pending = True
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._start_flush_task, self._loop)

    def _start_flush_task(self, loop: asyncio.AbstractEventLoop) -> None:
        self._wake_pending = False
        if self._queue and (self._flush_task is None or self._flush_task.done()):
            self._flush_task = loop.create_task(self.flush())
