"""The arguments that callers left out, got wrong or made up, ranked by tool."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mcp_otel.core import names
from mcp_otel.core.redact.values import CUT
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.points import MetricPoint, RequestTarget
from mcp_otel.history.report.scan import EndedRequest, Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.views.requests import name_matches

MAX_UNKNOWN_NAMES = 100
"""For each tool. Further names are counted together."""


@dataclass(slots=True)
class ArgumentMistake:
    """`argument` is None for unknown names that were not kept, as when a call was not sampled."""

    server: str
    tool: str | None
    argument: str | None
    mistake: str
    count: int
    succeeded: int = 0
    """The calls that succeeded though this unknown name was in them."""
    suggestion: str | None = None
    trace_id: str | None = None


class ArgumentMistakes(Section[ArgumentMistake]):
    """The counts come from the metric. Only spans and closing records have the unknown names."""

    key, title = "argument_mistakes", "Argument mistakes"

    def __init__(self, scan: Scan) -> None:
        self._tool = scan.tool
        self._counts: Counter[tuple[RequestTarget, str, str]] = Counter()
        self._unknown: defaultdict[RequestTarget, dict[str, ArgumentMistake]] = defaultdict(dict)
        self._traces: dict[tuple[RequestTarget, str], str | None] = {}
        scan.on_metric(names.ARGUMENT_MISTAKES, self._add_point)
        scan.on_request(self._add_request)

    def find(self) -> list[ArgumentMistake]:
        found = [each for by_name in self._unknown.values() for each in by_name.values()]
        for (target, argument, mistake), count in self._counts.items():
            each = ArgumentMistake(target.server, target.tool, argument, mistake, count)
            if mistake == names.UNKNOWN:
                each.count -= sum(named.count for named in self._unknown[target].values())
            if argument == names.OTHER:
                each.argument = None
            each.trace_id = self._traces.get((target, argument))
            if each.count > 0:
                found.append(each)
        by_tool: Counter[tuple[str, str]] = Counter()
        for each in found:
            by_tool[each.server, each.tool or ""] += each.count

        def rank(each: ArgumentMistake) -> tuple[object, ...]:
            tool = each.server, each.tool or ""
            return -by_tool[tool], tool, -each.count, each.mistake, each.argument or ""

        return sorted(found, key=rank)

    def rows(self) -> Iterable[Row]:
        for each in self.findings:
            yield {
                "Server": cells.name(each.server),
                "Tool": cells.target(None, each.tool),
                "Argument": cells.name(each.argument or "(name not kept)"),
                "Mistake": cells.name(each.mistake),
                "Calls": cells.count(each.count),
                "Succeeded": cells.count(each.succeeded, names.FAILED),
                "Resembles": cells.name(each.suggestion),
                "Trace": cells.trace(each.trace_id),
            }

    def note(self) -> str:
        if any(each.succeeded for each in self.findings):
            return "Succeeded: the caller got an answer, and was not told that the name is unknown."
        return ""

    def _add_point(self, point: MetricPoint) -> None:
        if name_matches(point.target.tool, self._tool):
            key = point.target, point.labels[names.ARGUMENT], point.labels[names.MISTAKE]
            self._counts[key] += point.count

    def _add_request(self, request: EndedRequest) -> None:
        target = request.target
        if names.ARGUMENTS_INVALID in request.attributes:
            for name in request.get(names.ARGUMENTS_INVALID):
                self._traces[target, str(name)] = request.ids[0]
        if names.ARGUMENTS_IGNORED not in request.attributes:
            return
        known = self._unknown[target]
        for name in map(str, request.get(names.ARGUMENTS_IGNORED)):
            if name != CUT and name not in known and len(known) < MAX_UNKNOWN_NAMES:
                known[name] = ArgumentMistake(target.server, target.tool, name, names.UNKNOWN, 0)
            if each := known.get(name):
                each.count += 1
                each.succeeded += request.outcome == names.OK
                each.trace_id = request.ids[0]
                if not each.suggestion and each.count <= 10:  # The comparison is slow.
                    each.suggestion = resembled(name, request.get(names.ARGUMENTS_OMITTED) or [])


def resembled(name: str, declared: list[str]) -> str | None:
    """Return the declared name, in the same object, that an unknown one resembles most."""
    parent, _, last = name.rpartition(".")
    siblings = [each for each in declared if each != CUT and each.rpartition(".")[0] == parent]
    scores = {each: _likeness(last, each.rpartition(".")[2]) for each in siblings}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] >= 0.7 else None


def _likeness(one: str, other: str) -> float:
    """Score two names from 0 to 1. An abbreviation, or a name with a word more, scores 0.7."""
    words = [
        re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())
        for name in (one, other)
    ]
    short, long = sorted(map("".join, words), key=len)
    fewer, more = sorted(map(set, words), key=len)
    is_part = bool(short) and (long.startswith(short) or fewer <= more)
    return max(difflib.SequenceMatcher(None, short, long).ratio(), 0.7 * is_part)
