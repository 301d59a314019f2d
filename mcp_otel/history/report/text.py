"""The report for a terminal."""

import shutil
import textwrap
import unicodedata
from collections.abc import Container, Iterator

from mcp_otel.core import names
from mcp_otel.core.text import counted
from mcp_otel.history.report import sections
from mcp_otel.history.report.building import WORST_FIRST
from mcp_otel.history.report.cells import Cell, Section
from mcp_otel.history.report.model import Report

MAX_ROWS = 100
_GAP = "  "


def render(report: Report, only: Container[str] | None = None) -> str:
    """Return the report as lines of text, or `only` its tables with these titles."""
    width = max(60, shutil.get_terminal_size((120, 24)).columns)
    summary = report.notes or [f"{sections.scope(report)}: {_summary(report)}"]
    blocks = [[line for sentence in summary for line in _wrapped(sentence, width)]]
    for section in sections.sections(report, MAX_ROWS):
        if only is None or section.title in only:
            blocks.append(list(_table(section, width)))
    if losses := sections.losses(report) or ["None."] * (not report.notes):
        lines = (line for sentence in losses for line in _wrapped(sentence, width, _GAP))
        blocks.append(["Lost telemetry", *lines])
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _summary(report: Report) -> str:
    found = sections.outcomes(report)
    words = [f"{found[word]:,} {word}" for word in (*WORST_FIRST, names.OK) if found[word]]
    sentences = [", ".join([counted(found.total(), "tool call"), *words])]
    running = sum(call.ending == "running" for call in report.unfinished)
    if ended := len(report.unfinished) - running:
        sentences.append(f"{counted(ended, 'request')} never finished")
    if running:
        sentences.append(f"{counted(running, 'request')} still running")
    return ". ".join(sentences) + "."


def _table(section: Section, width: int) -> Iterator[str]:
    """Prose follows its row's other cells if there is room, and else has lines of its own."""
    yield section.title
    headings = [name for name in section.headings if not section.rows[0][name].is_prose]
    head = [section.rows[0][name]._replace(text=name) for name in headings]
    grid = [head, *([row[name] for name in headings] for row in section.rows)]
    widths = [max(_width(cell.text) for cell in column) for column in zip(*grid, strict=True)]
    lines = [_GAP + _GAP.join(map(_padded, line, widths)) for line in grid]
    if prose := next((name for name in section.headings if name not in headings), None):
        texts = [prose, *(row[prose].text for row in section.rows)]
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
    if section.more:
        yield f"{_GAP}… and {section.more:,} more, which --format json has."
    yield from _wrapped(section.note, width, _GAP)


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
