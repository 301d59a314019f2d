"""Requests that were in flight when their process was killed, or that are still running."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell, Row
from mcp_otel.history.report.health import Note
from mcp_otel.history.report.scan import EndedRequest, Scan
from mcp_otel.history.report.section import Example, Section
from mcp_otel.history.time_range import local
from mcp_otel.history.views import formatting
from mcp_otel.history.views.requests import name_matches

MAX_CUT_SHORT = 1000
_LONG_WAIT_S = 10
KILLED, RUNNING = "killed", "running"
_ENDING_CELLS = {
    KILLED: Cell("was killed", tone=names.CRASHED),
    RUNNING: Cell("is still running"),
}


@dataclass(slots=True)
class UnfinishedCall(Example):
    """A request that began at `time`. `ending` says what became of its process."""

    ending: str
    pid: int | None
    last_seen: datetime


class Unfinished(Section[UnfinishedCall]):
    """Only state files list these. A request whose end was recorded is among the failures."""

    key, title = "unfinished", "Unfinished calls"

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._cut_short: list[UnfinishedCall] = []
        scan.on_failure(self._add)

    @property
    def killed_services(self) -> list[str]:
        """The service of each selected process that left their state file behind."""
        return self._state_files[1]

    def find(self) -> list[UnfinishedCall]:
        in_flight, _ = self._state_files
        calls = [call for call in in_flight if not _is_among(call, self._cut_short)]
        return sorted(calls, key=lambda call: call.time, reverse=True)

    def rows(self) -> Iterable[Row]:
        for call in self.findings:
            yield {
                "Server": cells.name(call.server),
                "Request": cells.target(call.method, call.tool),
                "Began": cells.time(call.time),
                "Its process": _ENDING_CELLS[call.ending],
                "PID": cells.name(call.pid),
                "Trace": cells.trace(call.trace_id, call.span_id),
            }

    def health_notes(self) -> Iterable[Note]:
        for call in self.findings:
            waited_s = self._scan.history.time_range.shown_until_s - call.time.timestamp()
            if call.ending == RUNNING and waited_s >= _LONG_WAIT_S:
                target = cells.target(call.method, call.tool).text
                summary = f"{target} is still running after {formatting.duration(waited_s * 1000)}"
                yield Note(call.server, summary, time=call.time, shown_by=("report",))

    def _add(self, request: EndedRequest) -> None:
        if request.is_duplicate or len(self._cut_short) >= MAX_CUT_SHORT:
            return
        if request.cause == Cause.SERVER_KILLED:
            end_s = request.time_ns / 1e9
            began = local(end_s - request.duration_ms / 1000)
            call = UnfinishedCall(*request.target, began, *request.ids, KILLED, None, local(end_s))
            self._cut_short.append(call)

    @cached_property
    def _state_files(self) -> tuple[list[UnfinishedCall], list[str]]:
        """The calls that the state files list, and the service of each killed process."""
        scan, history = self._scan, self._scan.history
        calls: list[UnfinishedCall] = []
        killed, until_s = list[str](), history.time_range.until_s
        for state, is_alive, last_seen_s in history.unclosed:
            with history.skipping_a_torn_line():
                if not is_alive and name_matches(state["service"], scan.server):
                    killed.append(str(state["service"]))
                calls.extend(
                    UnfinishedCall(
                        server=str(call["server"]),
                        method=call["method"],
                        tool=call["tool"],
                        time=local(float(call["start_s"])),
                        trace_id=call["trace_id"],
                        span_id=call["span_id"],
                        ending=RUNNING if is_alive else KILLED,
                        pid=state["pid"],
                        last_seen=local(min(until_s, last_seen_s)),
                    )
                    for call in state["in_flight"]
                    if float(call["start_s"]) < until_s
                    and name_matches(call["server"], scan.server)
                    and name_matches(call["tool"], scan.tool)
                )
        return calls, killed


def _is_among(call: UnfinishedCall, others: list[UnfinishedCall]) -> bool:
    """If an instrumented server is killed behind the proxy, both of them report its calls."""
    return any(
        (other.server, other.tool, other.ending) == (call.server, call.tool, call.ending)
        and abs((other.time - call.time).total_seconds()) < 1
        for other in others
    )
