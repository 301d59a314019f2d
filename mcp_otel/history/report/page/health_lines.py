"""The health lines of the text report, each with the place on the page that bears it out."""

from collections import defaultdict
from typing import NamedTuple

from mcp_otel.core import names
from mcp_otel.core.text import one_line
from mcp_otel.history.otlp.items import STACKTRACE, Json
from mcp_otel.history.report import cells, health
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.health import Health, Note
from mcp_otel.history.report.page.tables import PageRow, PageTable
from mcp_otel.history.views import formatting

_END_LINES = 30


class HealthLine(NamedTuple):
    """A sentence, the text that it quotes, and the id of its evidence."""

    text: str
    quote: str
    link: str | None


class ServerLines(NamedTuple):
    """One server. It has no `lines` if all is well. `end` is the record of its last bad end."""

    name: str
    health: Health
    lines: list[HealthLine]
    more: int
    link: str | None
    end_id: str
    end: list[str]


def of_servers(report: Report, tables: dict[str, PageTable]) -> list[ServerLines]:
    """Return the servers, the worst first."""
    rows: defaultdict[tuple[str | None, str], list[PageRow]] = defaultdict(list)
    for key, table in tables.items():
        for row in table.rows:
            for name in row.servers:
                rows[key, name].append(row)
    sources = {_told(note): one.key for one in report.sections for note in one.health_notes()}
    for group in report.failures.notable():
        sources[_told(report.failures.as_note(group))] = report.failures.key

    def lines_of(number: int, server: Health) -> ServerLines:
        name, end_id = cells.name(server.server).text, f"end-{number}"
        end = _end_lines(report.servers.last_ends.get(server.server, {}))
        first_row = next((rows[key, name][0].id for key in tables if rows[key, name]), None)
        # A note that no section made tells of an end, which may have left only a request behind.
        cut_short = rows[report.unfinished.key, name] or rows[report.failures.key, name]
        end_link = end_id if end else cut_short[0].id if cut_short else first_row
        lines = []
        for text, note in health.sentences(server, health.MAX_NOTES):
            source = sources.get(_told(note))
            link = (_closest(note, rows[source, name]) or first_row) if source else end_link
            quote = one_line(note.evidence, 2 * health.MAX_EVIDENCE_CHARACTERS)
            lines.append(HealthLine(text, quote, link))
        more = len(server.notes[health.MAX_NOTES :])
        return ServerLines(name, server, lines, more, first_row, end_id, end)

    return [lines_of(number, server) for number, server in enumerate(report.servers.findings, 1)]


def _told(note: Note) -> tuple[str, str, str]:
    return note.server, note.summary, note.evidence


def _closest(note: Note, rows: list[PageRow]) -> str | None:
    """Return the id of the row that has most in common with a note."""
    words, quote = f" {note.summary} ", cells.prose(note.evidence).text

    def likeness(row: PageRow) -> tuple[bool, ...]:
        return f" {row.tool} " in words, row.prose == quote, row.first_of("Outcome").text in words

    return max(rows, key=likeness).id if rows else None


def _end_lines(record: Json) -> list[str]:
    fields = {
        key: record[key] for key in record if key not in ("stderr", STACKTRACE, names.PROGRAM)
    }
    said = str(record.get("stderr", "")).splitlines()[-_END_LINES:]
    lines = [" ".join(formatting.key_values(fields)), *formatting.traceback(record, _END_LINES)]
    return [*lines, *(one_line(line, 500) for line in said)] if record else []
