"""Find the few traces that can pass a filter, so that the others are never put into trees.

Building trees costs ten times as much as reading a line, and a search is for few of the
requests. This may find too many traces, but never too few, and the filters are applied afterwards.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import orjson

from mcp_otel.history.files import sieve
from mcp_otel.history.files.reading import MALFORMED_LINE_ERRORS, History, Sift, Skipped
from mcp_otel.history.otlp.items import batches
from mcp_otel.history.views.requests import Filters

MAX_TRACES = 20_000
"""If more than these can pass, every trace is read, which keeps the memory bounded."""
_SIGNALS = ("traces", "logs")


class Candidates:
    """The traces that may pass the filters. Items that are in no trace always may."""

    def __init__(self, history: History, filters: Filters, killed: Iterable[str]) -> None:
        """`killed` are the traces that no file tells the end of."""
        self._prefix, self._tests = filters.trace or "", _tests_for(filters)
        self._ids: set[bytes] | None = None
        if self._tests and not self._prefix:
            found = {trace_id.encode() for trace_id in killed}
            self._ids = self._find(history, filters.failed, found)

    def sifts(self) -> dict[str, Sift | None]:
        """Return for each signal the sift that leaves only wanted items in its lines, if any."""
        wants_all = self._ids is None and not self._prefix
        return {signal: None if wants_all else partial(self._sift, signal) for signal in _SIGNALS}

    def includes(self, trace_id: str) -> bool:
        """Say whether the items of this trace are wanted."""
        if self._ids is None:
            return trace_id.startswith(self._prefix)
        return not trace_id or trace_id.encode() in self._ids

    def _sift(self, signal: str, lines: Iterable[bytes], skipped: Skipped) -> Iterator[bytes]:
        for line in filter(partial(self._may_be_in, signal), lines):
            try:
                document = orjson.loads(line)
                for _, items in batches(document, signal):
                    items[:] = [item for item in items if self.includes(item.get("traceId", ""))]
                yield orjson.dumps(document)
            except MALFORMED_LINE_ERRORS:
                skipped.torn_lines += 1

    def _may_be_in(self, signal: str, line: bytes) -> bool:
        if (ids := self._ids) is None:
            return self._prefix.encode() in line
        if sieve.is_torn(line) or (ids and not ids.isdisjoint(sieve.trace_ids(line))):
            return True
        return signal == "logs" and b"" in ids and _passes(self._tests, signal, line)

    def _find(self, history: History, failed: bool, found: set[bytes]) -> set[bytes] | None:
        sifts = {signal: partial(_passing_ids, self._tests, failed, signal) for signal in _SIGNALS}
        torn_lines = history.skipped.torn_lines
        for _, trace_ids in history.sifted(sifts):
            found.update(trace_ids)
            if len(found) > MAX_TRACES:
                break
        history.skipped.torn_lines = torn_lines  # The second pass counts them.
        return found if len(found) <= MAX_TRACES else None


def _tests_for(filters: Filters) -> list[sieve.Test]:
    """Return tests that one item of each matching request passes, all of them at once."""
    tests: list[sieve.Test] = [sieve.has_failure] if filters.failed else []
    if filters.slower_than_ms is not None:
        tests.append(partial(sieve.has_longer, filters.slower_than_ms))
    if filters.conversation:
        tests.append(filters.conversation.sieve_test())
    # All else is in the item that describes the request, but the text to find can be in any.
    wanted = f"{filters.server or ''} {filters.tool or ''}"
    if words := sieve.words_of(filters.grep if filters.grep and not tests else wanted):
        tests.append(partial(sieve.has_words, words))
    return tests


def _passes(tests: list[sieve.Test], signal: str, text: bytes) -> bool:
    for test in tests:  # noqa: SIM110 - `all` takes longer than most tests do.
        if not test(signal, text):
            return False
    return True


def _passing_ids(
    tests: list[sieve.Test], failed: bool, signal: str, lines: Iterable[bytes], _: Skipped
) -> Iterator[bytes]:
    """Yield the trace of each item that passes. A record stands for a request that has no span."""
    for line in filter(partial(_passes, tests, signal), lines):
        with suppress(*MALFORMED_LINE_ERRORS):
            for origin, items in batches(orjson.loads(line), signal):
                resource = orjson.dumps(origin.resource)
                for item in items:
                    text = orjson.dumps(item) + resource
                    if _passes(tests, signal, text) and not (failed and sieve.is_ok(text)):
                        yield str(item.get("traceId", "")).encode()
