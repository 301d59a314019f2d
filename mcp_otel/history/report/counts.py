"""Add up the history's metrics. They miss no request, whatever the sampler and the log level."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from mcp_otel.core import names
from mcp_otel.history.otlp.items import Json, batches
from mcp_otel.history.report.model import ModelUse
from mcp_otel.history.report.percentiles import Percentiles
from mcp_otel.history.views.requests import is_named
from mcp_otel.history.window import DAY_S, Window

TOOL_CALL, TOOL_LIST = "tools/call", "tools/list"
LOG_OPT_INS = "log_opt_ins"

Labels = dict[str, str]
Target = tuple[str, str, str | None]
"""A server, a method, and the tool if there is one."""

_PLACES = {outcome: place for place, outcome in enumerate(names.OUTCOMES)}


@dataclass(slots=True)
class Totals:
    """All that was measured of one target."""

    outcomes: Counter[str] = field(default_factory=Counter)
    seconds: Percentiles = field(default_factory=Percentiles)
    sizes: Percentiles = field(default_factory=Percentiles)
    handled_failures: int = 0
    repeated_calls: int = 0


class Counts:
    """Takes export requests of metrics. What has no tool label is kept under a tool filter too."""

    def __init__(self, window: Window, server: str | None, tool: str | None) -> None:
        self._window, self._server, self._tool = window.nanoseconds, server, tool
        self.servers: set[str] = set()
        self.totals: defaultdict[Target, Totals] = defaultdict(Totals)
        self.timeline: dict[int, list[int]] = {}
        self.days: defaultdict[str, set[int]] = defaultdict(set)
        self.listed: defaultdict[str, set[str]] = defaultdict(set)
        self.uses: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.models: dict[tuple[str | None, ...], ModelUse] = {}
        self.dropped: Counter[tuple[str, str, str]] = Counter()
        self.sent_requests = 0
        self._takers: dict[str, Callable[[str, Labels, Json], None]] = {
            names.OPERATION_DURATION.name: self._requests,
            names.CLIENT_DURATION.name: self._sent_requests,
            names.RESULT_SIZE.name: self._sizes,
            names.HANDLED_FAILURES.name: self._handled_failures,
            names.REPEATED_CALLS.name: self._repeated_calls,
            names.LISTED_TOOLS.name: self._listed_tools,
            names.DEPRECATED_USES.name: self._uses,
            names.BRIDGE_OPT_INS.name: self._uses,
            names.LLM_CALLS.name: self._model_calls,
            names.LLM_TOKENS.name: self._tokens,
            names.LLM_COST.name: self._cost,
            names.LLM_UNPRICED_CALLS.name: self._unpriced_calls,
            names.DROPPED.name: self._dropped,
        }

    def add(self, document: Json) -> None:
        """Take one line of a file of metrics."""
        for origin, metrics in batches(document, "metrics"):
            for metric in metrics:
                if take := self._takers.get(metric["name"]):
                    # A server lists its tools when it starts, which may be before the window.
                    is_timeless = metric["name"] == names.LISTED_TOOLS.name
                    data = metric.get("sum") or metric["exponentialHistogram"]
                    for point in data["dataPoints"]:
                        time_ns = int(point["timeUnixNano"])
                        if time_ns in self._window or (is_timeless and time_ns < self._window.stop):
                            self._take(take, origin.service, point)

    def _take(self, take: Callable[[str, Labels, Json], None], service: str, point: Json) -> None:
        labels = {pair["key"]: str(pair["value"]["stringValue"]) for pair in point["attributes"]}
        server = labels.get(names.SERVER, service)
        self.servers.add(server)
        # A loss is the whole process's, which need not be named as its server is.
        if is_named(server, self._server) or take == self._dropped:
            take(server, labels, point)

    def _totals(self, server: str, labels: Labels) -> Totals:
        return self.totals[server, labels.get(names.METHOD, TOOL_CALL), labels.get(names.TOOL)]

    def _requests(self, server: str, labels: Labels, point: Json) -> None:
        count, second = int(point["count"]), int(point["timeUnixNano"]) // 10**9
        outcome, totals = labels[names.OUTCOME], self._totals(server, labels)
        place = _PLACES[outcome]
        totals.seconds.add(point, count)
        totals.outcomes[outcome] += count
        self.days[server].add(second // DAY_S)
        if labels.get(names.METHOD) == TOOL_CALL and is_named(labels.get(names.TOOL), self._tool):
            self.timeline.setdefault(second, [0] * len(_PLACES))[place] += count

    def _sent_requests(self, server: str, labels: Labels, point: Json) -> None:
        if is_named(labels.get(names.TOOL), self._tool):
            self.sent_requests += int(point["count"])

    def _sizes(self, server: str, labels: Labels, point: Json) -> None:
        self._totals(server, labels).sizes.add(point, int(point["count"]))

    def _handled_failures(self, server: str, labels: Labels, point: Json) -> None:
        self._totals(server, labels).handled_failures += int(point["asInt"])

    def _repeated_calls(self, server: str, labels: Labels, point: Json) -> None:
        self._totals(server, labels).repeated_calls += int(point["asInt"])

    def _listed_tools(self, server: str, labels: Labels, point: Json) -> None:
        self.listed[server].add(labels[names.TOOL])

    def _uses(self, server: str, labels: Labels, point: Json) -> None:
        feature, client = labels.get(names.FEATURE, LOG_OPT_INS), labels.get(names.CLIENT)
        self.uses[server, feature][client or names.UNKNOWN] += int(point["asInt"])

    def _dropped(self, service: str, labels: Labels, point: Json) -> None:
        self.dropped[service, labels[names.SIGNAL], labels[names.REASON]] += int(point["asInt"])

    def _model(self, server: str, labels: Labels) -> ModelUse:
        tool = labels.get(names.TOOL)
        source, provider, model = (
            labels.get(label, names.UNKNOWN)
            for label in (names.LLM_SOURCE, names.PROVIDER, names.LLM_MODEL)
        )
        key = (server, tool, source, provider, model)
        return self.models.get(key) or self.models.setdefault(key, ModelUse(*key))

    def _model_calls(self, server: str, labels: Labels, point: Json) -> None:
        count, outcome = int(point["asInt"]), labels[names.LLM_OUTCOME]
        use = self._model(server, labels)
        use.calls += count
        use.outcomes[outcome] = use.outcomes.get(outcome, 0) + count

    def _tokens(self, server: str, labels: Labels, point: Json) -> None:
        count, use = int(point["asInt"]), self._model(server, labels)
        if labels[names.TOKEN_TYPE] == "input":
            use.input_tokens = (use.input_tokens or 0) + count
        elif labels[names.TOKEN_TYPE] == "output":
            use.output_tokens = (use.output_tokens or 0) + count

    def _cost(self, server: str, labels: Labels, point: Json) -> None:
        dollars = float(point.get("asDouble") or point.get("asInt", 0))
        use = self._model(server, labels)
        use.cost_usd = round((use.cost_usd or 0) + dollars, 12)

    def _unpriced_calls(self, server: str, labels: Labels, point: Json) -> None:
        self._model(server, labels).unpriced_calls += int(point["asInt"])
