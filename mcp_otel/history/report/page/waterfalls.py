"""Lay out the steps of a request, or the calls of a conversation, along one axis of time."""

from collections import defaultdict
from typing import NamedTuple

from mcp_otel.core.text import counted, cut, in_order
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.page import stored_steps
from mcp_otel.history.report.page.folding import Step, fold
from mcp_otel.history.report.page.stored_steps import Quota, RequestIds
from mcp_otel.history.report.page.tables import PageRow, PageTable
from mcp_otel.history.time_range import local
from mcp_otel.history.views import formatting

MAX_CONVERSATIONS = 40
_MAX_DEPTH = 8


class Detail(NamedTuple):
    """How much of a waterfall is shown. `characters` limits a line's text, and its fields."""

    rows: int
    characters: int
    traceback_lines: int


class Line(NamedTuple):
    """One step, or several that are folded. Each mark is a start and a width, in percent."""

    step: Step
    depth: int
    folded: str
    when: str
    marks: list[tuple[float, float]]


class Waterfall(NamedTuple):
    """A request or a conversation. `rows` link to it, and `unread` steps were too many to read."""

    id: str
    rows: list[PageRow]
    title: str
    outcome: Cell
    caption: str
    command: str
    steps: list[Step]
    unread: int

    @property
    def row_ids(self) -> list[str]:
        return [row.id for row in self.rows]

    @property
    def when(self) -> str:
        start_ns = min(step.start_ns for step in self.steps)
        length_ms = (max(step.end_ns for step in self.steps) - start_ns) / 1e6
        return f"{local(start_ns / 1e9):%Y-%m-%d %H:%M:%S}, {formatting.duration(length_ms)}"

    def lines(self, detail: Detail) -> list[Line]:
        """Return the lines that draw it."""
        return _lines(self.steps, detail)


def of_requests(report: Report, tables: dict[str, PageTable]) -> list[Waterfall]:
    """Return a waterfall for every request that a row names."""
    rows: defaultdict[RequestIds, list[PageRow]] = defaultdict(list)
    for table in tables.values():
        for row in table.rows:
            if row.request_ids:
                rows[row.request_ids].append(row)
    found: list[Waterfall] = []
    quota = Quota()
    for (trace_id, span_id), steps in stored_steps.of_requests(report, rows, quota).items():
        row = rows[trace_id, span_id][0]
        found.append(
            Waterfall(
                f"request-{len(found) + 1}",
                rows[trace_id, span_id],
                " · ".join(map(in_order, filter(None, (*row.servers, row.tool)))),
                row.first_of("Outcome", "Its process"),
                cut(row.prose, 200) or _duration_of(row),
                report.command("history", "--trace", trace_id),
                steps,
                quota.refused[trace_id],
            )
        )
    return found


def of_conversations(report: Report, tables: dict[str, PageTable]) -> list[Waterfall]:
    """Return timelines for the latest conversations that had trouble, and the latest others."""
    table = tables.get(report.conversations.key)
    rows = {row.cells["Conversation"].text: row for row in (table.rows if table else ())}
    listed = [one for one in report.conversations.grouping.newest_first() if one.id in rows]
    troubled = [one for one in listed if one.not_ok][: MAX_CONVERSATIONS // 2]
    wanted, quota = list(dict.fromkeys(troubled + listed))[:MAX_CONVERSATIONS], Quota()
    drawn = stored_steps.of_conversations(report, wanted, quota)
    return [
        Waterfall(
            f"conversation-{number}",
            [rows[one.id]],
            one.id,
            Cell(f"{one.not_ok:,} not ok" if one.not_ok else "", tone="failed"),
            f"{counted(one.calls, 'call')} to {cells.name_list(sorted(one.servers)).text}",
            report.command("history", "--conversation", one.id),
            steps,
            quota.refused[one],
        )
        for number, (one, steps) in enumerate(drawn.items(), 1)
    ]


def _duration_of(row: PageRow) -> str:
    duration, rounds = row.first_of("Duration").text, row.first_of("Rounds").text
    return f"{duration} in {rounds} rounds, of which this is the last" if rounds else duration


def _lines(steps: list[Step], detail: Detail) -> list[Line]:
    start_ns = min(step.start_ns for step in steps)
    length_ns = max(1, max(step.end_ns for step in steps) - start_ns)
    found = []
    for depth, row in fold(steps, detail.rows):
        first, total_ms = row[0], sum(step.duration_ns for step in row) / 1e6
        since_start = formatting.duration((first.start_ns - start_ns) / 1e6)
        when = f"at {since_start}" if first.level else formatting.duration(total_ms)
        folded = f"{len(row):,} {'lines' if first.level else 'steps, added up'}" if row[1:] else ""
        shown = _shortened(first, detail) if len(row) == 1 else _standing_for(row, detail)
        marks = _marks(row, start_ns, length_ns, detail.rows)
        found.append(Line(shown, min(depth, _MAX_DEPTH), folded, when, marks))
    return found


def _shortened(step: Step, detail: Detail) -> Step:
    fields, room = [], detail.characters
    for field in step.fields:
        if (room := room - len(field)) >= 0:
            fields.append(field)
    if more := len(step.fields) - len(fields):
        fields.append(f"…=[{counted(more, 'more field')}]")
    traceback = formatting.short_traceback(step.traceback, detail.traceback_lines)
    return Step(
        *(cut(step.text, detail.characters), step.start_ns, step.end_ns, step.tone),
        *(cut(step.error, detail.characters), step.level, fields),
        traceback=[cut(line, detail.characters) for line in traceback],
    )


def _standing_for(row: list[Step], detail: Detail) -> Step:
    """Return a step with the text that a row's steps share."""
    first = row[0]
    text, error = (cut(words, detail.characters) for words in (first.text, first.error))
    if any((step.text, step.error) != (first.text, first.error) for step in row):
        is_one_kind = all(step.kind == first.kind for step in row)
        text += " and the like" if is_one_kind else " and others"
    return Step(text, first.start_ns, first.end_ns, first.tone, error, first.level)


def _marks(row: list[Step], start_ns: int, length_ns: int, limit: int) -> list[tuple[float, float]]:
    """Return when a row's steps ran. Steps that are close to each other share a mark."""
    runs: list[list[int]] = []
    for step in sorted(row, key=lambda step: step.start_ns):
        if runs and (step.start_ns - runs[-1][1]) * limit < length_ns:
            runs[-1][1] = max(runs[-1][1], step.end_ns)
        else:
            runs.append([step.start_ns, step.end_ns])
    return [
        (round(100 * (start - start_ns) / length_ns, 2), round(100 * (end - start) / length_ns, 2))
        for start, end in runs
    ]
