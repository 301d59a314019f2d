"""Stand in front of the signals that end a process, without the application seeing us.

`signal.signal` and `signal.getsignal` go on showing the application's own handlers. So code that
chains to the previous handler, or restores the default and raises again, does as it always did.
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

_ENDING = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]
MAX_ENDING_S = 12


class Signals:
    """Calls `before_death` ahead of a default action, and `before_handler` ahead of a handler."""

    def __init__(self, before_death: Callable[[], object], before_handler: Callable[[], object]):
        self._before_death, self._before_handler = before_death, before_handler
        self._ours = self._handle  # One object, so that it can be recognised.
        self._theirs: dict[int, Any] = {}
        self._is_on = False
        self._forking = threading.local()

    def watch(self) -> None:
        """Start to stand in front. Only the main thread can, so in another this does nothing."""
        if self._is_on or threading.current_thread() is not threading.main_thread():
            return
        if patches.apply(patch_table.SIGNALS, signal=self._setting, getsignal=self._getting):
            patches.on_undo(patch_table.SIGNALS, self.step_aside)
            self._switch(True)

    def step_aside(self) -> None:
        """Leave each signal to the application's own handler or the default."""
        if self._is_on:
            self._switch(False)

    def before_fork(self) -> None:
        """Python forgets a signal that reaches a child which still has our handler. Hold it."""
        is_on = self._is_on
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING) if is_on else None

    def after_fork(self, *, in_child: bool) -> None:
        """A worker that is stuck in C code must still die of SIGTERM."""
        try:
            if in_child:
                self.step_aside()
        finally:
            if (mask := getattr(self._forking, "mask", None)) is not None:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _switch(self, is_on: bool) -> None:
        self._is_on = is_on
        for number in _ENDING:
            handler = signal.getsignal(number)
            if _can_precede(handler):
                signal.signal(number, handler)

    def _setting(self, stock: Any) -> Any:
        @wraps(stock)  # Pools pickle it by name, as the initializer of their workers.
        def set_handler(number: int, handler: Any) -> Any:
            precedes = self._is_on and number in _ENDING and _can_precede(handler)
            earlier, self._theirs[number] = self._theirs.get(number), handler
            try:
                previous = stock(number, self._ours if precedes else handler)
            except Exception:
                self._theirs[number] = earlier
                raise
            return earlier if previous is self._ours else previous

        return set_handler

    def _getting(self, stock: Any) -> Any:
        @wraps(stock)
        def get_handler(number: int) -> Any:
            found = stock(number)
            return self._theirs[number] if found is self._ours else found

        return get_handler

    def _handle(self, number: int, frame: FrameType | None) -> None:
        handler = self._theirs[number]
        if callable(handler):
            self._before_handler()
            handler(number, frame)
            return
        self._is_on = False
        signal.signal(number, signal.SIG_DFL)
        # The signal may have interrupted code that holds a lock which the flush needs.
        with suppress(RuntimeError):  # Python 3.12 starts no thread during exit.
            _thread.start_new_thread(_kill_later, (number,))
        try:
            self._before_death()
        finally:
            signal.raise_signal(number)


def _can_precede(handler: object) -> bool:
    # PID 1 ignores a signal that has no handler, and so would ignore ours when raised again.
    return callable(handler) or (handler == signal.SIG_DFL and os.getpid() != 1)


def _kill_later(number: int) -> None:
    sleep(MAX_ENDING_S)
    os.kill(os.getpid(), number)
