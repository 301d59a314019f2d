"""Find the request that holds an asyncio loop.

A timer on the loop beats while it has requests. When a beat is late, the watchdog's thread samples
the loop's thread, and gives the time since the last sample to the request that it finds there.
"""

import asyncio
import gc
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import NamedTuple

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.server.stalls import scheduling, stacks
from mcp_otel.calls.server.stalls.stacks import Stack
from mcp_otel.core import names
from mcp_otel.core.request import Server
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import metrics

BEAT_S = 0.05
MIN_BLOCK_S = 0.2
MIN_OWNERLESS_BLOCK_S = 1.0
"""The threshold for code that runs for no request, such as a background task or the transport."""
REPORT_AFTER_S = 2.0
"""A block that lasts this long is reported at once, as it may never end."""
PART_S = 5.0
"""A block that goes on is counted in parts of this length."""
_MAX_SAMPLE_GAP_S = 3 * BEAT_S
_FULL_COLLECTION_S = 1.0
"""The allowance for a full garbage collection, which is not the fault of the request it is in."""
_MAX_DISTINCT_STACKS = 50
_GIL_WAITS_A_SECOND = 50
_OUR_WAITS = ("mcp_otel.process.diagnostics", "mcp_otel.process.batch_queue")
"""All of our own work runs under the guard, or waits for room in a queue."""

watchdog_wake_ups = scheduling.WakeUps()


class _Clocks(NamedTuple):
    at_s: float
    """When a sample was taken, or when a beat is due."""
    cpu_s: float
    process_cpu_s: float
    full_collections: int


_Sample = tuple[_Clocks, Stack, Context | None]


@dataclass(eq=False)
class Block:
    """One unbroken time for which a request, or else other code, held the loop."""

    call: Call | None
    held_s: float = 0
    """The time on the clock, less any for which the machine was paused."""
    proven_s: float = 0
    """The part of that time which a lack of CPU cannot explain."""
    unsure_s: float = 0
    """The part of `proven_s` that a wait for a CPU, if one is yet to show, could explain."""
    counted_s: float = 0
    is_reported: bool = False
    seconds_at: dict[Stack, float] = field(default_factory=dict)

    @property
    def is_long(self) -> bool:
        return self.proven_s >= (MIN_BLOCK_S if self.call else MIN_OWNERLESS_BLOCK_S)

    @property
    def stacktrace(self) -> str | None:
        """The stack at which most of the time went."""
        stack = max(self.seconds_at, key=self.seconds_at.__getitem__, default=None)
        return stacks.text_of(stack) if stack else None


class LoopMonitor:
    """Watches one loop until it has no work. It is made on the loop's thread."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        server: Server,
        has_work: Callable[[], bool],
        report: Callable[[Block, bool], None],
    ) -> None:
        self.loop, self._server, self._has_work, self._report = loop, server, has_work, report
        self._thread, self._native_thread = threading.get_ident(), threading.get_native_id()
        self._cpu_s: Callable[[], float] = time.process_time
        if hasattr(time, "pthread_getcpuclockid"):
            self._cpu_s = partial(time.clock_gettime, time.pthread_getcpuclockid(self._thread))
        self._checking = threading.Lock()
        self._looks: deque[tuple[_Clocks, _Sample | None, bool]] = deque(maxlen=100)
        self._seen_s = 0.0
        self._block: Block | None = None
        self._starved_s: float | None = None
        self.is_beating = True
        self._arm()
        self._sampled, self._sampled_beat = self._beat, self._beat

    @property
    def is_unseen(self) -> bool:
        """Whether the loop has been held for long, and nobody has had a look at it."""
        return perf_counter() - max(self._beat.at_s, self._seen_s) > MIN_BLOCK_S

    @guarded
    def check(self, *, is_last: bool = False) -> None:
        """Sample the loop if its beat is late, and report a block that has ended or goes on."""
        self.is_beating = self.is_beating and self.loop.is_running()
        beat, sample = self._beat, None
        is_watched = self.is_beating and not is_last
        if is_watched and perf_counter() > beat.at_s:
            sample = self._take_sample()
            self._seen_s = sample[0].at_s
        # A sample waits for no lock, as the loop moves on once this thread lets go of the GIL.
        self._looks.append((beat, sample, is_watched))
        if not self._checking.acquire(blocking=False):
            return
        try:
            while self._looks:
                beat, sample, is_watched = self._looks.popleft()
                if beat is not self._sampled_beat or not is_watched:
                    self._end_block(tail_s=min(BEAT_S, beat.at_s - BEAT_S - self._sampled.at_s))
                    self._sampled, self._sampled_beat, self._starved_s = beat, beat, None
                if sample:
                    self._add(*sample)
        finally:
            self._checking.release()

    def _arm(self) -> None:
        self._beat = self._read_clocks(ahead_s=BEAT_S)
        if self.is_beating:
            self.loop.call_later(BEAT_S, self._on_beat, context=Context())

    def _on_beat(self) -> None:
        self.is_beating = self.is_beating and self._has_work()
        self._arm()

    def _read_clocks(self, ahead_s: float = 0) -> _Clocks:
        collections = gc.get_stats()[-1]["collections"]
        return _Clocks(perf_counter() + ahead_s, self._cpu_s(), time.process_time(), collections)

    def _take_sample(self) -> _Sample:
        frame, task = sys._current_frames().get(self._thread), asyncio.current_task(self.loop)
        stack, context = stacks.of_thread(frame) if frame else ((), None)
        return self._read_clocks(), stack, stacks.context_of(task) if task else context

    def _add(self, now: _Clocks, stack: Stack, context: Context | None) -> None:
        """Give the time since the last sample to the code that this one found."""
        earlier, self._sampled = self._sampled, now
        gap_s, call = now.at_s - earlier.at_s, context.get(current) if context else None
        is_on_time = gap_s <= _MAX_SAMPLE_GAP_S
        is_waiting = context is None and is_on_time  # The loop runs no callback.
        is_in_tool = call is not None and stacks.has_servers_code(stack)
        late_s = 0 if is_on_time else _time_with_the_gil(earlier, now, is_in_tool=is_in_tool)
        if is_waiting or (self._block and self._block.call is not call):
            self._end_block()
        starved_s = self._newly_starved_s() if is_on_time else 0
        if not is_on_time:
            self._starved_s = None
        if is_waiting or _is_our_work(stack):
            return

        proven_s = gap_s - starved_s if is_on_time else late_s
        held_s = gap_s if is_on_time or proven_s > gap_s / 5 else proven_s
        age_s = now.at_s - call.started_s if call else gap_s
        block = self._block = self._block or Block(call)
        block.held_s += min(held_s, age_s)
        block.proven_s += min(proven_s, age_s)
        block.unsure_s += proven_s if is_on_time else 0
        # A late sample may have come after the code that held the GIL had returned.
        if (is_on_time or is_in_tool) and len(block.seconds_at) < _MAX_DISTINCT_STACKS:
            block.seconds_at[stack] = block.seconds_at.get(stack, 0) + held_s
        if block.is_long and block.held_s >= REPORT_AFTER_S and not block.is_reported:
            self._report(block, is_on_time)
        if block.is_long and block.held_s - block.counted_s >= PART_S:
            self._count(block)

    def _end_block(self, tail_s: float = 0) -> None:
        block, self._block = self._block, None
        if not block:
            return
        block.held_s += max(0, tail_s)
        # Linux adds up a thread's wait for a CPU only once that wait is over.
        if block.unsure_s and perf_counter() - self._sampled.at_s <= _MAX_SAMPLE_GAP_S:
            block.proven_s += max(0, tail_s) - min(self._newly_starved_s(), block.unsure_s)
        if block.is_long and not block.is_reported:
            self._report(block, False)
        if block.is_long and block.held_s - block.counted_s >= MIN_BLOCK_S:
            self._count(block)

    def _count(self, block: Block) -> None:
        call, part_s = block.call, block.held_s - block.counted_s
        block.counted_s = block.held_s
        source = (call.server.label, call.method, call.tool) if call else None
        metrics.observe(names.LOOP_BLOCKED, source or (self._server.label, None, None), part_s)
        metrics.settle_soon()

    def _newly_starved_s(self) -> float:
        """Return how long the loop's thread has waited for a CPU since the last call, on Linux."""
        earlier_s = self._starved_s
        if threading.get_ident() != self._thread:  # The server's thread reads no file for us.
            self._starved_s = scheduling.waited_for_cpu_s(self._native_thread)
        return 0 if earlier_s is None or self._starved_s is None else self._starved_s - earlier_s


def _time_with_the_gil(earlier: _Clocks, now: _Clocks, *, is_in_tool: bool) -> float:
    """Return how much of a gap, in which the watchdog could not run, is proven to be the loop's.

    The other causes of a gap are a paused or starved machine, and another thread with the GIL.
    """
    gap_s = now.at_s - earlier.at_s
    is_idle = now.process_cpu_s - earlier.process_cpu_s < gap_s / 10
    if is_in_tool and is_idle and watchdog_wake_ups.count() > gap_s * _GIL_WAITS_A_SECOND:
        return gap_s / 2  # A C call slept with the GIL. This is weaker proof than used CPU.
    has_collected = now.full_collections != earlier.full_collections
    return max(0, now.cpu_s - earlier.cpu_s - has_collected * _FULL_COLLECTION_S)


def _is_our_work(stack: Stack) -> bool:
    """Whether a stack is in our own work, or in an import that we or the SDK put off until now."""
    for caller, place in pairwise(stack):
        if place.package in ("importlib", "_frozen_importlib"):
            return stacks.is_sdk_or_ours(caller.package)
        is_catching_up = place.module == __name__
        if caller.module in _OUR_WAITS and not is_catching_up:
            return True
    return False
