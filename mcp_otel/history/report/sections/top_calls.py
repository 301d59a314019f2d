"""The slowest calls, and the calls with the largest results."""

import heapq
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from mcp_otel.core import names
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.points import RequestTarget
from mcp_otel.history.report.scan import EndedRequest, Scan
from mcp_otel.history.report.section import Example, Section
from mcp_otel.history.report.sections.usage import WORK_METHODS
from mcp_otel.history.time_range import local

MAX_CALLS = 10
MAX_CALLS_PER_TOOL = 3
SLOW_MS, LARGE_BYTES = 1000, 40_000
"""The tables begin at a wait that a person notices, and at about 10,000 tokens."""


@dataclass(slots=True)
class TopCall(Example):
    """One of the slowest calls, or one of those with the largest results."""

    outcome: str
    duration_ms: float
    result_bytes: int | None
    rounds: int | None


@dataclass(order=True, slots=True)
class _Ranked:
    rank: float
    time_ns: int
    call: TopCall = field(compare=False)


class _TopCalls(Section[TopCall]):
    def __init__(self, scan: Scan) -> None:
        self._heaps: defaultdict[RequestTarget, list[_Ranked]] = defaultdict(list)
        self._rank_to_beat: defaultdict[RequestTarget, float] = defaultdict(lambda: -1)
        scan.on_request(self._add)

    @abstractmethod
    def _add(self, request: EndedRequest) -> None:
        """Call `_keep` if the request beats its target's rank."""

    @abstractmethod
    def _stands_out(self, call: TopCall) -> bool:
        """Say whether a call is worth a row. The JSON has the others too."""

    def find(self) -> list[TopCall]:
        entries = (entry for heap in self._heaps.values() for entry in heap)
        return [entry.call for entry in heapq.nlargest(MAX_CALLS, entries)]

    def rows(self) -> Iterable[Row]:
        for call in filter(self._stands_out, self.findings):
            yield {
                "Server": cells.name(call.server),
                "Request": cells.target(call.method, call.tool),
                "Duration": cells.duration(call.duration_ms),
                "Rounds": cells.count(call.rounds),
                "Result": cells.size(call.result_bytes),
                "Outcome": cells.outcome(None if call.outcome == names.OK else call.outcome),
                "At": cells.time(call.time),
                "Trace": cells.trace(call.trace_id, call.span_id),
            }

    def _keep(self, request: EndedRequest, rank: float) -> None:
        heap = self._heaps[request.target]
        # A call counts once, at the end of its last round or of its task.
        is_final = request.get(names.RESULT_TYPE) in (None, "complete")
        if request.target.method not in WORK_METHODS or not is_final:
            return
        call = TopCall(
            *(*request.target, local(request.time_ns / 1e9), *request.ids),
            outcome=request.outcome,
            duration_ms=round(_duration_ms(request), 3),
            result_bytes=request.get(names.RESULT_BYTES),
            rounds=request.get(names.ROUND),
        )
        heapq.heappush(heap, _Ranked(rank, request.time_ns, call))
        if len(heap) > MAX_CALLS_PER_TOOL:
            heapq.heappop(heap)
        if len(heap) == MAX_CALLS_PER_TOOL:
            self._rank_to_beat[request.target] = heap[0].rank


class SlowestCalls(_TopCalls):
    key, title = "slowest_calls", "Slowest calls"

    def _stands_out(self, call: TopCall) -> bool:
        return call.duration_ms >= SLOW_MS

    def _add(self, request: EndedRequest) -> None:
        duration_ms = _duration_ms(request)
        if duration_ms >= 0 and duration_ms > self._rank_to_beat[request.target]:
            self._keep(request, duration_ms)


class LargestResults(_TopCalls):
    key, title = "largest_results", "Largest results"

    def _stands_out(self, call: TopCall) -> bool:
        return (call.result_bytes or 0) >= LARGE_BYTES

    def _add(self, request: EndedRequest) -> None:
        stored = request.attributes.get(names.RESULT_BYTES)
        size = int(stored["intValue"]) if stored else -1
        if size > self._rank_to_beat[request.target]:
            self._keep(request, size)


def _duration_ms(request: EndedRequest) -> float:
    """Return the time that the percentiles count: all rounds, and no wait for a person."""
    is_stated = names.DURATION_MS in request.attributes
    return float(request.get(names.DURATION_MS)) if is_stated else request.duration_ms
