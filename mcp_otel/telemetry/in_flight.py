"""The requests that are being served now, and the time that they spend at it."""

from collections.abc import Callable, Collection
from time import perf_counter

from mcp_otel.core import names
from mcp_otel.core.protocol import LISTEN
from mcp_otel.core.request import CallView
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import metrics

OVERDUE_AFTER_S = 60.0


class _InFlight(ProcessState):
    def __init__(self) -> None:
        self.cancels: dict[CallView, Callable[[], None]] = {}
        self.last_ended_s: float | None = None
        metrics.before_hand_over(self._count_all)

    def finish(self) -> None:
        """A tool that hangs until the host kills the server is the one whose span matters most."""
        for cancel in list(self.cancels.values()):
            cancel()

    def forked(self) -> None:
        for request in self.cancels:
            request.listener, request.done = None, True
        self.cancels.clear()

    def _count_all(self) -> None:
        now_s = perf_counter()
        for request in list(self.cancels):
            # A quick one is counted when it ends, so that many at once cost no more than a few.
            if now_s - request.counted_until_s > 0.5:
                _count(request, now_s)


_in_flight = runtime.state(_InFlight)


def requests() -> Collection[CallView]:
    """Return the requests in flight. It changes as they come and go, so copy it to go through."""
    return _in_flight.cancels


def idle_for_s() -> float:
    """Return the time since the last request ended; 0 before the first and during any."""
    since = _in_flight.last_ended_s
    return 0 if since is None or _in_flight.cancels else perf_counter() - since


def add(request: CallView, cancel: Callable[[], None]) -> None:
    """Take note of a request. `cancel` is called if the process ends before it does."""
    _in_flight.cancels[request] = cancel


def remove(request: CallView) -> bool:
    """Take note of a request's end, and return whether it was still in flight."""
    if _in_flight.cancels.pop(request, None) is None:
        return False
    now_s = _in_flight.last_ended_s = perf_counter()
    _count(request, now_s)
    return True


def _count(request: CallView, now_s: float) -> None:
    since_s, request.counted_until_s = request.counted_until_s, now_s
    if request.method == LISTEN or now_s <= since_s:  # That one is meant to stay open.
        return
    source = request.server.label, request.method, request.tool
    due_s = request.started_s + request.waited_s + OVERDUE_AFTER_S
    overdue_s = 0 if request.waiting_for_people else max(0, now_s - max(since_s, due_s))
    metrics.count(names.IN_FLIGHT, (*source, None), now_s - since_s - overdue_s)
    if overdue_s:
        metrics.count(names.IN_FLIGHT, (*source, "true"), overdue_s)
