"""Render the report as text for a terminal."""

import shutil
import textwrap
import unicodedata
from collections.abc import Container, Iterator

from mcp_otel.core import names
from mcp_otel.core.text import counted, in_order
from mcp_otel.history.report import health
from mcp_otel.history.report.cells import Cell, Table
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.points import TOOL_CALL
from mcp_otel.history.report.sections.unfinished import KILLED, RUNNING
from mcp_otel.history.report.sections.usage import WORST_FIRST
from mcp_otel.history.views import notices

MAX_ROWS = 100
_GAP = "  "
_LONG_NAMES = (48, 32)
_UNFINISHED_WORDS = {KILLED: "never finished", RUNNING: "still running"}


def render(report: Report, only: Container[str] | None = None) -> str:
    """Return the report as text. If `only` is given, tables with other titles are left out."""
    width = max(60, shutil.get_terminal_size((120, 24)).columns)
    summary = report.notes or [f"{report.scope}: {_summary(report)}"]
    blocks = [[line for sentence in summary for line in _wrapped(sentence, width)]]
    blocks[0][:0] = report.unrecorded  # These name files, so they are not broken into lines.
    blocks[0] += health.lines(report.servers.findings, min(width, 100), len(blocks[0]))
    for sentence in notices.skipped(report.history.skipped):
        blocks[0] += _wrapped(sentence, width)
    commands = (f"{_GAP}$ {one.command}" for one in report.servers.findings if one.command)
    shown_lines = set(blocks[0])
    if left_out := [line for line in commands if line not in shown_lines]:
        blocks.append(["To see more of the other servers", *left_out[:MAX_ROWS]])
    for table in map(report.table, report.sections):
        if table.rows and (only is None or table.title in only):
            shown = table._replace(rows=table.rows[:MAX_ROWS], more=len(table.rows[MAX_ROWS:]))
            blocks.append(list(_table_lines(shown, width)))
    if losses := report.losses.sentences():
        lines = (line for sentence in losses for line in _wrapped(sentence, width, _GAP))
        blocks.append(["Lost telemetry", *lines])
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _summary(report: Report) -> str:
    found = report.tools.outcomes()
    if report.tool and not found.total() and report.failures.findings:
        return "no call reached a tool of this name."
    for call in report.unfinished.findings:
        found[_UNFINISHED_WORDS[call.ending]] += call.method == TOOL_CALL
    order = (*_UNFINISHED_WORDS.values(), *WORST_FIRST, names.OK)
    words = [f"{found[word]:,} {word}" for word in order if found[word]]
    return ", ".join([counted(sum(found[word] for word in order), "tool call"), *words]) + "."


def _table_lines(table: Table, width: int) -> Iterator[str]:
    """Yield a table's lines. A prose cell goes last, or on lines of its own if there is no room."""
    yield table.title
    headings = [name for name in table.headings if not table.rows[0][name].is_prose]
    head = [table.rows[0][name]._replace(text=name) for name in headings]
    grid = [head, *([row[name] for name in headings] for row in table.rows)]
    widths = _column_widths(grid, width)
    blocks = [_row_lines(row, widths) for row in grid]
    prose = next((name for name in table.headings if name not in headings), None)
    texts = [prose, *(row[prose].text for row in table.rows)] if prose else [""] * len(grid)
    room = width - _width(blocks[0][-1]) - len(_GAP)
    has_room = not prose or room >= min(30, max(map(_width, texts)))
    for lines, text in zip(blocks, texts, strict=True):
        first, *rest = _wrapped(text, room) if has_room and text else [""]
        lines[-1] += _GAP + first
        yield from filter(None, map(str.rstrip, lines))
        yield from (" " * (width - room) + more for more in rest)
        if not has_room and lines is not blocks[0]:
            yield from _wrapped(text, width, f"{_GAP * 3}> ")
    if table.more:
        yield f"{_GAP}… and {table.more:,} more, which --format json has."
    # A note with a command in it is not broken into lines, so that the command can be copied.
    yield from [_GAP + table.note] if "`" in table.note else _wrapped(table.note, width, _GAP)


def _column_widths(grid: list[list[Cell]], width: int) -> list[int]:
    """Return the widths of the columns. If they do not fit, long names are not counted."""
    for longest_name in (width, *_LONG_NAMES):
        widths = [
            max(_width(c.text) for c in column if not c.is_name or _width(c.text) <= longest_name)
            for column in zip(*grid, strict=True)
        ]
        if sum(widths) + len(_GAP) * len(widths) <= width:
            break
    return widths


def _row_lines(row: list[Cell], widths: list[int]) -> list[str]:
    """Return a row's lines. After a name that is wider than its column, the row goes on below."""
    lines = [""]
    for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
        lines[-1] += _GAP + _padded(cell, width)
        if _width(cell.text) > width:
            lines.append(" " * sum(len(_GAP) + before for before in widths[: column + 1]))
    return lines


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _padded(cell: Cell, width: int) -> str:
    padding = " " * (width - _width(cell.text))
    return padding + cell.text if cell.is_quantity else in_order(cell.text) + padding


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    letters = (one for one in text if unicodedata.category(one) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters)
