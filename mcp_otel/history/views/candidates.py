"""Find the few traces that can pass a filter, so that the others are never put into trees.

Building trees costs ten times as much as reading a line, and most requests are neither slow nor
failed. This may find too many traces, but never too few, and the filters are applied afterwards.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

from mcp_otel.core import names
from mcp_otel.history.files.reading import (
    MALFORMED_LINE_ERRORS,
    History,
    has_own_record,
    looks_whole,
)
from mcp_otel.history.otlp.items import Json, attributes_of, batches
from mcp_otel.history.views.requests import Filters

MAX_TRACES = 20_000
"""If more than these can pass, every trace is read, which keeps the memory bounded."""

_TRACE_ID = re.compile(rb'"traceId": ?"(\w+)"')
_OUTCOME_KEY, _DURATION_KEY = orjson.dumps(names.OUTCOME), orjson.dumps(names.DURATION_MS)
_NOT_OK = re.compile(rb'"status":|%b(?!,"value":\{"stringValue":"ok")' % re.escape(_OUTCOME_KEY))


class Candidates:
    """The traces that may pass the filters. Items that are in no trace always may."""

    def __init__(self, history: History, filters: Filters, killed: Iterable[str]) -> None:
        """`killed` are the traces that no file tells the end of."""
        self._filters, self._prefix = filters, filters.trace or ""
        self._ids: set[bytes] | None = None
        if not self._prefix and (filters.failed or filters.slower_than_ms is not None):
            self._ids = self._find(history, {trace_id.encode() for trace_id in killed})

    def may_be_in(self, line: bytes) -> bool:
        """Say whether a line is worth parsing. A torn one is, so that it is counted."""
        if self._ids is None:
            return self._prefix.encode() in line
        is_ours = has_own_record(line)  # Such as the record of a server that died.
        return is_ours or not (looks_whole(line) and self._ids.isdisjoint(_TRACE_ID.findall(line)))

    def includes(self, trace_id: str) -> bool:
        """Say whether the items of this trace are wanted."""
        if self._ids is None:
            return trace_id.startswith(self._prefix)
        return not trace_id or trace_id.encode() in self._ids

    def _find(self, history: History, found: set[bytes]) -> set[bytes] | None:
        for file in history.files("traces", "logs"):
            read = self._passing_spans if file.signal == "traces" else self._passing_records
            for line in history.lines(file):
                with suppress(*MALFORMED_LINE_ERRORS):  # The second pass counts it.
                    found.update(str(item.get("traceId")).encode() for item in read(line))
                if len(found) > MAX_TRACES:
                    return None
        return found

    def _passing_spans(self, line: bytes) -> Iterator[Json]:
        slower_than_ms = self._filters.slower_than_ms
        if self._filters.failed and not _NOT_OK.search(line):
            return
        for _, spans in batches(orjson.loads(line), "traces"):
            for span in spans:
                if slower_than_ms is None:
                    is_passing = bool(_NOT_OK.search(orjson.dumps(span)))
                else:
                    length_ns = int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])
                    is_passing = length_ns / 1e6 > slower_than_ms
                if is_passing:
                    yield span

    def _passing_records(self, line: bytes) -> Iterator[Json]:
        """A record stands for a request that has no span, as one that was not sampled."""
        slower_than_ms = self._filters.slower_than_ms
        if not (has_own_record(line) or _OUTCOME_KEY in line or _DURATION_KEY in line):
            return
        for _, records in batches(orjson.loads(line), "logs"):
            for record in records:
                fields = attributes_of(record)
                if slower_than_ms is None:
                    is_ours = fields.get("logger") == names.SCOPE or names.OUTCOME in fields
                    is_passing = is_ours and fields.get(names.OUTCOME) != names.OK
                else:
                    stated = fields.get(names.DURATION_MS)
                    is_passing = isinstance(stated, int | float) and stated > slower_than_ms
                if is_passing:
                    yield record
