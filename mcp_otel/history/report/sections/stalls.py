"""Requests that blocked the event loop, that hung, or that were cancelled, and where they were."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from mcp_otel.core import names
from mcp_otel.core.text import one_line
from mcp_otel.history.files.sieve import WARNING_SEVERITY
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell, Row
from mcp_otel.history.report.health import Note
from mcp_otel.history.report.points import MetricPoint, RequestTarget
from mcp_otel.history.report.scan import EndedRequest, Scan, ScannedItem
from mcp_otel.history.report.section import Section
from mcp_otel.history.time_range import local
from mcp_otel.history.views import formatting
from mcp_otel.history.views.requests import name_matches

BLOCKED, HUNG, CANCELLED = "blocked", "hung", "cancelled"
_WHAT = {BLOCKED: "blocked the loop", HUNG: "hung", CANCELLED: "was cancelled"}
_EVENTS = {BLOCKED: names.LOOP_BLOCKED_EVENT, HUNG: names.STILL_RUNNING_EVENT}
_KINDS = {event: kind for kind, event in _EVENTS.items()}
_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)(?:\n    (.*))?', re.MULTILINE)
_LIBRARY = re.compile(r"(site|dist)-packages|[/\\]lib[/\\]python\d|\\Lib\\|^<")


@dataclass(slots=True)
class Stall:
    """One tool's stalls of one kind. The fields from `time` on are those of the longest."""

    server: str
    method: str | None
    tool: str | None
    kind: str
    count: int = 0
    longest_ms: float | None = None
    time: datetime | None = None
    trace_id: str | None = None
    span_id: str | None = None
    stacktrace: str | None = None


class Stalls(Section[Stall]):
    key, title = "stalls", "Stalls"

    def __init__(self, scan: Scan) -> None:
        self._tool = scan.tool
        self._stalls: dict[tuple[RequestTarget, str], Stall] = {}
        self._points: list[MetricPoint] = []
        scan.on_log(WARNING_SEVERITY, self._add_record)
        scan.on_failure(self._add_cancellation)
        scan.on_metric(names.LOOP_BLOCKED, self._points.append)

    def find(self) -> list[Stall]:
        # Records are limited in rate, and a killed process may have left no point.
        counted: dict[RequestTarget, int] = {}
        for point in self._points:
            target = point.target._replace(method=point.labels.get(names.METHOD, ""))
            if name_matches(target.tool, self._tool):
                counted[target] = counted.get(target, 0) + point.count
                stall = self._stall(target, BLOCKED)
                stall.count = max(stall.count, counted[target])
                longest_ms = round((point.values.largest or 0) * 1000)
                stall.longest_ms = max(stall.longest_ms or 0, longest_ms)
        return sorted(
            self._stalls.values(),
            key=lambda stall: (list(_WHAT).index(stall.kind), -(stall.longest_ms or 0)),
        )

    def rows(self) -> Iterable[Row]:
        for stall in self.findings:
            yield {
                "Server": cells.name(stall.server),
                "Request": cells.target(stall.method or "(none)", stall.tool),
                "What": Cell(_WHAT[stall.kind]),
                "Times": cells.count(stall.count),
                "Longest": cells.duration(stall.longest_ms),
                "Where": cells.prose(_where(stall.stacktrace)),
                "Trace": cells.trace(stall.trace_id, stall.span_id),
            }

    def note(self) -> str:
        if any(stall.kind == BLOCKED for stall in self.findings):
            return "While the event loop is blocked, every other request waits."
        return ""

    def health_notes(self) -> Iterable[Note]:
        for stall in self.findings:
            if event := _EVENTS.get(stall.kind):
                who = cells.target(stall.method or "code outside any request", stall.tool).text
                summary = f"{who} {_WHAT[stall.kind]}"
                if stall.longest_ms:
                    summary += f" for {formatting.duration(stall.longest_ms)}"
                shown_by = ("history", "--grep", event)
                yield Note(stall.server, summary, _where(stall.stacktrace), stall.time, shown_by)

    def _add_record(self, record: ScannedItem) -> None:
        kind = _KINDS.get(record.source["body"].get("stringValue"))
        if kind and record.get("logger") == names.SCOPE:
            self._add(record, kind, record.get(names.BLOCKED_MS))

    def _add_cancellation(self, request: EndedRequest) -> None:
        if request.outcome == names.CANCELLED and names.STACKTRACE in request.attributes:
            self._add(request, CANCELLED, request.duration_ms)

    def _add(self, record: ScannedItem, kind: str, length_ms: float | None) -> None:
        stall, stack = self._stall(record.target, kind), record.get(names.STACKTRACE)
        stall.count += 1
        is_longest = (length_ms or 0) >= (stall.longest_ms or 0)
        if is_longest:
            stall.longest_ms = length_ms
        if (is_longest and stack) or not stall.stacktrace:
            stall.time, stall.stacktrace = local(record.time_ns / 1e9), stack and str(stack)
            stall.trace_id, stall.span_id = record.ids

    def _stall(self, target: RequestTarget, kind: str) -> Stall:
        new = Stall(target.server, target.method or None, target.tool, kind)
        return self._stalls.setdefault((target, kind), new)


def _where(stacktrace: str | None) -> str:
    """Return the innermost line that is not a library's, or else the first, which is the tool's."""
    if not (frames := _FRAME.findall(stacktrace or "")):
        return ""
    own = [frame for frame in frames if not _LIBRARY.search(frame[0])]
    path, line, function, source = own[-1] if own else frames[0]
    file = path.replace("\\", "/").rpartition("/")[2]
    return one_line(f"{file}:{line} in {function}: {source}".removesuffix(": "), 200)
