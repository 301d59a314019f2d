"""Render the report as text for a terminal."""

import shutil
import textwrap
import unicodedata
from collections.abc import Container, Iterator

from mcp_otel.core import names
from mcp_otel.core.text import counted
from mcp_otel.history.report import health
from mcp_otel.history.report.cells import Cell, Table
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.sections.unfinished import RUNNING
from mcp_otel.history.report.sections.usage import WORST_FIRST
from mcp_otel.history.views import notices

MAX_ROWS = 100
_GAP = "  "


def render(report: Report, only: Container[str] | None = None) -> str:
    """Return the report as text. If `only` is given, tables with other titles are left out."""
    width = max(60, shutil.get_terminal_size((120, 24)).columns)
    summary = report.notes or [f"{report.scope}: {_summary(report)}"]
    blocks = [[line for sentence in summary for line in _wrapped(sentence, width)]]
    blocks[0][:0] = report.unrecorded  # These name files, so they are not broken into lines.
    blocks[0] += health.lines(report.servers.findings, min(width, 100))
    for sentence in notices.skipped(report.history.skipped):
        blocks[0] += _wrapped(sentence, width)
    for table in report.tables(MAX_ROWS):
        if only is None or table.title in only:
            blocks.append(list(_table_lines(table, width)))
    if losses := report.losses.sentences():
        lines = (line for sentence in losses for line in _wrapped(sentence, width, _GAP))
        blocks.append(["Lost telemetry", *lines])
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _summary(report: Report) -> str:
    found, unfinished = report.tools.outcomes(), report.unfinished.findings
    words = [f"{found[word]:,} {word}" for word in (*WORST_FIRST, names.OK) if found[word]]
    sentences = [", ".join([counted(found.total(), "tool call"), *words])]
    running = sum(call.ending == RUNNING for call in unfinished)
    if ended := len(unfinished) - running:
        sentences.append(f"{counted(ended, 'request')} never finished")
    if running:
        sentences.append(f"{counted(running, 'request')} still running")
    return ". ".join(sentences) + "."


def _table_lines(table: Table, width: int) -> Iterator[str]:
    """Yield a table's lines. A prose cell goes last, or on lines of its own if there is no room."""
    yield table.title
    headings = [name for name in table.headings if not table.rows[0][name].is_prose]
    head = [table.rows[0][name]._replace(text=name) for name in headings]
    grid = [head, *([row[name] for name in headings] for row in table.rows)]
    widths = [max(_width(cell.text) for cell in column) for column in zip(*grid, strict=True)]
    lines = [_GAP + _GAP.join(map(_padded, line, widths)) for line in grid]
    if prose := next((name for name in table.headings if name not in headings), None):
        texts = [prose, *(row[prose].text for row in table.rows)]
        if (room := width - _width(lines[0]) - len(_GAP)) >= min(30, max(map(_width, texts))):
            for line, text in zip(lines, texts, strict=True):
                first, *rest = _wrapped(text, room) or [""]
                yield f"{line}{_GAP}{first}".rstrip()
                yield from (" " * _width(line) + _GAP + more for more in rest)
        else:
            yield lines[0].rstrip()
            for line, text in zip(lines[1:], texts[1:], strict=True):
                yield line.rstrip()
                yield from _wrapped(text, width, f"{_GAP * 3}> ")
    else:
        yield from map(str.rstrip, lines)
    if table.more:
        yield f"{_GAP}… and {table.more:,} more, which --format json has."
    yield from _wrapped(table.note, width, _GAP)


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
    return padding + cell.text if cell.is_quantity else cell.text + padding


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
