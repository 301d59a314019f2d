"""Tables and their cells, for both the terminal and the page. Their text is safe to print."""

from datetime import datetime
from typing import NamedTuple

from mcp_otel.core import names
from mcp_otel.core.text import in_order, one_line, printable
from mcp_otel.history.views import formatting

MAX_NAME_CHARACTERS = 200


class Cell(NamedTuple):
    """A cell is sorted by `number` if it has one. `tone` is an outcome, whose colour it takes."""

    text: str
    number: float | None = None
    tone: str = ""
    is_quantity: bool = False
    is_prose: bool = False
    span_id: str | None = None
    is_name: bool = False
    parts: tuple[str, ...] = ()
    """The names in a cell that lists several."""


Row = dict[str, Cell]
"""A row's cells, by the heading of their column."""


class Table(NamedTuple):
    """A section as it is shown. `more` is the number of rows that were left out."""

    title: str
    note: str
    rows: list[Row]
    more: int = 0

    @property
    def headings(self) -> list[str]:
        """The headings of the columns that are not empty."""
        every = dict.fromkeys(heading for row in self.rows for heading in row)
        return [heading for heading in every if any(row[heading].text for row in self.rows)]


def name(text: object) -> Cell:
    """Return a cell for a name that a server or a client chose. Names often differ at an end."""
    whole, half = "" if text is None else str(text), MAX_NAME_CHARACTERS // 2
    shown = whole if len(whole) <= MAX_NAME_CHARACTERS else f"{whole[:half]}…{whole[-half:]}"
    return Cell(printable(shown), is_name=True)


def name_list(texts: list[str], limit: int = 3) -> Cell:
    """Return a cell for several names, which shows the first few."""
    parts = tuple(name(text).text for text in texts)
    more = f" and {len(parts) - limit:,} more" if len(parts) > limit else ""
    return Cell(", ".join(map(in_order, parts[:limit])) + more, is_name=True, parts=parts)


def target(method: str | None, tool: str | None) -> Cell:
    """Return a cell for the tool, or else the method, that a request asked for."""
    return Cell("(unknown name)") if (tool or method) == names.OTHER else name(tool or method)


def prose(text: str, limit: int = 500) -> Cell:
    """Return a cell for long text, which is wrapped."""
    return Cell(one_line(text, limit), is_prose=True)


def count(number: int | None, tone: str = "") -> Cell:
    """Return a cell for a count. Zero is left blank, so that other counts stand out."""
    return Cell(f"{number:,}" if number else "", number or 0, tone, is_quantity=True)


def duration(milliseconds: float | None) -> Cell:
    """Return a cell for a duration."""
    text = "" if milliseconds is None else formatting.duration(milliseconds)
    return Cell(text, milliseconds or 0, is_quantity=True)


def size(length: int | None) -> Cell:
    """Return a cell for a size in bytes."""
    return Cell("" if length is None else formatting.size(length), length or 0, is_quantity=True)


def dollars(amount: float | None) -> Cell:
    """Return a cell for a cost, with enough digits that a small one is not shown as zero."""
    digits = 2 if not amount or amount >= 0.1 else 4 if amount >= 0.001 else 6
    return Cell("" if amount is None else f"${amount:,.{digits}f}", amount or 0, is_quantity=True)


def time(when: datetime | None) -> Cell:
    """Return a cell for a local time."""
    return Cell(f"{when:%b %d %H:%M:%S}", when.timestamp()) if when else Cell("", 0)


def outcome(word: str | None) -> Cell:
    """Return a cell for an outcome, in that outcome's colour."""
    return name(word)._replace(tone=word if word and word in names.OUTCOMES else "")


def trace(trace_id: str | None, span_id: str | None = None) -> Cell:
    """Return a cell for a trace id. The page links it to the span's waterfall, if there is one."""
    return name(trace_id)._replace(span_id=span_id or "", is_name=False)
