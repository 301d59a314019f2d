"""Put off the record of a failed call until the server's stderr has caught up with its stdout.

The response has gone to the host by then, and the call's clock has been stopped.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from mcp_otel.calls.call import Call
from mcp_otel.process.diagnostics import guarded

QUIET_S, MAX_WAIT_S = 0.1, 0.5


class _LateEnding(NamedTuple):
    call: Call
    has_failed: bool
    record: Callable[[], None]
    ended_s: float


class LateEndings:
    """The calls that have ended and are not yet recorded. They are recorded in order."""

    def __init__(self, catch_up: Callable[[], None]) -> None:
        self._catch_up = catch_up
        self._waiting: deque[_LateEnding] = deque()
        self._last_line_s = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, call: Call, record: Callable[[], None], *, has_failed: bool) -> None:
        """Call `record` once stderr is quiet."""
        self._waiting.append(_LateEnding(call, has_failed, record, perf_counter()))
        self._set_timer()

    def note_line(self) -> None:
        """Take note that stderr is not quiet."""
        self._last_line_s = perf_counter()

    def failed_since(self, time_s: float) -> list[Call]:
        """Return the latest waiting call that failed after this time, if there is one."""
        for waiting in reversed(self._waiting):
            if waiting.ended_s < time_s:
                break
            if waiting.has_failed:
                return [waiting.call]
        return []

    def flush(self) -> None:
        """Record every call now."""
        while self._waiting:
            guarded(self._waiting.popleft().record)()

    def _set_timer(self) -> None:
        if self._waiting and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(QUIET_S / 2, self._record_due)

    @guarded
    def _record_due(self) -> None:
        self._timer, now_s = None, perf_counter()
        is_quiet = now_s - self._last_line_s >= QUIET_S
        if is_quiet:
            self._catch_up()
        wait_s = QUIET_S if is_quiet else MAX_WAIT_S
        while self._waiting and now_s - self._waiting[0].ended_s >= wait_s:
            guarded(self._waiting.popleft().record)()
        self._set_timer()
