"""Judge each server's health, from its starts, its ends and its latest requests."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import HANDSHAKE
from mcp_otel.core.text import counted
from mcp_otel.history.otlp.items import Json, attributes_of
from mcp_otel.history.report import cells, health
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.health import Health, Note
from mcp_otel.history.report.points import MetricPoint, RequestTarget
from mcp_otel.history.report.scan import EndedRequest, Scan, ScannedItem
from mcp_otel.history.report.section import Section
from mcp_otel.history.report.sections.failures import DEATHS, FailureGroup, Failures
from mcp_otel.history.report.sections.unfinished import KILLED, Unfinished
from mcp_otel.history.report.sections.usage import WORK_METHODS, WORST_FIRST
from mcp_otel.history.report.server_ends import ServerEnd, end_of, is_first_handshake
from mcp_otel.history.time_range import local
from mcp_otel.history.views import left_behind
from mcp_otel.history.views.requests import is_ordinary_end, name_matches

_SECOND_NS = 10**9
_time = attrgetter("time_ns")
_FAULTS = (names.CRASHED, names.FAILED)


@dataclass(slots=True)
class _Timeline:
    """When things happened to one server, in nanoseconds."""

    ends: list[ServerEnd] = field(default_factory=list)
    started: int = 0
    last_ok: dict[RequestTarget, int] = field(default_factory=dict)
    faults: defaultdict[RequestTarget, list[int]] = field(default_factory=lambda: defaultdict(list))
    cut_short: list[EndedRequest] = field(default_factory=list)

    def note_ok(self, target: RequestTarget, time_ns: int) -> None:
        if time_ns > self.last_ok.get(target, 0):
            self.last_ok[target] = time_ns

    def unrecovered_faults(self, target: RequestTarget) -> list[int]:
        """Return the times of a target's latest faults, unless the server has since recovered."""
        last_ok = self.last_ok.get(target, 0)
        faults = sorted(time for time in self.faults.get(target, ()) if time > last_ok)
        work = [time for one, time in self.last_ok.items() if one.method in WORK_METHODS]
        if faults and (last_work := max(work, default=0)) > faults[-1]:
            was_restarted = faults[-1] < self.started < last_work
            if was_restarted or (last_ok and len(faults) == 1):
                return []
        return faults


class Servers(Section[Health]):
    """Health is shown as lines at the top of the report, so this section has no table."""

    key, title = "servers", "Servers"

    def __init__(
        self,
        scan: Scan,
        failures: Failures,
        unfinished: Unfinished,
        sections: Sequence[Section[Any]],
        options: Sequence[str],
    ) -> None:
        self._scan, self._failures, self._unfinished = scan, failures, unfinished
        self._sections, self._options = sections, options
        self._timelines: defaultdict[str, _Timeline] = defaultdict(_Timeline)
        self._names_by_program: dict[object, str] = {}
        self._end_records: list[tuple[str, int, Json]] = []
        self.last_ends: dict[str, Json] = {}
        """The fields of each server's latest record of a bad end, once `findings` is read."""
        scan.on_request(self._add_request)
        scan.on_metric(names.OPERATION_DURATION, self._add_point)
        scan.on_event(names.STARTED_EVENT, self._add_start)
        for event in names.BAD_END_EVENTS:
            scan.on_event(event, self._add_end)

    def find(self) -> list[Health]:
        self._gather_ends()
        notes: defaultdict[str, list[Note]] = defaultdict(list)
        for section in self._sections:
            for note in section.health_notes():
                notes[note.server].append(note)
        groups: defaultdict[str, list[FailureGroup]] = defaultdict(list)
        for group in self._failures.notable():
            groups[group.server].append(group)
        servers = {*self._timelines, *notes}
        found = [self._judge(server, groups[server], notes[server]) for server in servers]
        return [one for one, _ in sorted(found, key=lambda judged: health.worst_first(*judged))]

    def rows(self) -> Iterable[Row]:
        return ()

    def _add_request(self, request: EndedRequest) -> None:
        timeline = self._timelines[request.target.server]
        if request.outcome == names.OK:
            timeline.note_ok(request.target, request.time_ns)
        elif request.cause in DEATHS:
            timeline.cut_short.append(request)
        elif is_first_handshake(request) and request.outcome != names.CANCELLED:
            note = Note(request.target.server, "refused the handshake", request.reason)
            timeline.ends.append(ServerEnd(request.time_ns, health.NEVER_STARTED, note))
        elif request.outcome in _FAULTS and request.target.method not in HANDSHAKE:
            timeline.faults[request.target].append(request.time_ns)

    def _add_point(self, point: MetricPoint) -> None:
        """A success that was not sampled shows only here, and its time is known only roughly."""
        if name_matches(point.target.tool, self._scan.tool):
            timeline = self._timelines[point.server]
            if point.labels[names.OUTCOME] == names.OK:
                timeline.note_ok(point.target, point.last_start_ns - _SECOND_NS)

    def _add_start(self, record: ScannedItem) -> None:
        timeline = self._timelines[record.target.server]
        timeline.started = max(timeline.started, record.time_ns)
        self._names_by_program[record.get(names.PROGRAM)] = record.target.server

    def _add_end(self, record: ScannedItem) -> None:
        fields = attributes_of(record.source)
        if not is_ordinary_end(fields):
            self._end_records.append((record.target.server, record.time_ns, fields))

    def _gather_ends(self) -> None:
        scan = self._scan
        for log in left_behind.starts(scan.history) if scan.tool is None else ():
            if name_matches(server := log.attributes[names.SERVER], scan.server):
                self._end_records.append((server, log.time_ns, log.attributes))
        for server, time_ns, fields in sorted(self._end_records, key=lambda record: record[1]):
            with scan.history.skipping_a_torn_line():
                end = end_of(server, time_ns, fields)
                # A server that failed before it gave its name may have given it in another start.
                name = self._names_by_program.get(fields.get(names.PROGRAM, ""), server)
                self._timelines[name].ends.append(end)
                self.last_ends[name] = fields
        for call in self._unfinished.findings:
            timeline = self._timelines[call.server]
            if call.ending == KILLED:
                summary = f"was killed during {cells.target(call.method, call.tool).text}"
                end_ns = int(max(call.time, call.last_seen).timestamp() * 1e9)
                timeline.ends.append(ServerEnd(end_ns, health.DIED, Note(call.server, summary)))

    def _judge(
        self, server: str, groups: list[FailureGroup], of_sections: list[Note]
    ) -> tuple[Health, int]:
        """Return a server's health, and how bad its worst note is, from 0 for the worst."""
        timeline = self._timelines[server]
        state, cause, past_ends = _judge_ends(timeline)
        lasting: list[Note] = []
        by_outcome: defaultdict[str | None, list[Note]] = defaultdict(list)
        for group in groups:
            note = self._failures.as_note(group)
            target = RequestTarget(server, group.method or "", group.tool)
            if group.outcome in _FAULTS and not timeline.faults[target]:  # Its span was lost.
                timeline.faults[target].append(int(group.last_seen.timestamp() * 1e6 - 1) * 1000)
            faults = timeline.unrecovered_faults(target) if group.outcome in _FAULTS else []
            if not (faults and group.last_seen >= local(faults[0] / 1e9)):
                by_outcome[group.outcome].append(note)
            elif cause:
                lasting.append(note)
            else:
                since = max(group.first_seen, local(faults[0] / 1e9))
                state, cause = health.FAILING, replace(note, time=since)
        crashed, failed, cancelled, rejected = (by_outcome[outcome] for outcome in WORST_FIRST)
        kinds = (past_ends, crashed, failed, cancelled, of_sections, rejected)
        past = [*past_ends, *crashed, *failed, *cancelled]
        notes = [*lasting, *past[:1], *of_sections, *past[1:], *rejected]
        rank = next((place for place, kind in enumerate(kinds) if kind), 0)
        return health.health_of(server, state, cause, notes, self._options), rank


def _judge_ends(timeline: _Timeline) -> tuple[str, Note | None, list[Note]]:
    """Return the state that a server's ends give it, the cause, and notes on ends that are past."""
    ends = sorted(_with_requests_cut_short(timeline), key=_time)
    if not ends:
        return health.WORKING, None, []
    last, alive_ns = ends[-1], max([timeline.started, *timeline.last_ok.values()])
    is_past = alive_ns > last.time_ns
    # An instrumented server may know the cause of an end that its proxy saw just afterwards.
    known = [end for end in ends[-2:] if end.note.evidence and end.time_ns > alive_ns]
    last = known[-1] if known and last.state == known[-1].state == health.NEVER_STARTED else last
    alike = [end for end in ends if end.is_like(last) and (is_past or end.time_ns >= alive_ns)]
    times = f" ({counted(len(alike), 'time')})" if len(alike) > 1 else ""
    note = replace(last.note, summary=last.note.summary + times)
    if is_past:
        note = replace(note, summary=f"earlier it {note.summary}", time=local(last.time_ns / 1e9))
        return health.WORKING, None, [note]
    return last.state, replace(note, time=local(alike[0].time_ns / 1e9)), []


def _with_requests_cut_short(timeline: _Timeline) -> list[ServerEnd]:
    """Return the ends, each naming the request that it cut short, so that it is told once."""
    recorded = sorted(timeline.ends, key=_time)
    ends = list(recorded)
    for request in timeline.cut_short:
        place = bisect(recorded, request.time_ns, key=_time)
        near = recorded[max(0, place - 1) : place + 1] + ends[-1:]
        end = min(near, key=lambda end: abs(end.time_ns - request.time_ns), default=None)
        if (
            end is None or abs(end.time_ns - request.time_ns) > _SECOND_NS
        ):  # The log level or a filter has kept the end's own record out.
            verb = "was killed" if request.cause == Cause.SERVER_KILLED else "exited"
            note = Note(request.target.server, verb, request.reason)
            ends.append(end := ServerEnd(request.time_ns, health.DIED, note))
        if end.state == health.DIED and not end.names_request:
            target = cells.target(request.target.method, request.target.tool).text
            end.note.summary, end.names_request = f"{end.note.summary} during {target}", True
    return ends
