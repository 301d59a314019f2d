"""Deliver what is queued however the process ends, within the 2 s that a host waits."""

import atexit
import os
import signal
import threading
from collections.abc import Callable
from time import monotonic
from types import FrameType
from typing import Any, NoReturn

from mcp_otel.export.outlet import outlets
from mcp_otel.runtime import stderr, streams
from mcp_otel.runtime.diagnostics import guarded, say_once
from mcp_otel.telemetry import metrics

_EXPORT_S = 1.4
_STDERR_S = 0.2

last_words: list[Callable[[], None]] = []
"""Called when the process is about to end, to write what is still pending."""


def install() -> None:
    """Flush at a normal exit, on `os._exit` (which ends forked workers) and on signals."""
    atexit.register(flush, exiting=True)  # stderr has a hook of its own, which runs after this.
    exit_now = os._exit

    def flush_and_exit(status: int) -> NoReturn:
        try:
            flush(exiting=True)
        finally:
            exit_now(status)

    os._exit = flush_and_exit
    _watch(signal.SIGTERM)


def watch_signals() -> None:
    """Get in front of handlers that were set since `install`.

    SIGINT waits until now, as asyncio installs its handler only if it finds the default one.
    """
    _watch(signal.SIGTERM)
    if outlets:
        _watch(signal.SIGINT)


@guarded
def flush(*, exiting: bool = False) -> None:
    """Wait for every output at once, and give up on one that has stalled."""
    deadline = monotonic() + _EXPORT_S
    for write in last_words if exiting else ():
        write()
    metrics.settle()
    streams.flush()
    for pump in (stderr.pump, *(outlet.pump for outlet in outlets)):
        pump.hurry()
    late = [outlet for outlet in outlets if not outlet.pump.wait(deadline, exiting=exiting)]
    if late and exiting:
        say_once(
            f"the last telemetry did not reach {late[0].trouble()} before exit. "
            "Run `mcp-otel check` to find the cause."
        )
    stderr.flush(max(0, deadline - monotonic()) + _STDERR_S, exiting=exiting)


class _FlushFirst:
    """Flushes, then does what the signal would have done without us."""

    def __init__(self, previous: Any) -> None:
        self._previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self._previous):
            flush()
            self._previous(number, frame)
        elif signal.getsignal(number) is self:  # Not when a later handler chains to this one.
            signal.signal(number, signal.SIG_DFL)
            flush(exiting=True)
            signal.raise_signal(number)


def _watch(number: int) -> None:
    previous = signal.getsignal(number)
    # PID 1 ignores a signal that has no handler, and so would ignore ours when raised again.
    is_fatal = previous == signal.SIG_DFL and os.getpid() != 1
    is_foreign = callable(previous) and not isinstance(previous, _FlushFirst)
    if (is_fatal or is_foreign) and threading.current_thread() is threading.main_thread():
        signal.signal(number, _FlushFirst(previous))
