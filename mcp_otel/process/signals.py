"""Intercept the signals that end a process, so that queued telemetry is flushed first.

`signal.signal` and `signal.getsignal` still show the application's own handlers. Code that chains
to the previous handler, or restores the default and raises the signal again, therefore still works.
"""

import _thread
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from time import sleep
from types import FrameType
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches

_FATAL_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]
MAX_FLUSH_BEFORE_KILL_S = 12


class Signals:
    """Calls `before_death` ahead of a default action, and `before_handler` ahead of a handler."""

    def __init__(self, before_death: Callable[[], object], before_handler: Callable[[], object]):
        self._before_death, self._before_handler = before_death, before_handler
        self._our_handler = self._handle  # Bound once, so that `is` can recognise it.
        self._app_handlers: dict[int, Any] = {}
        self._is_active = self.has_received = False
        self._forking = threading.local()

    def watch(self) -> None:
        """Start to intercept signals. Python allows that only in the main thread."""
        if self._is_active or threading.current_thread() is not threading.main_thread():
            return
        if patches.apply(
            patch_table.SIGNALS, signal=self._wrap_signal, getsignal=self._wrap_getsignal
        ):
            self._intercept(True)

    def before_fork(self) -> None:
        """Block the signals: Python loses one that reaches a child which still has our handler."""
        self._forking.mask = None
        if self._is_active:
            self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _FATAL_SIGNALS)

    def after_fork(self, *, in_child: bool) -> None:
        """Unblock the signals. A child stops intercepting, so SIGTERM kills it even in C code."""
        self.has_received &= not in_child
        try:
            if in_child and self._is_active:
                self._intercept(False)
        finally:
            if (mask := getattr(self._forking, "mask", None)) is not None:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _intercept(self, is_active: bool) -> None:
        self._is_active = is_active
        for number in _FATAL_SIGNALS:
            handler = signal.getsignal(number)
            if _can_intercept(handler):
                signal.signal(number, handler)

    def _wrap_signal(self, stock: Any) -> Any:
        @wraps(stock)  # Pools pickle `signal.signal` by name, as their workers' initializer.
        def set_handler(number: int, handler: Any) -> Any:
            intercepts = self._is_active and number in _FATAL_SIGNALS and _can_intercept(handler)
            earlier, self._app_handlers[number] = self._app_handlers.get(number), handler
            try:
                previous = stock(number, self._our_handler if intercepts else handler)
            except Exception:
                self._app_handlers[number] = earlier
                raise
            return earlier if previous is self._our_handler else previous

        return set_handler

    def _wrap_getsignal(self, stock: Any) -> Any:
        @wraps(stock)
        def get_handler(number: int) -> Any:
            found = stock(number)
            return self._app_handlers[number] if found is self._our_handler else found

        return get_handler

    def _handle(self, number: int, frame: FrameType | None) -> None:
        handler, self.has_received = self._app_handlers[number], True
        if callable(handler):
            self._before_handler()
            handler(number, frame)
            return
        self._is_active = False
        signal.signal(number, signal.SIG_DFL)
        # The signal may have interrupted code that holds a lock which the flush needs.
        with suppress(RuntimeError):  # Python 3.12 starts no thread during exit.
            _thread.start_new_thread(_kill_later, (number,))
        try:
            self._before_death()
        finally:
            signal.raise_signal(number)


def _can_intercept(handler: object) -> bool:
    # PID 1 ignores a signal that has no handler, and so would ignore ours when raised again.
    return callable(handler) or (handler == signal.SIG_DFL and os.getpid() != 1)


def _kill_later(number: int) -> None:
    sleep(MAX_FLUSH_BEFORE_KILL_S)
    os.kill(os.getpid(), number)
