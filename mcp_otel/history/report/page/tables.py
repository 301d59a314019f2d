"""Choose the rows of the page's tables."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcp_otel.core import names
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell, Row, Table
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.section import Section

MAX_ROWS, MAX_TOOLS, ROWS_PER_SERVER = 400, 1500, 10
"""A table has its first rows and, so that the filter finds them, the first of every server."""


class PageRow(NamedTuple):
    """A row, with the id that links to it and the names that the filters go by."""

    id: str
    cells: Row
    servers: tuple[str, ...]

    @property
    def tool(self) -> str:
        return self.first_of("Tool", "Request", "Method").text

    @property
    def prose(self) -> str:
        return next((cell.text for cell in self.cells.values() if cell.is_prose), "")

    @property
    def request_ids(self) -> tuple[str, str] | None:
        trace = self.cells.get("Trace")
        return (trace.text, trace.span_id or "") if trace and trace.text else None

    def first_of(self, *headings: str) -> Cell:
        """Return the first of these cells that has text."""
        found = (self.cells.get(heading) for heading in headings)
        return next((cell for cell in found if cell and cell.text), Cell(""))


class PageTable(NamedTuple):
    """A section's table, with its rows as the page has them."""

    id: str
    table: Table
    rows: list[PageRow]


def tables(report: Report) -> dict[str, PageTable]:
    """Return the tables that have rows, by the keys of their sections."""
    found = {section.key: _table(report, section) for section in report.sections}
    return {key: table for key, table in found.items() if table.rows}


def _table(report: Report, section: Section[Any]) -> PageTable:
    table, name = report.table(section), section.title.lower().replace(" ", "-")
    rows = list(_chosen(table.rows, name, MAX_TOOLS if section is report.tools else MAX_ROWS))
    shown = table._replace(rows=[row.cells for row in rows], more=len(table.rows) - len(rows))
    return PageTable(name, shown, rows)


def _chosen(rows: list[Row], table_id: str, limit: int) -> Iterator[PageRow]:
    seen: Counter[tuple[str, ...]] = Counter()
    for number, row in enumerate(rows, 1):
        servers = (row["Server"].text,) if "Server" in row else row.get("Servers", Cell("")).parts
        seen[servers[:1]] += 1
        if number <= limit or seen[servers[:1]] <= ROWS_PER_SERVER:
            yield PageRow(f"{table_id}-{number}", _with_errors(row), servers)


def _with_errors(row: Row) -> Row:
    """Give a row of counts by outcome their total to sort by, for which a terminal has no room."""
    if "Crashed" not in row:
        return row
    errors = cells.count(int((row["Crashed"].number or 0) + (row["Failed"].number or 0)))
    items = list(row.items())
    items.insert(list(row).index("Crashed"), ("Errors", errors._replace(tone=names.CRASHED)))
    return dict(items)
