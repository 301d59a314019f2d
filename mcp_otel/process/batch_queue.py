"""A bounded queue with a thread of its own, between the server and an output that may stall.

While the output keeps up, a burst loses nothing: the queue grows, and then the producer waits.
Once the output fails or stalls, a full queue drops, so the server never hangs on it.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Generic, NamedTuple, TypeVar

from mcp_otel.process.threads import background_thread

T = TypeVar("T")

_EAGER_LINGER_S = 0.05
_RECOVERY_WAIT_S = 0.05
"""How long a flush waits to see whether an output that was failing has recovered."""

on_wake_up: list[Callable[[], object]] = []
"""Each queue's thread calls these as soon as it has woken with a batch. They must not raise."""


class QueueSizes(NamedTuple):
    """A queue's sizes, in the producer's unit."""

    batch: int
    """A batch of this size is delivered without waiting for more."""
    largest_batch: int
    """A batch grows to this size when there is a backlog."""
    capacity: int
    """The queue holds this much while its output is failing or stalled."""
    burst_capacity: int
    """The queue holds this much while its output is making progress."""


class Timeouts(NamedTuple):
    """How long one delivery may take before each kind of waiter gives up on it."""

    producer_s: float
    exit_s: float
    stalled_s: float


class BatchQueue(Generic[T]):
    """Hands batches to `deliver`, which returns whether they arrived.

    A batch waits `linger_s` to fill. With `tick_s`, an idle queue delivers an empty batch at
    that interval.
    """

    def __init__(
        self,
        name: str,
        deliver: Callable[[list[T]], bool | None],
        sizes: QueueSizes,
        timeouts: Timeouts,
        *,
        linger_s: float = 0,
        tick_s: float | None = None,
    ) -> None:
        self._name, self._deliver = f"mcp-otel-{name}", deliver
        self._sizes, self._timeouts = sizes, timeouts
        self._linger_s, self._tick_s = linger_s, tick_s
        self.failing = False
        self._sending_since: float | None = None
        self.reset()

    def reset(self) -> None:
        """Start empty and without a thread, as a forked child must. A known failure is kept."""
        self.failing = self.is_troubled
        # The lock is re-entrant, since a signal handler or a finalizer may log during a `put`.
        self._lock = threading.RLock()
        self._work_ready = threading.Condition(self._lock)
        self._progress = threading.Condition(self._lock)
        self._items: deque[T] = deque()
        # Sizes are kept apart from items, because the garbage collector would track each pair.
        self._item_sizes: deque[int] = deque()
        self._size = 0
        self._thread: threading.Thread | None = None
        self._sending_since = None
        self._eager_until = 0.0
        self._delivering = self._flush_requested = self._retry_due = False

    @property
    def is_started(self) -> bool:
        """Whether the queue's thread has started."""
        return self._thread is not None

    @property
    def is_idle(self) -> bool:
        """Whether nothing is queued or on its way."""
        return not (self._items or self._delivering or self._flush_requested)

    @property
    def is_stalled(self) -> bool:
        """Whether the delivery under way has taken too long to count as progress."""
        return self._sending_for_s() > self._timeouts.stalled_s

    @property
    def is_troubled(self) -> bool:
        """Whether the output is failing or stalled."""
        return self.failing or self.is_stalled

    @property
    def queued(self) -> int:
        """How many items wait, apart from the batch that is on its way."""
        return len(self._items)

    def start(self) -> None:
        """Start the thread, which `put` otherwise does. Python 3.12 starts none during exit."""
        with self._lock:
            if self._thread is None:
                self._thread = background_thread(self._name, self._run)
                try:
                    self._thread.start()
                except RuntimeError:
                    self._thread = None

    def put(self, item: T, size: int) -> bool:
        """Queue `item`, or return False if it was dropped."""
        with self._lock:
            if self._size + size > self._sizes.capacity and not self._make_room(size):
                return False
            self._items.append(item)
            self._item_sizes.append(size)
            self._size += size
            if self._size == size or self._size - size < self._sizes.batch <= self._size:
                self.start()
                self._work_ready.notify()
        return True

    def flush_soon(self, for_s: float = 0) -> None:
        """Deliver what is queued now, and keep the wait for a batch short during `for_s`."""
        with self._lock:
            self._eager_until = max(self._eager_until, monotonic() + for_s)
            self._retry_due = True
            if self._items or self._tick_s:
                self._flush_requested = True
                self.start()
            self._work_ready.notify()

    def drain(self, since: float, deadline: float, *, waits_for_slow: bool = False) -> bool:
        """Return True once the queue is empty, or False if the output is stuck or time is up.

        `since` is when the caller began to wait. Without `waits_for_slow`, a slow output is
        abandoned, and counts as failing from then on.
        """
        with self._lock:
            while not self.is_idle:
                waited_s = monotonic() - since
                if waits_for_slow:
                    gives_up = self.failing and not (self._retry_due or self._sending_since)
                else:
                    is_slow = min(self._sending_for_s(), waited_s) > self._timeouts.exit_s
                    self.failing |= is_slow
                    gives_up = self.is_stalled or (self.failing and waited_s > _RECOVERY_WAIT_S)
                if gives_up or monotonic() >= deadline or not self._wait_for_progress():
                    return False
        return True

    def sending(self) -> None:
        """Start the clock on a delivery. `deliver` calls this as it begins to wait on its peer."""
        self._sending_since = monotonic()

    def rest(self, seconds: float, *, until_flush: bool) -> None:
        """Mark the output as failing, and sleep. `deliver` calls this before it tries again."""
        with self._lock:
            self.failing, self._sending_since, self._retry_due = True, None, False
            self._progress.notify_all()
            self._work_ready.wait_for(lambda: self._retry_due and until_flush, seconds)

    def shed(self, *, everything: bool = False) -> int:
        """Drop what the queue holds past its capacity, and return how many items that was."""
        with self._lock:
            before = len(self._items)
            while self._size > (0 if everything else self._sizes.capacity):
                self._items.pop()
                self._size -= self._item_sizes.pop()
            return before - len(self._items)

    def _sending_for_s(self) -> float:
        since = self._sending_since
        return 0 if since is None else monotonic() - since

    def _make_room(self, size: int) -> bool:
        while self._items:
            if self.is_troubled:
                return False
            if self._size + size <= self._sizes.burst_capacity:
                break
            if self._sending_for_s() > self._timeouts.producer_s or not self._wait_for_progress():
                return False
        return True

    def _wait_for_progress(self) -> bool:
        if self._thread in (None, threading.current_thread()):
            return False
        self._progress.wait(0.02)
        return True

    def _take_batch(self) -> list[T]:
        linger_s, tick_s = self._linger_s, self._tick_s
        if tick_s and monotonic() < self._eager_until:
            tick_s = min(tick_s, 2 * _EAGER_LINGER_S)
        if self._work_ready.wait_for(lambda: self._items or self._flush_requested, tick_s):
            if monotonic() < self._eager_until:
                linger_s = min(linger_s, _EAGER_LINGER_S)
            self._work_ready.wait_for(
                lambda: self._flush_requested or self._size >= self._sizes.batch, linger_s
            )
        # A batch takes several times its size once it is encoded, and may now be held for long.
        max_size = self._sizes.batch if self.failing else self._sizes.largest_batch
        batch, left = [], max(0, self._size - max_size)
        while self._size > left:
            batch.append(self._items.popleft())
            self._size -= self._item_sizes.popleft()
        return batch

    def _run(self) -> None:
        while True:
            with self._lock:
                batch = self._take_batch()
                self._delivering, self._retry_due = True, self._flush_requested
                self._flush_requested &= bool(self._items)
            for hook in on_wake_up:
                hook()
            delivered: bool | None = False
            with suppress(Exception):  # A dead thread would leave producers waiting for room.
                delivered = self._deliver(batch)
            del batch
            with self._lock:
                self._delivering, self.failing, self._sending_since = False, not delivered, None
                self._retry_due = self._flush_requested
                self._progress.notify_all()
