"""Cut a stream into lines, and tell JSON-RPC from everything else."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

MAX_MESSAGE_BYTES = 64 * 2**20
_MESSAGE_START = re.compile(rb'\{\s*"(?:jsonrpc|result|id|method|error|params)"\s*:')
_QUOTING_LABEL = re.compile(rb"[:=>]\s*\Z|[\w\]]\s+\Z")
_BARE_RETURN = re.compile(r"\r(?!\n)")
MAX_STARTS, _LABEL_BYTES = 4, 16

UNREADABLE: Any = object()
"""Marks a line that looks like JSON-RPC but is nested too deeply to parse."""


class LineSplitter:
    """Splits chunks into lines, with their newlines. A line past `limit` comes in pieces."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial_line = bytearray()
        self._is_overlong = False

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bool]]:
        """Yield each line or piece, and whether it is a whole line. An empty chunk is the end."""
        at = 0
        while at < len(chunk):
            end = chunk.find(b"\n", at) + 1 or len(chunk)
            piece, at = chunk[at:end], end
            has_ended = piece.endswith(b"\n")
            if self._is_overlong:
                self._is_overlong = not has_ended
                yield piece, False
            elif has_ended and not self._partial_line and len(piece) <= self._limit:
                yield piece, True
            else:
                self._partial_line += piece
                if len(self._partial_line) - has_ended > self._limit:
                    self._is_overlong = not has_ended
                    yield self._take(), False
                elif has_ended:
                    yield self._take(), True
        if not chunk and self._partial_line:
            yield self._take(), True

    def _take(self) -> bytes:
        line, self._partial_line = bytes(self._partial_line), bytearray()
        return line


def read(line: bytes) -> Any:
    """Return the message or the batch on a line, `UNREADABLE`, or None if it is not JSON-RPC."""
    try:
        value = orjson.loads(line)
        if type(value) is dict and type(value.get("id")) is not float:
            return value if "jsonrpc" in value else None
    except orjson.JSONDecodeError:
        if b'"jsonrpc"' not in line:
            return None
    # orjson rounds a very long id, and refuses half an emoji or NaN, which some peers take.
    try:
        value = json.loads(line.decode(errors="replace"), parse_int=_integer)
    except ValueError:
        return None
    except RecursionError:
        return UNREADABLE
    return value if any(map(is_message, value if type(value) is list else [value])) else None


def unambiguous(line: bytes) -> bytes | None:
    """Return a line of JSON that every host reads as we do, or None if it is nested too deeply.

    Hosts differ in what they make of a repeated key, a bare carriage return and invalid UTF-8.
    """
    has_repeats = False

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal has_repeats
        members = dict(pairs)
        has_repeats = has_repeats or len(members) < len(pairs)
        return members

    text = line.decode(errors="replace")
    try:
        value = json.loads(text, parse_int=_integer, object_pairs_hook=as_object)
        return (json.dumps(value) + "\n" if has_repeats else _BARE_RETURN.sub(" ", text)).encode()
    except (RecursionError, ValueError):
        return None


def is_message(value: object) -> bool:
    """Whether a JSON value is a single message."""
    return type(value) is dict and "jsonrpc" in value


def glued_message(line: bytes) -> int | None:
    """Find where a message begins behind text that was printed without a newline."""
    if b'"jsonrpc"' in line:
        for _, found in zip(range(MAX_STARTS), _MESSAGE_START.finditer(line, 1), strict=False):
            # As in "Sending: {...}", a message may be only quoted, and must not be sent twice.
            is_quoted = _QUOTING_LABEL.search(line[: found.start()][-_LABEL_BYTES:])
            if not is_quoted and read(line[found.start() :]):
                return found.start()
    return None


def _integer(digits: str) -> int | float:
    # Python refuses to parse longer integers.
    return int(digits) if len(digits) < 4000 else float(digits)
