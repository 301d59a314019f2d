"""Calls to language models, with their tokens and cost."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from mcp_otel.core import names
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell, Row
from mcp_otel.history.report.points import MetricPoint
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.views.requests import name_matches


@dataclass(slots=True)
class ModelUse:
    """One tool's calls to one model. `cost_usd` leaves out the `unpriced_calls`."""

    server: str
    tool: str | None
    source: str
    provider: str
    model: str
    calls: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    unpriced_calls: int = 0


class LlmCalls(Section[ModelUse]):
    key, title = "llm", "LLM calls"

    def __init__(self, scan: Scan) -> None:
        self._tool = scan.tool
        self._uses: dict[tuple[str | None, ...], ModelUse] = {}
        scan.on_metric(names.LLM_CALLS, self._add_calls)
        scan.on_metric(names.LLM_TOKENS, self._add_tokens)
        scan.on_metric(names.LLM_COST, self._add_cost)
        scan.on_metric(names.LLM_UNPRICED_CALLS, self._add_unpriced_calls)

    def find(self) -> list[ModelUse]:
        uses = [use for use in self._uses.values() if name_matches(use.tool, self._tool)]
        return sorted(uses, key=lambda use: (-(use.cost_usd or 0), -use.calls, use.model))

    def rows(self) -> Iterable[Row]:
        for use in self.findings:
            is_sampling = use.source == "sampling"
            unanswered = use.calls - use.outcomes.get("answered", 0)
            yield {
                "Server": cells.name(use.server),
                "Tool": cells.target(None, use.tool),
                "Provider": Cell("(the client)") if is_sampling else cells.name(use.provider),
                "Model": cells.name(use.model),
                "Calls": cells.count(use.calls),
                "Unanswered": cells.count(unanswered, names.FAILED),
                "Tokens in": cells.count(use.input_tokens),
                "Tokens out": cells.count(use.output_tokens),
                "Cost": cells.dollars(use.cost_usd),
                "Unpriced": cells.count(use.unpriced_calls),
            }

    def note(self) -> str:
        has_costs = any(use.cost_usd is not None for use in self.findings)
        return "Costs are list prices." if has_costs else ""

    def _use(self, point: MetricPoint) -> ModelUse:
        source, provider, model = (
            point.labels.get(label, names.UNKNOWN)
            for label in (names.LLM_SOURCE, names.PROVIDER, names.LLM_MODEL)
        )
        key = (point.server, point.labels.get(names.TOOL), source, provider, model)
        return self._uses.get(key) or self._uses.setdefault(key, ModelUse(*key))

    def _add_calls(self, point: MetricPoint) -> None:
        outcome, use = point.labels[names.LLM_OUTCOME], self._use(point)
        use.calls += point.count
        use.outcomes[outcome] = use.outcomes.get(outcome, 0) + point.count

    def _add_tokens(self, point: MetricPoint) -> None:
        token_type, use = point.labels[names.TOKEN_TYPE], self._use(point)
        if token_type == "input":
            use.input_tokens = (use.input_tokens or 0) + point.count
        elif token_type == "output":
            use.output_tokens = (use.output_tokens or 0) + point.count

    def _add_cost(self, point: MetricPoint) -> None:
        dollars = float(point.fractions + point.count)
        use = self._use(point)
        use.cost_usd = round((use.cost_usd or 0) + dollars, 12)

    def _add_unpriced_calls(self, point: MetricPoint) -> None:
        self._use(point).unpriced_calls += point.count
