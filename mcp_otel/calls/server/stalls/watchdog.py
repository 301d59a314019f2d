"""The thread that reports a blocked event loop and a request that hangs.

It sleeps while no request is in flight. Requests that follow each other closely do not wake it,
and share one timer on their loop.
"""

import asyncio
import threading
from collections import defaultdict
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from time import perf_counter, sleep
from typing import Any

from mcp_otel.calls.call import Call, being_served
from mcp_otel.calls.server.stalls import stacks
from mcp_otel.calls.server.stalls.blocked_loop import BEAT_S, Block, LoopMonitor, watchdog_wake_ups
from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS
from mcp_otel.core.limits import SlidingWindow
from mcp_otel.core.protocol import LISTEN
from mcp_otel.core.setting_values import Rate
from mcp_otel.process import batch_queue
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.process.threads import background_thread
from mcp_otel.telemetry import in_flight
from mcp_otel.telemetry.logs import pipeline

MAX_RECORDS = Rate(30, 60)
"""The limit for each of the two events. The metrics count what is past it."""
_HUNG_CHECK_S = 1.0


class _Watchdog(ProcessState):
    stage = Stage.OUTGOING_CALLS  # A block is reported before its request is ended.

    def __init__(self) -> None:
        self.forked()

    def forked(self) -> None:
        self.monitors: dict[object, LoopMonitor] = {}
        """The latest monitor of each loop."""
        self.unfinished: list[LoopMonitor] = []
        """The monitors that beat, or that have yet to get their last check."""
        self.is_asleep = True
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._next_hung_check_s = 0.0
        self._limits = defaultdict[str, SlidingWindow](lambda: SlidingWindow(MAX_RECORDS))

    def finish(self) -> None:
        for monitor in list(self.unfinished):
            monitor.check(is_last=True)

    def wake(self) -> None:
        self.is_asleep = False
        if self._thread:
            self._wake_ups.put(None)
            return
        self._thread = background_thread("mcp-otel-watchdog", self._run)
        with suppress(RuntimeError):  # Python 3.12 starts no thread during exit.
            self._thread.start()

    def report(self, block: Block, is_ongoing: bool) -> None:
        """Write a block's record. A request gets a second only for a block that does not end."""
        call, block.is_reported = block.call, True
        is_repeat = call and call.has_blocked and not is_ongoing
        if not is_repeat and self._may_write(names.LOOP_BLOCKED_EVENT):
            if call:
                call.has_blocked = True
            fields = {names.BLOCKED_MS: round(block.held_s * 1000), names.ONGOING: is_ongoing}
            _write(names.LOOP_BLOCKED_EVENT, call, fields | {names.STACKTRACE: block.stacktrace})

    def _run(self) -> None:
        watchdog_wake_ups.restart()
        while True:
            catch_up()
            sleep(BEAT_S)
            self._check_loops()
            watchdog_wake_ups.restart()
            if perf_counter() >= self._next_hung_check_s:
                self._next_hung_check_s = perf_counter() + _HUNG_CHECK_S
                self._check_requests()
            # The flag is set first, so that a request which begins meanwhile is not missed.
            self.is_asleep = True
            if not (self.unfinished or _has_work()):
                self._wake_ups.get()
            self.is_asleep = False
            while not self._wake_ups.empty():
                self._wake_ups.get()

    def _check_loops(self) -> None:
        for monitor in list(self.unfinished):
            was_beating = monitor.is_beating
            monitor.check()
            if not was_beating:
                self.unfinished.remove(monitor)
                if self.monitors.get(monitor.loop) is monitor:
                    del self.monitors[monitor.loop]

    @guarded
    def _check_requests(self) -> None:
        for call in being_served():
            is_new = not call.is_reported_hung and in_flight.overdue_s(call, perf_counter()) > 0
            if is_new and self._may_write(names.STILL_RUNNING_EVENT):
                call.is_reported_hung = True
                _write(names.STILL_RUNNING_EVENT, call, {names.STACKTRACE: stacks.of_request(call)})

    def _may_write(self, event: str) -> bool:
        return LEVELS["warning"] >= runtime.threshold and self._limits[event].take()


_watchdog = runtime.state(_Watchdog)


def watch(call: Call) -> None:
    """Watch a request that has just begun, and the asyncio loop that serves it."""
    if call.method == LISTEN:
        return
    # The proxy's loop runs none of the server's code.
    if not call.server.is_proxied and (loop := asyncio._get_running_loop()):
        call.loop, monitor = loop, _watchdog.monitors.get(loop)
        if not (monitor and monitor.is_beating):
            monitor = LoopMonitor(loop, call.server, partial(_has_work, loop), _watchdog.report)
            _watchdog.monitors[loop] = monitor
            _watchdog.unfinished.append(monitor)
    if _watchdog.is_asleep:
        _watchdog.wake()


def catch_up() -> None:
    """Sample a loop whose thread has kept the GIL from the watchdog.

    That thread lets go of the GIL once, right after the call that held it, and any thread may get
    it. So each of our threads calls this as it wakes, and the loop's own as a handler ends.
    """
    for monitor in _watchdog.unfinished:
        if monitor.is_unseen:
            monitor.check()


batch_queue.on_wake_up.append(catch_up)


def _has_work(loop: object = None) -> bool:
    return any(call.method != LISTEN and loop in (None, call.loop) for call in being_served())


def _write(event: str, call: Call | None, fields: dict[str, Any]) -> None:
    known = {key: value for key, value in fields.items() if value}
    pipeline.write("warning", event, names.SCOPE, known, call, with_variables=False)
