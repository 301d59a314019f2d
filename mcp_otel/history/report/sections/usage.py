"""Calls, outcomes, latency and result sizes, by tool and by method.

These figures come from metrics, which miss no request whatever the sampler and the log level.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from mcp_otel.core import names
from mcp_otel.core.protocol import HANDSHAKE
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.listings import Listings
from mcp_otel.history.report.percentiles import Percentiles
from mcp_otel.history.report.points import TOOL_CALL, MetricPoint, RequestTarget
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.report.sections.unfinished import Unfinished
from mcp_otel.history.report.timeline import Timeline
from mcp_otel.history.time_range import DAY_S
from mcp_otel.history.views.requests import name_matches

WORST_FIRST = (names.CRASHED, names.FAILED, names.CANCELLED, names.REJECTED)
WORK_METHODS = (TOOL_CALL, "resources/read", "prompts/get")
"""The methods that run the server's own code."""


@dataclass(slots=True)
class Usage:
    """The requests for one tool, or for one method that is not a tool call."""

    server: str
    method: str
    tool: str | None
    calls: int
    outcomes: dict[str, int]
    p50_ms: float | None
    p95_ms: float | None
    max_ms: float | None
    result_p50_bytes: int | None
    result_max_bytes: int | None
    handled_failures: int
    definition_bytes: int | None = None
    """The size of the tool's definition, as it was last listed."""
    unfinished: int = 0
    """The calls that are still running, or whose process was killed. They have no outcome."""

    @property
    def is_of_a_tool(self) -> bool:
        """A call to a name that is not known as a tool's counts among the other requests."""
        return self.method == TOOL_CALL and self.tool != names.OTHER


@dataclass(slots=True)
class TargetTotals:
    """The sums of one target's metric points."""

    outcomes: Counter[str] = field(default_factory=Counter)
    seconds: Percentiles = field(default_factory=Percentiles)
    sizes: Percentiles = field(default_factory=Percentiles)
    handled_failures: int = 0


class RequestTotals:
    """Adds up the metrics of requests, for the sections in this module and for others."""

    def __init__(self, scan: Scan, unfinished: Unfinished) -> None:
        self._tool, self._unfinished = scan.tool, unfinished
        self.by_target: defaultdict[RequestTarget, TargetTotals] = defaultdict(TargetTotals)
        """The totals of every target, including those that the tool filter leaves out."""
        self.timeline = Timeline()
        self.days: defaultdict[str, set[int]] = defaultdict(set)
        """For each server, the days in UTC on which it had requests."""
        self.sent_by_clients = 0
        scan.on_metric(names.OPERATION_DURATION, self._add_requests)
        scan.on_metric(names.RESULT_SIZE, self._add_sizes)
        scan.on_metric(names.HANDLED_FAILURES, self._add_handled_failures)
        scan.on_metric(names.CLIENT_DURATION, self._add_sent_requests)

    @cached_property
    def usages(self) -> list[Usage]:
        """The usage of each selected target that had a request, the worst first."""
        calls = self._unfinished.findings
        unfinished = Counter(RequestTarget(one.server, one.method or "", one.tool) for one in calls)
        usages = [
            _usage(target, totals, unfinished[target])
            for target, totals in (
                dict.fromkeys(unfinished, TargetTotals()) | self.by_target
            ).items()
            if (totals.outcomes or unfinished[target]) and name_matches(target.tool, self._tool)
        ]
        return sorted(usages, key=_worst_first)

    def _add_requests(self, point: MetricPoint) -> None:
        target, outcome = point.target, point.labels[names.OUTCOME]
        if outcome not in names.OUTCOMES:
            raise ValueError(outcome)
        totals = self.by_target[target]
        totals.seconds.merge(point.values)
        totals.outcomes[outcome] += point.count
        seconds = [time_ns // 10**9 for time_ns in point.times_ns]
        self.days[target.server] |= {second // DAY_S for second in seconds}
        if target.method == TOOL_CALL and name_matches(target.tool, self._tool):
            self.timeline.add(target, outcome, seconds, point.counts)

    def _add_sizes(self, point: MetricPoint) -> None:
        self.by_target[point.target].sizes.merge(point.values)

    def _add_handled_failures(self, point: MetricPoint) -> None:
        self.by_target[point.target].handled_failures += point.count

    def _add_sent_requests(self, point: MetricPoint) -> None:
        if name_matches(point.target.tool, self._tool):
            self.sent_by_clients += point.count


@dataclass
class Tools(Section[Usage]):
    key, title = "tools", "Tools"
    totals: RequestTotals
    listings: Listings

    def find(self) -> list[Usage]:
        tools = [usage for usage in self.totals.usages if usage.is_of_a_tool]
        for usage in tools:
            usage.definition_bytes = self.listings.sizes.get(usage.server, {}).get(usage.tool or "")
        return tools

    def rows(self) -> Iterable[Row]:
        return map(_row, self.findings)

    def note(self) -> str:
        if any(usage.handled_failures for usage in self.findings):
            return "Handled: calls that logged an error and then reported success."
        return ""

    def outcomes(self) -> Counter[str]:
        """Count all tool calls, to unknown names too, by their outcome or as `unfinished`."""
        calls = (usage for usage in self.totals.usages if usage.method == TOOL_CALL)
        counts = (Counter(one.outcomes | {"unfinished": one.unfinished}) for one in calls)
        return sum(counts, Counter())


@dataclass
class OtherRequests(Section[Usage]):
    """The table leaves out handshakes, and routine methods, such as `ping`, that all ended `ok`."""

    key, title = "other_requests", "Other requests"
    totals: RequestTotals

    def find(self) -> list[Usage]:
        return [usage for usage in self.totals.usages if not usage.is_of_a_tool]

    def rows(self) -> Iterable[Row]:
        for usage in self.findings:
            has_failed = usage.outcomes[names.OK] < usage.calls and usage.method not in HANDSHAKE
            if usage.method in WORK_METHODS or has_failed:
                yield _row(usage)


def _usage(target: RequestTarget, totals: TargetTotals, unfinished: int) -> Usage:
    seconds, sizes = totals.seconds, totals.sizes
    p50, p95, longest = (
        None if value is None else round(value * 1000, 3)
        for value in (seconds.percentile(50), seconds.percentile(95), seconds.largest)
    )
    usual, largest = (
        None if value is None else round(value) for value in (sizes.percentile(50), sizes.largest)
    )
    outcomes = {outcome: totals.outcomes[outcome] for outcome in names.OUTCOMES}
    calls, handled = totals.outcomes.total() + unfinished, totals.handled_failures
    return Usage(
        *target, calls, outcomes, p50, p95, longest, usual, largest, handled, unfinished=unfinished
    )


def _worst_first(usage: Usage) -> tuple[object, ...]:
    crashed, failed, cancelled, rejected = (usage.outcomes[outcome] for outcome in WORST_FIRST)
    errors = crashed + failed + usage.unfinished
    counts = (errors, crashed, usage.handled_failures, cancelled + rejected)
    return (*(-count for count in counts), -(usage.p95_ms or 0), usage.server, usage.tool or "")


def _row(usage: Usage) -> Row:
    asked = cells.target(usage.method, usage.tool)
    if usage.tool == names.OTHER:
        asked = cells.name(f"{usage.method} {asked.text}")
    return {
        "Server": cells.name(usage.server),
        "Tool" if usage.is_of_a_tool else "Method": asked,
        "Calls": cells.count(usage.calls),
        "OK": cells.count(usage.outcomes[names.OK]),
        **{word.title(): cells.count(usage.outcomes[word], word) for word in WORST_FIRST},
        "Unfinished": cells.count(usage.unfinished, names.CRASHED),
        "Handled": cells.count(usage.handled_failures, names.FAILED),
        "p50": cells.duration(usage.p50_ms),
        "p95": cells.duration(usage.p95_ms),
        "Result": cells.size(usage.result_p50_bytes),
        "Largest": cells.size(usage.result_max_bytes),
        "Definition": cells.size(usage.definition_bytes),
    }
