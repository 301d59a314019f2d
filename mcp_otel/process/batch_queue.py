"""A bounded queue with a thread of its own, between the server and an output that may stall.

While the output keeps up, a burst loses nothing: the queue grows, and then the producer waits.
Once the output fails or stalls, a full queue drops, so the server never hangs on it.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from time import monotonic
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

_EAGER_LINGER_S = 0.05
_LAST_TRY_S = 0.05
"""How long a flush waits to see whether an output that was failing has mended."""


class QueueSizes(NamedTuple):
    """A queue's sizes, in the producer's unit."""

    batch: int
    """This much leaves without lingering."""
    largest_batch: int
    """This much leaves at once when there is a backlog."""
    capacity: int
    """What the queue holds while its output is failing or stalled."""
    burst_capacity: int
    """What it holds while its output is moving."""


class Timeouts(NamedTuple):
    """How long one delivery may take before each kind of waiter gives up on it."""

    producer_s: float
    exit_s: float
    stalled_s: float


class BatchQueue(Generic[T]):
    """Hands batches to `deliver`, which returns whether they arrived.

    A batch waits `linger_s` to fill. With `tick_s`, an idle pump delivers an empty batch that
    often.
    """

    def __init__(
        self,
        name: str,
        deliver: Callable[[list[T]], bool | None],
        sizes: QueueSizes,
        patience: Timeouts,
        *,
        linger_s: float = 0,
        tick_s: float | None = None,
    ) -> None:
        self._name, self._deliver = f"mcp-otel-{name}", deliver
        self._sizes, self._patience = sizes, patience
        self._linger_s, self._tick_s = linger_s, tick_s
        self.failing = False
        self._sending_since: float | None = None
        self.reset()

    def reset(self) -> None:
        """Start empty and without a thread, as a forked child must. It knows of a failure."""
        self.failing = self.is_troubled
        # Re-entrant, since a signal handler or a finalizer may log in the middle of a put.
        self._lock = threading.RLock()
        self._work = threading.Condition(self._lock)
        self._progress = threading.Condition(self._lock)
        self._items: deque[T] = deque()
        self._item_sizes: deque[int] = deque()  # Not in pairs, which the garbage collector tracks.
        self._size = 0
        self._thread: threading.Thread | None = None
        self._sending_since = None
        self._eager_until = 0.0
        self._delivering = self._hurried = self._woken = False

    @property
    def is_started(self) -> bool:
        """Whether the pump has its thread."""
        return self._thread is not None

    @property
    def is_idle(self) -> bool:
        """Whether nothing is queued or on its way."""
        return not (self._items or self._delivering or self._hurried)

    @property
    def is_stalled(self) -> bool:
        """Whether the delivery under way has taken too long to count as moving."""
        return self._sending_for_s() > self._patience.stalled_s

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
                self._thread = threading.Thread(
                    target=Context().run, args=(self._run,), name=self._name, daemon=True
                )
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
                self._work.notify()
        return True

    def flush_soon(self, for_s: float = 0) -> None:
        """Deliver what is queued now, and hardly linger for the next `for_s`."""
        with self._lock:
            self._eager_until = max(self._eager_until, monotonic() + for_s)
            self._woken = True
            if self._items or self._tick_s:
                self._hurried = True
                self.start()
            self._work.notify()

    def drain(self, since: float, deadline: float, *, waits_for_slow: bool = False) -> bool:
        """Return True once all is worked off, or False if the output is not moving or time is up.

        `since` is when the caller began to wait. Unless it `waits_for_slow`, a slow output is given
        up on, and counts as failing from then on.
        """
        with self._lock:
            while not self.is_idle:
                waited_s = monotonic() - since
                if waits_for_slow:
                    gives_up = self.failing and not (self._woken or self._sending_since)
                else:
                    is_slow = min(self._sending_for_s(), waited_s) > self._patience.exit_s
                    self.failing |= is_slow
                    gives_up = self.is_stalled or (self.failing and waited_s > _LAST_TRY_S)
                if gives_up or monotonic() >= deadline or not self._wait_for_progress():
                    return False
        return True

    def sending(self) -> None:
        """For `deliver` to call when it starts to depend on the other side."""
        self._sending_since = monotonic()

    def rest(self, seconds: float, *, until_flush: bool) -> None:
        """For `deliver` to call between a failure and its next try."""
        with self._lock:
            self.failing, self._sending_since, self._woken = True, None, False
            self._progress.notify_all()
            self._work.wait_for(lambda: self._woken and until_flush, seconds)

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
            if self._sending_for_s() > self._patience.producer_s or not self._wait_for_progress():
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
        if self._work.wait_for(lambda: self._items or self._hurried, tick_s):
            if monotonic() < self._eager_until:
                linger_s = min(linger_s, _EAGER_LINGER_S)
            self._work.wait_for(lambda: self._hurried or self._size >= self._sizes.batch, linger_s)
        # A batch takes several times its size once it is encoded, and may now be held for long.
        most = self._sizes.batch if self.failing else self._sizes.largest_batch
        batch, left = [], max(0, self._size - most)
        while self._size > left:
            batch.append(self._items.popleft())
            self._size -= self._item_sizes.popleft()
        return batch

    def _run(self) -> None:
        while True:
            with self._lock:
                batch = self._take_batch()
                self._delivering, self._woken = True, self._hurried
                self._hurried &= bool(self._items)
            delivered: bool | None = False
            with suppress(Exception):  # A dead thread would leave producers waiting for room.
                delivered = self._deliver(batch)
            del batch
            with self._lock:
                self._delivering, self.failing, self._sending_since = False, not delivered, None
                self._woken = self._hurried
                self._progress.notify_all()
