"""Group failures whose reasons differ only in numbers, ids and quoted values."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from mcp_otel.history.report.counts import Target
from mcp_otel.history.report.model import Cause
from mcp_otel.history.window import local

MAX_CAUSES = 50
"""For each tool and outcome. One whose every reason is new must not crowd out the others."""
OTHER_CAUSES = "(other causes)"
MAX_REASON = 500
_VARYING = re.compile(
    r"""
    # An HTTP status, an errno or an error code is the cause itself.
    (?P<code>\b(?i:https?|status|errno|winerror|code|error|returned|responded)\W{1,3}-?\d+\b)
    | \b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b
    | (?<!\w)'[^'\d][^']{0,200}' | "[^"\d][^"]{0,200}"
    | \b[A-Za-z_]*\d\w*(?:\.\d+)?
    """,
    re.VERBOSE,
)


class Sighting(NamedTuple):
    """When and where something was seen."""

    time_ns: int
    trace_id: str | None
    span_id: str | None


@dataclass(slots=True)
class _Group:
    reason: str
    first_ns: int
    last: Sighting
    spans: int = 0
    records: int = 0
    unsampled_records: int = 0


class Causes:
    """A failure may have left a span, a record or both: the sampler and the level decide."""

    def __init__(self) -> None:
        self._groups: dict[tuple[Target, str | None], dict[str, _Group]] = {}

    def add_span(self, target: Target, outcome: str, reason: str, seen: Sighting) -> None:
        """Count a request's span."""
        self._group(target, outcome, reason, seen).spans += 1

    def add_record(
        self, target: Target, outcome: str | None, reason: str, seen: Sighting, *, sampled: bool
    ) -> None:
        """Count a record. If it is `sampled`, its span is counted too, or will be."""
        group = self._group(target, outcome, reason, seen)
        group.records += 1
        group.unsampled_records += not sampled

    def found(self) -> list[Cause]:
        """Return the groups, in no order."""
        return [
            Cause(
                server,
                method or None,
                tool,
                local(group.last.time_ns / 1e9),
                group.last.trace_id,
                group.last.span_id,
                outcome,
                group.reason,
                max(group.spans + group.unsampled_records, group.records),
                local(group.first_ns / 1e9),
                local(group.last.time_ns / 1e9),
            )
            for ((server, method, tool), outcome), groups in self._groups.items()
            for group in groups.values()
        ]

    def _group(self, target: Target, outcome: str | None, reason: str, seen: Sighting) -> _Group:
        groups = self._groups.setdefault((target, outcome), {})
        reason = reason[:MAX_REASON]
        if (shape := _shape(reason)) not in groups and len(groups) >= MAX_CAUSES:
            shape = reason = OTHER_CAUSES
        if not (group := groups.get(shape)):
            group = groups[shape] = _Group(reason, seen.time_ns, seen)
        elif seen.time_ns > group.last.time_ns:
            group.reason, group.last = reason, seen
        elif seen.time_ns < group.first_ns:
            group.first_ns = seen.time_ns
        return group


@lru_cache(maxsize=1024)
def _shape(reason: str) -> str:
    return _VARYING.sub(lambda found: found["code"] or "#", reason)
