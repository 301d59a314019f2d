"""Compare a server's tool calls between two of its versions."""

import math
from collections import defaultdict
from dataclasses import dataclass

from mcp_otel.core import names
from mcp_otel.history.report.points import TOOL_CALL, MetricPoint
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.sections.usage import TargetTotals
from mcp_otel.history.views import formatting
from mcp_otel.history.views.requests import name_matches

MIN_CALLS = 20
_MIN_STANDARD_ERRORS = 2
_MIN_RATIO, _MIN_DIFFERENCE_MS = 1.5, 5


@dataclass(slots=True)
class Effect:
    """How two versions compare. `failures` and `latency` are None if there are too few calls."""

    calls_before: int
    calls_after: int
    failed_before: int
    failed_after: int
    failures: str | None = None
    """`more`, `fewer` or `same`."""
    latency: str | None = None
    """`slower`, `faster` or `same`. The fields below are of the tool that changed most."""
    tool: str | None = None
    p50_ms_before: float | None = None
    p50_ms_after: float | None = None

    def in_words(self) -> str:
        """Return the comparison as a phrase."""
        if self.failures is None:
            return f"too few calls to compare ({self.calls_before:,} and {self.calls_after:,})"
        failures = "no clear change in failures"
        if self.failures != "same":
            failures = (
                f"{self.failures} failures, from {self.failed_before:,} of {self.calls_before:,} "
                f"calls to {self.failed_after:,} of {self.calls_after:,}"
            )
        if self.p50_ms_before is None or self.p50_ms_after is None:
            latency = "no clear change in" if self.latency else "too few calls to compare"
            return f"{failures}; {latency} latency"
        before, after = map(formatting.duration, (self.p50_ms_before, self.p50_ms_after))
        return f"{failures}; {self.tool} is {self.latency}, p50 from {before} to {after}"


class Releases:
    """Adds up tool calls by their process's `service.version`, as two versions may run at once."""

    def __init__(self, scan: Scan) -> None:
        self._tool = scan.tool
        self.first_seen_ns: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """For each server, when each version first answered a request in the time range."""
        self._tools: defaultdict[tuple[str, str], defaultdict[str, TargetTotals]] = defaultdict(
            lambda: defaultdict(TargetTotals)
        )
        scan.on_metric(names.OPERATION_DURATION, self._add)

    def compare(self, server: str, before: str, after: str) -> Effect:
        """Compare failures over all tools, and latency tool by tool, since their mix may differ."""
        old, new = self._tools[server, before], self._tools[server, after]
        (calls_before, failed_before), (calls_after, failed_after) = _counts(old), _counts(new)
        effect = Effect(calls_before, calls_after, failed_before, failed_after)
        if min(calls_before, calls_after) < MIN_CALLS:
            return effect
        share = (failed_before + failed_after) / (calls_before + calls_after)
        error = math.sqrt(share * (1 - share) * (1 / calls_before + 1 / calls_after))
        rise = failed_after / calls_after - failed_before / calls_before
        is_clear = abs(rise) > _MIN_STANDARD_ERRORS * error
        effect.failures = "same" if not is_clear else "more" if rise > 0 else "fewer"

        largest_ms: float = _MIN_DIFFERENCE_MS
        for tool in sorted(old.keys() & new.keys()):
            if min(old[tool].outcomes[names.OK], new[tool].outcomes[names.OK]) < MIN_CALLS:
                continue
            was, now = (round((of[tool].seconds.percentile(50) or 0) * 1e3, 3) for of in (old, new))
            effect.latency = effect.latency or "same"
            if abs(now - was) >= largest_ms and max(was, now) >= _MIN_RATIO * min(was, now):
                largest_ms, effect.latency = abs(now - was), "slower" if now > was else "faster"
                effect.tool, effect.p50_ms_before, effect.p50_ms_after = tool, was, now
        return effect

    def _add(self, point: MetricPoint) -> None:
        if not point.version:
            return
        seen, target = self.first_seen_ns[point.server], point.target
        first_ns = min(point.times_ns)
        seen[point.version] = min(first_ns, seen.get(point.version, first_ns))
        if target.method == TOOL_CALL and target.tool and name_matches(target.tool, self._tool):
            totals = self._tools[point.server, point.version][target.tool]
            totals.outcomes[outcome := point.labels[names.OUTCOME]] += point.count
            if outcome == names.OK:  # A call that fails at once would pass for a faster one.
                totals.seconds.merge(point.values)


def _counts(tools: dict[str, TargetTotals]) -> tuple[int, int]:
    """Return the number of calls, and of those that failed or crashed."""
    outcomes = [totals.outcomes for totals in tools.values()]
    failed = sum(each[names.FAILED] + each[names.CRASHED] for each in outcomes)
    return sum(each.total() for each in outcomes), failed
