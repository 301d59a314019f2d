"""Failed requests and logged errors, grouped by their reason.

Reasons that differ only in numbers and ids fall into one group. A quoted value, such as a missing
key, tells reasons apart until there are so many that they must be data.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import DISCOVER
from mcp_otel.core.text import counted
from mcp_otel.history.otlp.items import (
    EXCEPTION_MESSAGE,
    EXCEPTION_TYPE,
    STACKTRACE,
    as_text,
    plain,
)
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell, Row
from mcp_otel.history.report.health import FAILED_REQUESTS, Note
from mcp_otel.history.report.points import RequestTarget
from mcp_otel.history.report.scan import EndedRequest, Scan, ScannedItem
from mcp_otel.history.report.section import Example, Section
from mcp_otel.history.report.server_ends import is_first_handshake
from mcp_otel.history.time_range import local

MAX_GROUPS = 50
"""The limit for each tool and outcome, so that one tool's reasons cannot crowd out the others'."""
MAX_QUOTED_VARIANTS = 10
MAX_REASON_CHARACTERS = 500
DEATHS = (Cause.SERVER_EXITED, Cause.SERVER_KILLED)

_ROUTINE_OR_FATAL = (Cause.UNKNOWN_METHOD, *DEATHS)
_ROUTINE_METHODS = (DISCOVER, "ping")
_OTHER_CAUSES = "(other causes)"
_ERROR_SEVERITY = 17
_VARYING_PART = re.compile(
    r"""
    # An HTTP status, an errno or an error code tells reasons apart, so it is kept.
    (?P<code>\b(?i:https?|status|errno|winerror|signal|code|error|returned|responded)\W{1,3}-?\d+\b)
    | \b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b
    | (?P<quoted>(?<!\w)'[^'\d][^']{0,200}' | "[^"\d][^"]{0,200}")
    | \b[A-Za-z_]*\d\w*(?:\.\d+)?
    """,
    re.VERBOSE,
)


@dataclass(slots=True)
class FailureGroup(Example):
    """Failures or logged errors with the same reason. The example is the latest of them."""

    outcome: str | None
    reason: str
    count: int
    first_seen: datetime
    last_seen: datetime
    unknown_name: str | None
    """The name that the requests asked for, if the server has nothing of that name."""

    @property
    def request(self) -> Cell:
        """What the requests asked for."""
        return cells.target(self.method, self.unknown_name or self.tool)


@dataclass(slots=True)
class _GroupCounts:
    """A failure leaves a span, a record or both, depending on the sampler and the log level."""

    reason: str
    first_ns: int
    last_ns: int
    last_ids: tuple[str | None, str | None]
    unknown_name: str | None = None
    without_duplicates: int = 0
    records: int = 0


class _GroupedByReason(Section[FailureGroup]):
    def __init__(self) -> None:
        self._groups: defaultdict[tuple[RequestTarget, str | None], dict[str, _GroupCounts]]
        self._groups = defaultdict(dict)
        self._variants: Counter[tuple[RequestTarget, str | None, str]] = Counter()

    def find(self) -> list[FailureGroup]:
        found = [
            FailureGroup(
                *(server, method or None, tool, local(group.last_ns / 1e9), *group.last_ids),
                outcome=outcome,
                reason=group.reason,
                count=max(group.without_duplicates, group.records),
                first_seen=local(group.first_ns / 1e9),
                last_seen=local(group.last_ns / 1e9),
                unknown_name=group.unknown_name,
            )
            for ((server, method, tool), outcome), groups in self._groups.items()
            for group in groups.values()
        ]
        return sorted(found, key=_worst_first)

    def rows(self) -> Iterable[Row]:
        for group in self._shown():
            yield {
                "Count": cells.count(group.count),
                "Outcome": cells.outcome(group.outcome),
                "Server": cells.name(group.server),
                "Request": group.request,
                "Cause": cells.prose(group.reason),
                "First seen": cells.time(group.first_seen),
                "Last seen": cells.time(group.last_seen),
                "Trace": cells.trace(group.trace_id, group.span_id),
            }

    def _shown(self) -> list[FailureGroup]:
        return self.findings

    def _group_for(self, item: ScannedItem, outcome: str | None, reason: str) -> _GroupCounts:
        """Return the item's group, with its times and its example brought up to date."""
        groups, reason = self._groups[item.target, outcome], reason[:MAX_REASON_CHARACTERS]
        pattern, shape = _patterns(reason)
        name = as_text(item.get(names.UNSERVED_NAME) or "") or None
        if name:  # Each unknown name has its own group.
            pattern = shape = f"{name}\n{shape}"
        if pattern not in groups:
            self._variants[item.target, outcome, shape] += len(groups) < MAX_GROUPS
            if self._variants[item.target, outcome, shape] > MAX_QUOTED_VARIANTS:
                pattern, reason = shape, f"{reason} (and others like it)"
        if pattern not in groups and len(groups) >= MAX_GROUPS:
            pattern, reason, name = _OTHER_CAUSES, _OTHER_CAUSES, None
        if not (group := groups.get(pattern)):
            group = _GroupCounts(reason, item.time_ns, item.time_ns, item.ids, name)
            groups[pattern] = group
        elif item.time_ns > group.last_ns:
            group.reason, group.last_ns, group.last_ids = reason, item.time_ns, item.ids
        elif item.time_ns < group.first_ns:
            group.first_ns = item.time_ns
        return group


class Failures(_GroupedByReason):
    key, title = "failures", "Failures by cause"

    def __init__(self, scan: Scan) -> None:
        super().__init__()
        self._failed_starts: set[tuple[str | None, ...]] = set()
        self._not_notable: set[tuple[str | None, ...]] = set()
        scan.on_failure(self._add)

    def notable(self) -> list[FailureGroup]:
        """Return the groups that belong in the health lines, and that get there by no other way."""
        return [group for group in self._shown() if _key(group) not in self._not_notable]

    def _shown(self) -> list[FailureGroup]:
        """The health lines tell of a failed start, so its handshake gets no row."""
        return [group for group in self.findings if _key(group) not in self._failed_starts]

    @staticmethod
    def as_note(group: FailureGroup) -> Note:
        """Word a group for the health lines."""
        verb = (
            group.outcome
            if group.outcome in (names.CRASHED, names.FAILED)
            else f"was {group.outcome}"
        )
        times = f" {counted(group.count, 'time')}" if group.count > 1 else ""
        summary = f"{group.request.text} {verb}{times}"
        shown_by: tuple[str, ...] = FAILED_REQUESTS
        if group.outcome == names.REJECTED:  # `--failed` leaves out the caller's mistakes.
            shown_by = ("history", "--grep", f"outcome={names.REJECTED}")
        return Note(group.server, summary, group.reason, group.last_seen, shown_by)

    def _add(self, request: EndedRequest) -> None:
        group = self._group_for(request, request.outcome, request.reason)
        group.without_duplicates += not request.is_duplicate
        group.records += not request.is_span
        key = *request.target, group.reason
        if is_first_handshake(request) or names.STEP in request.attributes:
            self._failed_starts.add(key)
        elif request.cause in _ROUTINE_OR_FATAL or request.target.method in _ROUTINE_METHODS:
            self._not_notable.add(key)


class LoggedErrors(_GroupedByReason):
    key, title = "logged_errors", "Other errors in the logs"

    def __init__(self, scan: Scan, failures: Failures) -> None:
        super().__init__()
        self._failures = failures
        self._last_words: defaultdict[str, set[str]] = defaultdict(set)
        scan.on_log(_ERROR_SEVERITY, self._add)

    def find(self) -> list[FailureGroup]:
        """Leave out the errors that are already quoted as the cause of a failure or a death."""
        quoted = defaultdict(set, self._last_words)
        for failure in self._failures.findings:
            quoted[failure.server].add(failure.reason)
        told = {
            server: "\n".join(_patterns(text)[0] for text in quoted[server]) for server in quoted
        }
        groups = super().find()
        return [one for one in groups if _patterns(one.reason)[0] not in told.get(one.server, "")]

    def health_notes(self) -> Iterable[Note]:
        for group in self.findings:
            summary = (
                f"it logged {'an error' if group.count == 1 else counted(group.count, 'error')}"
            )
            yield Note(group.server, summary, group.reason, group.last_seen, ("history",))

    def _add(self, log: ScannedItem) -> None:
        if log.get("logger") == names.SCOPE and plain(log.source["body"]) in names.BAD_END_EVENTS:
            self._last_words[log.target.server].add(as_text(log.get(names.LAST_SAID) or ""))
            return
        event = as_text(plain(log.source["body"]) or "")
        details = (as_text(log.get(key) or "") for key in (EXCEPTION_TYPE, EXCEPTION_MESSAGE))
        # The event of a stack that the proxy folded already sums up the details.
        is_folded_stack = log.get("logger") == "stderr" and STACKTRACE in log.attributes
        parts = event, *(one for one in details if not (is_folded_stack or one in event))
        self._group_for(log, None, ": ".join(filter(None, parts))).records += 1


@lru_cache(maxsize=1024)
def _patterns(reason: str) -> tuple[str, str]:
    """Return the reason without its numbers and ids, and then without its quoted values too."""
    return (
        _VARYING_PART.sub(lambda found: found["code"] or found["quoted"] or "#", reason),
        _VARYING_PART.sub(lambda found: found["code"] or "#", reason),
    )


def _key(group: FailureGroup) -> tuple[str | None, ...]:
    return group.server, group.method, group.tool, group.reason


def _worst_first(group: FailureGroup) -> tuple[object, ...]:
    is_failure = group.outcome in (names.CRASHED, names.FAILED)
    return not is_failure, -group.count, group.outcome != names.CRASHED, group.server, group.reason
