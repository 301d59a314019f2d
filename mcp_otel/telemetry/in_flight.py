"""Keep track of the requests that are being served now, and count their time in flight."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from time import perf_counter

from mcp_otel.core import names
from mcp_otel.core.protocol import LISTEN
from mcp_otel.core.request import CallView
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import metrics

OVERDUE_AFTER_S = 60.0
"""A request is hung after this long with no report of progress. Waits for a person are left out."""
_MEANT_TO_WAIT = (LISTEN, "tasks/result")


@dataclass(slots=True)
class _Entry:
    cancel: Callable[[], None]
    counted_until_s: float


class _InFlight(ProcessState):
    def __init__(self) -> None:
        self.entries: dict[CallView, _Entry] = {}
        self.last_ended_s: float | None = None
        metrics.before_hand_over(self._count_all)

    def finish(self) -> None:
        """End each request, as the span of a tool that hangs until the exit matters most."""
        for entry in list(self.entries.values()):
            entry.cancel()

    def forked(self) -> None:
        for call in self.entries:
            call.abandon()
        self.entries.clear()

    def _count_all(self) -> None:
        now_s = perf_counter()
        for call, entry in list(self.entries.items()):
            # A quick request is counted only when it ends, so that many at once cost little.
            if now_s - entry.counted_until_s > 0.5:
                _count(call, entry, now_s)


_in_flight = runtime.state(_InFlight)


def requests() -> Collection[CallView]:
    """Return a live view of the requests in flight. Copy it before iterating."""
    return _in_flight.entries


def idle_for_s() -> float:
    """Return the time since the last request ended; 0 before the first and during any."""
    since = _in_flight.last_ended_s
    return 0 if since is None or _in_flight.entries else perf_counter() - since


def add(call: CallView, cancel: Callable[[], None]) -> None:
    """Take note of a request. `cancel` is called if the process ends before it does."""
    _in_flight.entries[call] = _Entry(cancel, call.started_s)


def remove(call: CallView) -> bool:
    """Take note of a request's end, and return whether it was still in flight."""
    if (entry := _in_flight.entries.pop(call, None)) is None:
        return False
    now_s = _in_flight.last_ended_s = perf_counter()
    _count(call, entry, now_s)
    return True


def overdue_s(call: CallView, now_s: float) -> float:
    """Return how long a request has counted as hung, or 0 if it does not."""
    due_s = call.started_s + call.waited_s + call.progressed_after_s + OVERDUE_AFTER_S
    if now_s <= due_s or call.waiting_for_people or call.task or call.method in _MEANT_TO_WAIT:
        return 0
    return now_s - due_s


def _count(call: CallView, entry: _Entry, now_s: float) -> None:
    since_s, entry.counted_until_s = entry.counted_until_s, now_s
    if call.method == LISTEN or now_s <= since_s:  # A subscription is meant to stay open.
        return
    source = call.server.label, call.method, call.tool
    hung_s = min(overdue_s(call, now_s), now_s - since_s)
    metrics.count(names.IN_FLIGHT, (*source, None), now_s - since_s - hung_s)
    if hung_s:
        metrics.count(names.IN_FLIGHT, (*source, "true"), hung_s)
