"""The size of each server's tool definitions, which a model reads in every conversation."""

from collections.abc import Iterable
from dataclasses import dataclass

from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.listings import Listings
from mcp_otel.history.report.section import Section
from mcp_otel.history.report.sections.never_called import NeverCalled
from mcp_otel.history.report.sections.usage import RequestTotals

_BYTES_PER_TOKEN = 4
_WORTH_SHOWING_BYTES = 2000


@dataclass(slots=True)
class ServerCost:
    """One server's latest listing. The sizes are floors unless `is_whole`."""

    server: str
    definition_bytes: int
    estimated_tokens: int
    never_called_bytes: int
    calls: int
    is_whole: bool
    tools: dict[str, int]
    """The bytes of each tool's definition, the largest first."""


@dataclass
class ContextCost(Section[ServerCost]):
    key, title = "context_cost", "Cost of context"
    listings: Listings
    totals: RequestTotals
    never_called: NeverCalled

    def find(self) -> list[ServerCost]:
        costs = [
            self._cost(server, sizes) for server, sizes in self.listings.sizes.items() if sizes
        ]
        return sorted(costs, key=lambda cost: (-cost.definition_bytes, cost.server))

    def rows(self) -> Iterable[Row]:
        if sum(cost.definition_bytes for cost in self.findings) < _WORTH_SHOWING_BYTES:
            return
        for cost in self.findings:
            largest = list(cost.tools.items())[:3]
            yield {
                "Server": cells.name(cost.server),
                "Tools": cells.count(len(cost.tools)),
                "Bytes": cells.count(cost.definition_bytes),
                "Tokens (estimate)": cells.count(cost.estimated_tokens),
                "Bytes never called": cells.count(cost.never_called_bytes),
                "Calls": cells.count(cost.calls),
                "Largest": cells.prose(", ".join(f"{tool} {size:,}" for tool, size in largest)),
            }

    def note(self) -> str:
        note = f"The tools' definitions as JSON. The estimate is {_BYTES_PER_TOKEN} bytes a token."
        if cut := [cells.name(cost.server).text for cost in self.findings if not cost.is_whole]:
            note += f" Only a part of the list was seen for {', '.join(cut)}."
        return note

    def _cost(self, server: str, sizes: dict[str, int]) -> ServerCost:
        total, called = sum(sizes.values()), self.never_called.called.get(server, set())
        targets = self.totals.by_target.items()
        return ServerCost(
            server,
            total,
            round(total / _BYTES_PER_TOKEN),
            sum(size for tool, size in sizes.items() if tool not in called),
            sum(of.outcomes.total() for key, of in targets if key.server == server and key.tool),
            self.listings.is_whole(server),
            dict(sorted(sizes.items(), key=lambda item: -item[1])),
        )
