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


def _count(call: CallView, entry: _Entry, now_s: float) -> None:
    since_s, entry.counted_until_s = entry.counted_until_s, now_s
    if call.method == LISTEN or now_s <= since_s:  # A subscription is meant to stay open.
        return
    source = call.server.label, call.method, call.tool
    due_s = call.started_s + call.waited_s + OVERDUE_AFTER_S
    overdue_s = 0 if call.waiting_for_people else max(0, now_s - max(since_s, due_s))
    metrics.count(names.IN_FLIGHT, (*source, None), now_s - since_s - overdue_s)
    if overdue_s:
        metrics.count(names.IN_FLIGHT, (*source, "true"), overdue_s)
