"""Tell from the bytes of a line, or of one item, whether it is worth parsing.

Each test may pass too much, but never too little. It can rely on the marks that it looks for,
because a quote inside a JSON string is escaped.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator

import orjson

from mcp_otel.core import names
from mcp_otel.history.otlp.items import LINE_END

WARNING_SEVERITY = 13

_OWN_LOGGER = orjson.dumps({"stringValue": names.SCOPE})
_OUTCOME = orjson.dumps(names.OUTCOME)
_OUTCOME_OK = _OUTCOME + b',"value":{"stringValue":"ok"'
_DURATION = orjson.dumps(names.DURATION_MS)
_STATED_MS = re.compile(re.escape(_DURATION) + rb',"value":\{"\w+":"?([\d.e+-]+)["}]')
_START_AND_END = re.compile(rb'startTimeUnixNano":"(\d+)","endTimeUnixNano":"(\d+)"')
_WARNING = re.compile(rb'severityNumber":(?![1-9],|1[0-2],)')
_TIME = re.compile(rb'UnixNano": ?"?(\d+)')
_TRACE_ID = re.compile(rb'traceId": ?"([^"]+)')

Test = Callable[[str, bytes], bool]
"""Takes the signal and the bytes."""


def is_torn(line: bytes) -> bool:
    """Say whether a line lacks the start or the end of a whole one. Parse it, so it is counted."""
    return not (line.startswith(b"{") and line.endswith(LINE_END))


def trace_ids(text: bytes) -> list[bytes]:
    """Return the id of each item's trace."""
    return _TRACE_ID.findall(text)


def _has_ending(logs: bytes) -> bool:
    """Say whether there may be a closing record, or another record of this package's logger."""
    return _OUTCOME in logs or _OWN_LOGGER in logs


def notable_logs(lines: Iterable[bytes], _skipped: object) -> Iterator[bytes]:
    """Yield the lines that may have an ending, or a record from `WARNING_SEVERITY` up."""
    return (line for line in lines if _has_ending(line) or _WARNING.search(line) or is_torn(line))


def has_failure(signal: str, text: bytes) -> bool:
    """Say whether a request, or a server, may have ended badly."""
    if signal == "logs":
        return _has_ending(text)
    return b'"status":' in text or text.count(_OUTCOME) != text.count(_OUTCOME_OK)


def is_ok(item: bytes) -> bool:
    """Say whether one item tells of a request that ended `ok`."""
    return _OUTCOME_OK in item


def has_longer(limit_ms: float, signal: str, text: bytes) -> bool:
    """Say whether a span, or the request that a record tells of, may have taken longer."""
    if signal == "traces":
        lengths = [(int(end) - int(start)) / 1e6 for start, end in _START_AND_END.findall(text)]
    elif _DURATION in text:
        lengths = list(map(float, _STATED_MS.findall(text)))
    else:
        return False
    return max(lengths, default=math.inf) > limit_ms


def touches(times_ns: range, _signal: str, text: bytes) -> bool:
    """Say whether an item may have begun, run or ended in these times."""
    times = list(map(int, _TIME.findall(text)))
    return bool(times) and min(times) < times_ns.stop and max(times) >= times_ns.start


def words_of(wanted: str) -> list[str]:
    """Return the parts of a text that are stored as they read, for `has_words`."""
    # An empty value reads as `null`, and a service with no name as `unknown`.
    return [word for word in re.findall(r"\w+", wanted) if word not in f"null {names.UNKNOWN}"]


def has_words(words: list[str], _signal: str, text: bytes) -> bool:
    """Say whether all of these words, which are in lower case, are there in any case."""
    folded = text.decode(errors="replace").casefold()
    return all(word in folded for word in words)
