"""Tools that a server listed and that nobody called."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from mcp_otel.core import names
from mcp_otel.core.text import in_order
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.listings import Listings
from mcp_otel.history.report.points import MetricPoint, RequestTarget
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.report.sections.unfinished import Unfinished
from mcp_otel.history.report.sections.usage import RequestTotals
from mcp_otel.history.views.requests import name_matches

MIN_CALLS = 20
"""Until a server has had this many calls, an uncalled tool is no news, so only the JSON has it."""


@dataclass(slots=True)
class UncalledTools:
    """One server's uncalled tools, beside the number and the size of all that it lists."""

    server: str
    tools: list[str]
    listed: int
    list_bytes: int | None


class NeverCalled(Section[UncalledTools]):
    key, title = "never_called", "Tools that were never called"

    def __init__(
        self, scan: Scan, totals: RequestTotals, unfinished: Unfinished, listings: Listings
    ) -> None:
        self._tool, self._totals, self._unfinished = scan.tool, totals.by_target, unfinished
        self._listings = listings
        self._listed: defaultdict[str, set[str]] = defaultdict(set)
        self._begun: set[RequestTarget] = set()
        # A server lists its tools when it starts, which may be before the time range.
        scan.on_metric(names.LISTED_TOOLS, self._add, earlier_too=True)
        # A call that stops at a question or at a task's handle is never counted as ended.
        scan.on_metric(names.IN_FLIGHT, lambda point: self._begun.add(point.target))
        scan.on_request(lambda request: self._begun.add(request.target))

    @cached_property
    def called(self) -> defaultdict[str, set[str | None]]:
        """For each server that had a request, the tools of which a call began."""
        called: defaultdict[str, set[str | None]] = defaultdict(set)
        ended = (target for target, totals in self._totals.items() if totals.outcomes)
        for target in (*ended, *self._begun):
            called[target.server].add(target.tool)
        for call in self._unfinished.findings:
            called[call.server].add(call.tool)
        return called

    def find(self) -> list[UncalledTools]:
        found = []
        for server, called in sorted(self.called.items()):
            listed = self._listed[server] - {names.OTHER}
            if self._listings.is_whole(server):  # This leaves out tools that have been removed.
                listed = set(self._listings.sizes[server])
            tools = sorted(tool for tool in listed - called if name_matches(tool, self._tool))
            if tools:
                found.append(UncalledTools(server, tools, len(listed), self._list_bytes(server)))
        return found

    def rows(self) -> Iterable[Row]:
        calls: Counter[str] = Counter()
        for target, totals in self._totals.items():
            calls[target.server] += totals.outcomes.total() if target.tool else 0
        for uncalled in (one for one in self.findings if calls[one.server] >= MIN_CALLS):
            yield {
                "Server": cells.name(uncalled.server),
                "Never called": cells.count(len(uncalled.tools)),
                "Listed": cells.count(uncalled.listed),
                "Size of the list": cells.size(uncalled.list_bytes),
                "Tools": cells.prose(", ".join(map(in_order, uncalled.tools)), 2000),
            }

    def _add(self, point: MetricPoint) -> None:
        self._listed[point.server].add(point.labels[names.TOOL])

    def _list_bytes(self, server: str) -> int | None:
        totals = self._totals.get(RequestTarget(server, "tools/list", None))
        return int(totals.sizes.largest) if totals and totals.sizes.largest else None
