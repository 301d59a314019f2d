"""The HTTP requests that authentication refused, which never reached their server."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from mcp_otel.core import names
from mcp_otel.core.text import counted
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.health import Note
from mcp_otel.history.report.points import MetricPoint
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.time_range import local


@dataclass(slots=True)
class RefusalCount:
    """One server's refusals for one reason."""

    server: str
    status: int
    reason: str
    count: int
    first_seen: datetime
    last_seen: datetime


class Refusals(Section[RefusalCount]):
    key, title = "refusals", "Refused by authentication"

    def __init__(self, scan: Scan) -> None:
        self._found: dict[tuple[str, int, str], RefusalCount] = {}
        if not scan.tool:  # A refused request is never read, so it has no tool.
            scan.on_metric(names.AUTH_REFUSALS, self._add)

    def find(self) -> list[RefusalCount]:
        found = self._found.values()
        return sorted(found, key=lambda each: (each.reason == names.NO_TOKEN, -each.count))

    def rows(self) -> Iterable[Row]:
        for refusal in self.findings:
            yield {
                "Count": cells.count(refusal.count),
                "Server": cells.name(refusal.server),
                "Status": cells.name(refusal.status),
                "Reason": cells.name(refusal.reason),
                "First seen": cells.time(refusal.first_seen),
                "Last seen": cells.time(refusal.last_seen),
            }

    def note(self) -> str:
        if all(refusal.reason != names.NO_TOKEN for refusal in self.findings):
            return ""
        return "A client begins OAuth with a request that has no token, so those can be normal."

    def health_notes(self) -> Iterable[Note]:
        for found in self.findings:
            if found.reason != names.NO_TOKEN:
                summary = f"its authentication refused {counted(found.count, 'request')}"
                shown_by = "history", "--grep", names.AUTH_REASON
                yield Note(found.server, summary, found.reason, found.last_seen, shown_by)

    def _add(self, point: MetricPoint) -> None:
        key = point.server, int(point.labels[names.HTTP_STATUS]), point.labels[names.AUTH_REASON]
        first, last = local(min(point.times_ns) / 1e9), local(max(point.times_ns) / 1e9)
        refusal = self._found.setdefault(key, RefusalCount(*key, 0, first, last))
        refusal.count += point.count
        refusal.first_seen = min(refusal.first_seen, first)
        refusal.last_seen = max(refusal.last_seen, last)
