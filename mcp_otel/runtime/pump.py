"""A bounded queue with a thread of its own, between the server and an output that may stall.

While the output keeps up, a full queue makes the producer wait, so a burst loses nothing.
Once the output fails or stalls, a full queue drops, so the server never hangs on it.
"""

import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from time import monotonic
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_STALLED_AT_EXIT_S = 1.0
_pumps: list["Pump[Any]"] = []


class Pump(Generic[T]):
    """Hands batches to `deliver`, which returns whether they arrived and never raises.

    `capacity` and `batch` are in the producer's unit of size. A batch waits `linger_s` to fill.
    With `tick_s`, an idle pump delivers an empty batch that often. A delivery that has been
    sending for `patience_s` counts as stalled.
    """

    def __init__(
        self,
        name: str,
        deliver: Callable[[list[T]], bool | None],
        *,
        capacity: int,
        batch: int,
        linger_s: float,
        patience_s: float,
        tick_s: float | None = None,
    ) -> None:
        self._name, self._deliver = f"mcp-otel-{name}", deliver
        self._capacity, self._batch = capacity, batch
        self._linger_s, self._patience_s, self._tick_s = linger_s, patience_s, tick_s
        self.reset()
        _pumps.append(self)

    def reset(self) -> None:
        """Start empty and without a thread, as a forked child must."""
        # Re-entrant, since a signal handler or a finalizer may log in the middle of a put.
        self._lock = threading.RLock()
        self._work = threading.Condition(self._lock)
        self._progress = threading.Condition(self._lock)
        self._items: deque[T] = deque()
        self._sizes: deque[int] = deque()  # Not in pairs, which the garbage collector tracks.
        self._size = 0
        self._thread: threading.Thread | None = None
        self._sending_since: float | None = None
        self._delivering = self._hurried = self._failing = self._exiting = False

    def start(self) -> None:
        """Start the thread, which `put` otherwise does. Python 3.12 starts none during exit."""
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
            while self._size + size > self._capacity and self._items:
                if self._failing or not self._wait_for_progress(self._patience_s):
                    return False
            self._items.append(item)
            self._sizes.append(size)
            self._size += size
            if self._size == size or self._size - size < self._batch <= self._size:
                self.start()
                self._work.notify()
        if self._exiting and not self._failing:
            self.hurry()
            self.wait(monotonic() + _STALLED_AT_EXIT_S)
        return True

    def sending(self) -> None:
        """For `deliver` to call when it starts to depend on the other side."""
        self._sending_since = monotonic()

    def hurry(self) -> None:
        """Deliver what is queued now, without lingering."""
        with self._lock:
            if self._items or self._tick_s:
                self._hurried = True
                self._work.notify()

    def wait(self, deadline: float, *, exiting: bool = False) -> bool:
        """Return True once the queue is worked off, or False at a stall or at `deadline`.

        After `exiting`, nobody will wait again, so each later `put` waits for itself.
        """
        with self._lock:
            self._exiting |= exiting
            while self._items or self._delivering or self._hurried:
                if monotonic() >= deadline or not self._wait_for_progress(_STALLED_AT_EXIT_S):
                    return False
        return True

    def _wait_for_progress(self, patience_s: float) -> bool:
        since = self._sending_since
        if self._thread in (None, threading.current_thread()):
            return False
        if since is not None and monotonic() - since > patience_s:
            return False
        self._progress.wait(0.02)
        return True

    def _run(self) -> None:
        while True:
            with self._lock:
                if self._work.wait_for(lambda: self._items or self._hurried, self._tick_s):
                    self._work.wait_for(
                        lambda: self._hurried or self._size >= self._batch, self._linger_s
                    )
                batch, left = [], max(0, self._size - self._batch)
                while self._size > left:
                    batch.append(self._items.popleft())
                    self._size -= self._sizes.popleft()
                self._hurried &= bool(self._items)
                self._delivering = True
            delivered: bool | None = False
            with suppress(Exception):  # A dead thread would leave producers waiting for room.
                delivered = self._deliver(batch)
            del batch
            with self._lock:
                self._delivering, self._failing, self._sending_since = False, not delivered, None
                self._progress.notify_all()


def after_fork(reset: Callable[[], object]) -> None:
    """Have `reset` called in a forked child, on platforms that fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def _reset_all() -> None:
    for pump in _pumps:
        pump.reset()


after_fork(_reset_all)
