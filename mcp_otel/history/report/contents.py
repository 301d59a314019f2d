"""The list of the report's sections, and the report that they make."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

import orjson

from mcp_otel.core import names
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.files.reading import History
from mcp_otel.history.report.cells import Table
from mcp_otel.history.report.listings import Listings
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.report.sections.argument_mistakes import ArgumentMistakes
from mcp_otel.history.report.sections.changes import Changes
from mcp_otel.history.report.sections.context_cost import ContextCost
from mcp_otel.history.report.sections.conversations import Conversations
from mcp_otel.history.report.sections.error_like_results import ErrorLikeResults
from mcp_otel.history.report.sections.failures import Failures, LoggedErrors
from mcp_otel.history.report.sections.llm import LlmCalls
from mcp_otel.history.report.sections.loops import Loops
from mcp_otel.history.report.sections.losses import LossSummary
from mcp_otel.history.report.sections.migration import Migration
from mcp_otel.history.report.sections.missing_evidence import MissingEvidence
from mcp_otel.history.report.sections.never_called import NeverCalled
from mcp_otel.history.report.sections.refusals import Refusals
from mcp_otel.history.report.sections.servers import Servers
from mcp_otel.history.report.sections.stalls import Stalls
from mcp_otel.history.report.sections.stdout_faults import StdoutFaults
from mcp_otel.history.report.sections.top_calls import LargestResults, SlowestCalls
from mcp_otel.history.report.sections.unfinished import Unfinished
from mcp_otel.history.report.sections.usage import OtherRequests, RequestTotals, Tools
from mcp_otel.history.time_range import local
from mcp_otel.history.views import notices
from mcp_otel.history.views.requests import terminal_safe_json

_COMMAND = re.compile(r"(?<=`)mcp-otel ((?:history|report)[^`]*)")


class Report:
    """A report on a history's time range. The `server` and `tool` filters are in lower case.

    `options` are the words that make a command read the same folder and time range.
    """

    def __init__(
        self,
        history: History,
        server: str | None = None,
        tool: str | None = None,
        options: Sequence[str] = (),
    ) -> None:
        self.history, self.server, self.tool = history, server, tool
        self._options = options
        scan = Scan(history, server, tool)
        self.unfinished = Unfinished(scan)
        self.totals = RequestTotals(scan, self.unfinished)
        listings = Listings(scan)
        self.tools = Tools(self.totals, listings)
        self.failures = Failures(scan)
        self.logged_errors = LoggedErrors(scan, self.failures)
        self.slowest_calls = SlowestCalls(scan)
        self.conversations = Conversations(scan)
        self.llm = LlmCalls(scan)
        never_called = NeverCalled(scan, self.totals, self.unfinished, listings)
        # The sections are shown in this order. Those above have a name because other code reads it.
        self.sections: list[Section[Any]] = [
            self.tools,
            self.failures,
            MissingEvidence(scan),
            Refusals(scan),
            self.unfinished,
            Stalls(scan),
            StdoutFaults(scan),
            ErrorLikeResults(scan),
            self.logged_errors,
            Changes(scan, listings),
            ArgumentMistakes(scan),
            Loops(scan),
            self.conversations,
            self.slowest_calls,
            LargestResults(scan),
            OtherRequests(self.totals),
            ContextCost(listings, self.totals, never_called),
            never_called,
            self.llm,
            Migration(scan, self.totals),
        ]
        self.servers = Servers(scan, self.failures, self.unfinished, self.sections, options)
        self.losses = LossSummary(scan, self.totals, self.failures, self.unfinished)
        scan.run()
        self.since = local(history.time_range.since_s)
        self.until = local(max(history.time_range.shown_until_s, self.totals.timeline.last_s))
        self.notes = self._why_empty(scan.servers)
        self.unrecorded: list[str] = []
        """Sentences on servers that should be in this history and are not. The caller adds them."""

    @property
    def scope(self) -> str:
        """The time range, server and tool that the report is about, in words."""
        filters = (("server", self.server), ("tool", self.tool))
        times = f"{self.since:%Y-%m-%d %H:%M} to {self.until:%Y-%m-%d %H:%M %Z}"
        return ", ".join([times, *(f"{kind} {one_line(name)}" for kind, name in filters if name)])

    def command(self, *words: str) -> str:
        """Return an `mcp-otel` command that reads the same folder and time range."""
        return one_line(shlex.join(["mcp-otel", *words, *self._options]), 2000)

    def table(self, section: Section[Any]) -> Table:
        """Return a section's table, with all of its rows."""
        return Table(section.title, self._with_options(section.note()), list(section.rows()))

    def as_dict(self) -> dict[str, object]:
        """Return the report by its JSON keys, which are public."""
        return {
            "since": self.since,
            "until": self.until,
            "server": self.server,
            "tool": self.tool,
            "notes": self.unrecorded + self.notes,
            self.servers.key: self.servers.findings,
            **{section.key: section.findings for section in self.sections},
            "lost": self.losses.find(),
        }

    def as_json(self) -> str:
        """Return the report as a JSON document."""
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        return terminal_safe_json(orjson.dumps(self.as_dict(), option=options))

    def _with_options(self, note: str) -> str:
        return _COMMAND.sub(lambda found: self.command(*found[1].split()), note)

    def _why_empty(self, servers: set[str]) -> list[str]:
        """Return sentences that explain an empty report, or none if it has content."""
        if self.totals.usages:
            return []
        if self.totals.sent_by_clients:
            return [
                f"Clients sent {counted(self.totals.sent_by_clients, 'request')}, which "
                f"`{self.command('history')}` shows. The report counts what servers answered, and "
                "none of those keeps its history here."
            ]
        sections = (self.servers, self.failures, self.unfinished, self.llm, self.logged_errors)
        if any(section.findings for section in sections):
            return []
        is_filtered = bool(self.server or self.tool)
        notes = notices.nothing_found(self.history, is_filtered=is_filtered)
        tools = {target.tool for target in self.totals.by_target if target.tool} - {names.OTHER}
        kind, choices = (
            ("Tools that were called", tools) if self.tool and tools else ("Servers", servers)
        )
        if is_filtered and choices:
            notes.append(f"{kind}: {one_line(', '.join(sorted(choices)), 500)}.")
        return notes
