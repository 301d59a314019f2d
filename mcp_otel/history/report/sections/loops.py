"""Tools that a caller called again and again with the same arguments, alone or in turns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from mcp_otel.core import names
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.points import MetricPoint, RequestTarget
from mcp_otel.history.report.scan import EndedRequest, Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.time_range import local
from mcp_otel.history.views.requests import name_matches

MIN_REPEATS = 3
"""Fewer repeats are ordinary retries, so only the JSON has them."""


@dataclass(slots=True)
class Loop:
    """The repeats of one tool. The optional fields describe its longest run, if that was traced."""

    server: str
    tool: str
    repeated_calls: int
    longest_run: int | None = None
    caller: str | None = None
    time: datetime | None = None
    trace_id: str | None = None
    period: int | None = None
    """How many calls take turns in that run."""


class Loops(Section[Loop]):
    key, title = "loops", "Loops"

    def __init__(self, scan: Scan) -> None:
        self._tool = scan.tool
        self._repeats: Counter[RequestTarget] = Counter()
        self._longest_runs: dict[RequestTarget, EndedRequest] = {}
        scan.on_metric(names.REPEATED_CALLS, self._add_repeats)
        scan.on_request(self._add_request)

    def find(self) -> list[Loop]:
        return [self._loop(target, count) for target, count in (+self._repeats).most_common()]

    def rows(self) -> Iterable[Row]:
        for loop in self.findings:
            takes_turns = (loop.period or 1) > 1
            if loop.repeated_calls < MIN_REPEATS and not takes_turns:
                continue
            yield {
                "Server": cells.name(loop.server),
                "Tool": cells.target(None, loop.tool),
                "Repeats": cells.count(loop.repeated_calls),
                "Longest run": cells.count(loop.longest_run),
                "Calls in turn": cells.count(loop.period if takes_turns else None),
                "At": cells.time(loop.time),
                "Trace": cells.trace(loop.trace_id),
            }

    def note(self) -> str:
        return "The same tool and arguments, again and again."

    def _add_repeats(self, point: MetricPoint) -> None:
        if name_matches(point.target.tool, self._tool):
            self._repeats[point.target] += point.count

    def _add_request(self, request: EndedRequest) -> None:
        if names.REPEATS in request.attributes and request.get(names.RESULT_TYPE) != "task":
            length, longest = _run_length(request), self._longest_runs.get(request.target)
            if not longest or length > _run_length(longest):
                self._longest_runs[request.target] = request

    def _loop(self, target: RequestTarget, repeats: int) -> Loop:
        loop = Loop(target.server, target.tool or names.OTHER, repeats)
        if last_call := self._longest_runs.get(target):
            loop.longest_run, loop.caller = _run_length(last_call), last_call.get(names.CALLER)
            loop.period = last_call.get(names.REPEAT_PERIOD) or 1
            loop.time, loop.trace_id = local(last_call.time_ns / 1e9), last_call.ids[0]
        return loop


def _run_length(request: EndedRequest) -> int:
    return int(request.attributes[names.REPEATS]["intValue"])
