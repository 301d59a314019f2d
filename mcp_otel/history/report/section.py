"""The base class of the report's sections, and the fields that their findings share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Generic, TypeVar

from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.health import Note

Finding = TypeVar("Finding")


class Section(ABC, Generic[Finding]):
    """One list in the report's JSON, and one table in its text and its page.

    A section's constructor subscribes to the `Scan`, and the methods below run after the scan. A
    finding is a dataclass whose fields are written to the JSON as they are, so they are public.
    """

    key: str
    """The section's key in the JSON."""
    title: str

    @abstractmethod
    def find(self) -> list[Finding]:
        """Return the findings, the worst first."""

    @abstractmethod
    def rows(self) -> Iterable[Row]:
        """Return the rows of the table. A section with no rows is not shown."""

    def note(self) -> str:
        """Return a sentence to show with the table, if it needs one.

        A command in backticks is given the options that select the same history.
        """
        return ""

    def health_notes(self) -> Iterable[Note]:
        """Return what the health lines at the top of the report should say, the worst first."""
        return ()

    @cached_property
    def findings(self) -> list[Finding]:
        """The result of `find`, computed once."""
        return self.find()


@dataclass(slots=True)
class Example:
    """A finding that points to one request, which the page can show step by step."""

    server: str
    method: str | None
    tool: str | None
    time: datetime
    trace_id: str | None
    span_id: str | None
