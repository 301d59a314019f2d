"""What a report holds. Its JSON is these classes, field for field, so their names are public."""

from dataclasses import dataclass, field
from datetime import datetime

import orjson

from mcp_otel.history.files.reading import Skipped
from mcp_otel.history.views.requests import inert

USED, NOT_USED, TOO_LITTLE_DATA = "used", "not_used", "too_little_data"


@dataclass(slots=True)
class Usage:
    """The requests of one tool, or of one method that is not a tool call."""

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


@dataclass(slots=True)
class Example:
    """One request that stands for others, or that stands out."""

    server: str
    method: str | None
    tool: str | None
    time: datetime
    trace_id: str | None
    span_id: str | None


@dataclass(slots=True)
class Cause(Example):
    """Failures, or logged errors, that differ only in their numbers. The example is the last."""

    outcome: str | None
    reason: str
    count: int
    first_seen: datetime
    last_seen: datetime


@dataclass(slots=True)
class Call(Example):
    """One of the slowest calls, or of those with the largest results."""

    outcome: str
    duration_ms: float
    result_bytes: int | None


@dataclass(slots=True)
class Loop:
    """A tool that was called again and again with the same arguments."""

    server: str
    tool: str
    repeated_calls: int
    longest_run: int | None
    caller: str | None
    time: datetime | None
    trace_id: str | None


@dataclass(slots=True)
class Unfinished(Example):
    """A call that began at `time`, and whose process then ended or is still running."""

    ending: str
    pid: int | None
    last_seen: datetime


@dataclass(slots=True)
class NeverCalled:
    """The tools that a server listed and that nobody called."""

    server: str
    tools: list[str]
    listed: int
    list_bytes: int | None


@dataclass(slots=True)
class ModelUse:
    """The calls to one model. `cost_usd` leaves out the `unpriced_calls`."""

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


@dataclass(slots=True)
class Verdict:
    """Whether a server still needs a deprecated feature."""

    server: str
    feature: str
    verdict: str
    uses: int
    clients: list[str]
    days_with_requests: int


@dataclass(slots=True)
class Dropped:
    """Items that a process gave up on, on their way to any of its outputs."""

    service: str
    signal: str
    reason: str
    count: int


@dataclass(slots=True)
class Lost:
    """Why the report may be short of something."""

    dropped: list[Dropped]
    killed_processes: int
    failures_without_a_cause: int
    skipped: Skipped


@dataclass(slots=True)
class Report:
    """Every list has the worst first. `notes` says why a report is empty."""

    since: datetime
    until: datetime
    server: str | None
    tool: str | None
    notes: list[str]
    tools: list[Usage]
    other_requests: list[Usage]
    failures: list[Cause]
    logged_errors: list[Cause]
    unfinished: list[Unfinished]
    loops: list[Loop]
    slowest_calls: list[Call]
    largest_results: list[Call]
    never_called: list[NeverCalled]
    llm: list[ModelUse]
    migration: list[Verdict]
    lost: Lost
    timeline: dict[int, list[int]]
    """For each second with tool calls, how many had each of the outcomes. Only the page has it."""

    def as_json(self) -> str:
        """Return the report as a JSON document."""
        fields = {name: getattr(self, name) for name in self.__slots__ if name != "timeline"}
        return inert(orjson.dumps(fields, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
