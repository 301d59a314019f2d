"""The conversations that calls were made in, and how each was recognised."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from mcp_otel.core.text import one_line
from mcp_otel.history.conversations import (
    BY_CALLER,
    BY_HOST_PROCESS,
    BY_ID,
    BY_SESSION,
    MAX_ID_CHARACTERS,
    Grouping,
)
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell, Row
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.time_range import local

_GROUPED_BY = {
    BY_ID: "host's id",
    BY_SESSION: "session",
    BY_HOST_PROCESS: "process and pauses",
    BY_CALLER: "caller and pauses",
}


@dataclass(slots=True)
class ConversationSummary:
    """One conversation. Its calls are those of tools, prompts and resources."""

    id: str
    grouped_by: str
    client: str | None
    servers: list[str]
    calls: int
    not_ok: int
    first_seen: datetime
    last_seen: datetime


class Conversations(Section[ConversationSummary]):
    key, title = "conversations", "Conversations"

    def __init__(self, scan: Scan) -> None:
        self.grouping = Grouping(scan)

    def find(self) -> list[ConversationSummary]:
        return [
            ConversationSummary(
                *(each.id, each.key.grouped_by, each.client, sorted(each.servers)),
                *(each.calls, each.not_ok, local(each.start_ns / 1e9), local(each.end_ns / 1e9)),
            )
            for each in self.grouping.newest_first()
        ]

    def rows(self) -> Iterable[Row]:
        if len(self.findings) == 1 and len(self.findings[0].servers) == 1:
            return  # `history` shows the same calls with no id.
        for found in self.findings:
            yield {
                # An id is of use only if it is whole.
                "Conversation": Cell(one_line(found.id, MAX_ID_CHARACTERS)),
                "Grouped by": cells.name(_GROUPED_BY[found.grouped_by]),
                "Client": cells.name(found.client),
                "Servers": cells.name_list(found.servers),
                "Calls": cells.count(found.calls),
                "Not OK": cells.count(found.not_ok),
                "First seen": cells.time(found.first_seen),
                "Last seen": cells.time(found.last_seen),
            }

    def note(self) -> str:
        cut = " There were too many to keep, so older calls are left out."
        return "`mcp-otel history --conversation ID` shows one." + cut * self.grouping.is_cut
