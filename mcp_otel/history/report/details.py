"""Pick out of the history's spans and logs the requests that deserve a look.

This sees every item, so it reads OTLP's JSON as it is and builds objects only for those few.
"""

import heapq
from collections import defaultdict
from typing import Any, NamedTuple

from mcp_otel.core import names
from mcp_otel.core.protocol import DISCOVER, METHOD_NOT_FOUND
from mcp_otel.history.otlp.items import (
    CLIENT_KIND,
    EXCEPTION_MESSAGE,
    EXCEPTION_TYPE,
    Json,
    batches,
    plain,
    spelled,
)
from mcp_otel.history.report.causes import Causes, Sighting
from mcp_otel.history.report.counts import Target
from mcp_otel.history.report.model import Call, Unfinished
from mcp_otel.history.views.requests import is_named
from mcp_otel.history.window import Window, local

MAX_CALLS, MAX_OF_ONE_TOOL, MAX_UNFINISHED = 10, 3, 1000
NO_REASON = "(no reason was recorded)"
PROCESS_ENDED, HUNG_UP = "The process ended.", "The client cancelled it, or hung up."
"""Reasons as they are stored. Over stdio, a client that hangs up ends the process."""
SERVER_EXITED = "ServerExited"
"""The `error.type` of a call whose server died behind the proxy."""

_ERROR_SEVERITY = 17
_SAMPLED = 1
_WORK = ("tools/call", "resources/read", "prompts/get")
_NOTHING: Json = {}


class Run(NamedTuple):
    """The most calls in a row that were the same."""

    length: int
    caller: str | None
    seen: Sighting


class _Ending(NamedTuple):
    """How one request ended. Of two, the greater is the one with the greater `rank`."""

    rank: float
    time_ns: int
    trace_id: str
    span_id: str
    outcome: str
    duration_ms: float
    result_bytes: int


class Details:
    """Takes export requests of spans and of logs."""

    def __init__(self, window: Window, server: str | None, tool: str | None) -> None:
        self._window, self._server, self._tool = window.nanoseconds, server, tool
        self.failures, self.logged_errors = Causes(), Causes()
        self.runs: dict[Target, Run] = {}
        self.cut_short: list[Unfinished] = []
        self._slowest: defaultdict[Target, list[_Ending]] = defaultdict(list)
        self._largest: defaultdict[Target, list[_Ending]] = defaultdict(list)

    def add_spans(self, document: Json) -> None:
        """Take one line of a file of spans."""
        for origin, spans in batches(document, "traces"):
            for span in spans if origin.scope.get("name") == names.SCOPE else ():
                values = {pair["key"]: pair["value"] for pair in span["attributes"]}
                end_ns = int(span["endTimeUnixNano"])
                if names.OUTCOME not in values or span["kind"] == CLIENT_KIND:
                    continue
                if end_ns in self._window and (target := self._target(values, origin.service)):
                    duration_ms = (end_ns - int(span["startTimeUnixNano"])) / 1e6
                    outcome = self._note(target, values, span, end_ns, duration_ms)
                    if outcome != names.OK and not _is_probe(target, values):
                        self._failed(target, outcome, values, span, end_ns, duration_ms)

    def add_logs(self, document: Json, *, has_closing_records: bool) -> None:
        """Take one line of a file of logs."""
        for origin, records in batches(document, "logs"):
            for record in records:
                is_error = record["severityNumber"] >= _ERROR_SEVERITY
                if is_error or (has_closing_records and _may_be_closing(record)):
                    self._add_record(record, origin.service, is_error=is_error)

    def slowest(self) -> list[Call]:
        """Return the slowest calls, a few at most of any one tool."""
        return _calls(self._slowest)

    def largest(self) -> list[Call]:
        """Return the calls with the largest results, a few at most of any one tool."""
        return _calls(self._largest)

    def _target(self, values: Json, service: str) -> Target | None:
        server = str(values.get(names.SERVER, _NOTHING).get("stringValue", service))
        tool = values.get(names.TOOL, _NOTHING).get("stringValue")
        if (self._server or self._tool) and not (
            is_named(server, self._server) and is_named(tool, self._tool)
        ):
            return None
        method = str(values.get(names.METHOD, _NOTHING).get("stringValue", ""))
        return server, method, tool and str(tool)

    def _add_record(self, record: Json, service: str, *, is_error: bool) -> None:
        values = {pair["key"]: pair["value"] for pair in record.get("attributes", ())}
        time_ns = int(record["timeUnixNano"])
        if time_ns not in self._window or not (target := self._target(values, service)):
            return
        seen, sampled = _sighting(record, time_ns), bool(record.get("flags", 0) & _SAMPLED)
        if names.OUTCOME in values:
            outcome = str(_value(values, names.OUTCOME))
            duration_ms = float(_value(values, names.DURATION_MS) or 0)
            if not sampled:
                self._note(target, values, record, time_ns, duration_ms)
            if outcome != names.OK and not _is_probe(target, values):
                reason = spelled(_value(values, names.ENDING_REASON) or NO_REASON)
                self.failures.add_record(target, outcome, reason, seen, sampled=sampled)
                if not sampled:
                    self._note_cut_short(target, values, reason, seen, duration_ms)
        elif is_error:
            parts = (_value(values, key) for key in (EXCEPTION_TYPE, EXCEPTION_MESSAGE))
            text = ": ".join(spelled(part) for part in (plain(record["body"]), *parts) if part)
            self.logged_errors.add_record(target, None, text, seen, sampled=False)

    def _note(
        self, target: Target, values: Json, source: Json, end_ns: int, duration_ms: float
    ) -> str:
        outcome = str(values[names.OUTCOME]["stringValue"])
        result_type = values.get(names.RESULT_TYPE, _NOTHING).get("stringValue", "complete")
        if target[1] not in _WORK or result_type == "task":  # Its work has a span of its own.
            return outcome
        size = int(values.get(names.RESULT_BYTES, _NOTHING).get("intValue", -1))
        size = size if result_type == "complete" else -1
        for rank, best in ((duration_ms, self._slowest[target]), (size, self._largest[target])):
            if rank >= 0 and (len(best) < MAX_OF_ONE_TOOL or rank > best[0].rank):
                ids = str(source.get("traceId", "")), str(source.get("spanId", ""))
                heapq.heappush(best, _Ending(rank, end_ns, *ids, outcome, duration_ms, size))
                if len(best) > MAX_OF_ONE_TOOL:
                    heapq.heappop(best)
        if names.REPEATS in values:
            length, longest = int(values[names.REPEATS]["intValue"]), self.runs.get(target)
            if not longest or length > longest.length:
                caller = values.get(names.CALLER, _NOTHING).get("stringValue")
                self.runs[target] = Run(length, caller and str(caller), _sighting(source, end_ns))
        return outcome

    def _failed(
        self,
        target: Target,
        outcome: str,
        values: Json,
        span: Json,
        end_ns: int,
        duration_ms: float,
    ) -> None:
        # A caller's mistake need not be an error, and only an error status has a description.
        said = span.get("status", _NOTHING).get("message") or _value(values, names.ENDING_REASON)
        reason, seen = spelled(said or NO_REASON), _sighting(span, end_ns)
        self.failures.add_span(target, outcome, reason, seen)
        self._note_cut_short(target, values, reason, seen, duration_ms)

    def _note_cut_short(
        self, target: Target, values: Json, reason: str, seen: Sighting, duration_ms: float
    ) -> None:
        if _is_by_exit(values, reason) and len(self.cut_short) < MAX_UNFINISHED:
            end_s = seen.time_ns / 1e9
            began, ids = local(end_s - duration_ms / 1000), seen[1:]
            ending = "killed" if "was killed" in reason else "exited"
            self.cut_short.append(Unfinished(*target, began, *ids, ending, None, local(end_s)))


def _is_probe(target: Target, values: Json) -> bool:
    """This is how a new client learns that a server is older, so there is nothing to mend."""
    return target[1] == DISCOVER and _value(values, names.STATUS_CODE) == str(METHOD_NOT_FOUND)


def _is_by_exit(values: Json, reason: str) -> bool:
    if _value(values, names.OUTCOME) != names.CANCELLED:
        return bool(_value(values, names.ERROR_TYPE) == SERVER_EXITED)
    is_stdio = _value(values, names.TRANSPORT) == "pipe"
    return reason == PROCESS_ENDED or (is_stdio and reason == HUNG_UP)


def _may_be_closing(record: Json) -> bool:
    return str(record["body"].get("stringValue")).startswith("request ")


def _value(values: Json, key: str) -> Any:
    return plain(values.get(key, _NOTHING))


def _sighting(source: Json, time_ns: int) -> Sighting:
    trace_id, span_id = source.get("traceId"), source.get("spanId")
    return Sighting(time_ns, trace_id and str(trace_id), span_id and str(span_id))


def _calls(best: dict[Target, list[_Ending]]) -> list[Call]:
    endings = [(ending, target) for target, heap in best.items() for ending in heap]
    return [
        Call(
            *target,
            local(ending.time_ns / 1e9),
            ending.trace_id or None,
            ending.span_id or None,
            ending.outcome,
            round(ending.duration_ms, 3),
            ending.result_bytes if ending.result_bytes >= 0 else None,
        )
        for ending, target in heapq.nlargest(MAX_CALLS, endings, key=lambda pair: pair[0])
    ]
