"""Recognise a request's arguments where a library has put them in a URL, a span or an error."""

import re
from collections import deque
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import unquote, unquote_plus

from mcp_otel.core.protocol import Json, parse_nested
from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.request import CallView, current

_MAX_VALUES = 256
_MAX_VALUE_CHARS = 1024
_MAX_KEPT_BYTES = 16_384
_MIN_VALUE_CHARS = 3
"""A shorter value would be found by chance."""
_MCP_PATH_SEGMENTS = ("mcp", "sse", "messages")
"""MCP's own usual paths are never masked, since every line of an access log has one."""
_WORD = compiled(r"[^\W_]++")
_HOST = compiled(r"://(?:[^/@\s]*+@)?([^/:?#\s]++)")
_URI_SEGMENT = compiled(r"[^/?&=#]++")


class Arguments:
    """The values that one caller sent. They are read only when there is a text to compare."""

    def __init__(self, given: object) -> None:
        self._given = given
        self._is_partly_read = False

    @cached_property
    def values(self) -> list[str]:
        """The strings and numbers in lower case, and the hosts that they name, longest first."""
        found: set[str] = set()
        pending = [self._given]
        for item in islice(pending, _MAX_VALUES):  # The list grows as it is read.
            if isinstance(item, dict | list):
                pending += islice(item.values() if isinstance(item, dict) else item, _MAX_VALUES)
            elif type(item) in (str, int, float):
                text = str(item)
                if nested := parse_nested(text):
                    pending.append(nested)
                self._is_partly_read |= len(text) > _MAX_VALUE_CHARS
                text = text[:_MAX_VALUE_CHARS].strip().lower()
                found |= {text, unquote(text), repr(text)[1:-1], *_HOST.findall(text)}
        self._is_partly_read |= len(pending) > _MAX_VALUES
        return sorted(found, key=len, reverse=True)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(" ".join(self.values)))

    def release_payload(self) -> None:
        """Keep only the values to compare, so that a large request's memory can be freed."""
        self._given = self.values

    def are_in(self, segment: str) -> bool:
        """Whether a path's segment may come from an argument, which is often encoded or split."""
        words, text = self._words, unquote_plus(segment).lower()
        if text in _MCP_PATH_SEGMENTS:
            return False
        call = current.get()
        if self._is_partly_read and call and call.arguments is self:
            return True
        if not words.isdisjoint(_WORD.findall(text)):
            return True
        return any(len(value) > _MIN_VALUE_CHARS and value in text for value in self.values)

    def hide(self, text: str) -> str:
        """Return `text` with the mask for each whole value."""
        lowered = text.lower()
        for value in self.values:
            if len(value) >= _MIN_VALUE_CHARS and value in lowered:
                text = re.sub(rf"(?i)(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, text)
        return text


_recent: deque[Arguments] = deque(maxlen=32)
"""The latest calls' arguments, for work that lost its context in a thread pool or the proxy."""


def note(call: CallView, size_bytes: int | None) -> Arguments | None:
    """Remember and return what a request sent, unless content is captured."""
    given = _given(call.params, call.resource)
    if not given or call.server.settings.captures_content:
        return None
    sent = Arguments(given)
    if size_bytes is None or size_bytes > _MAX_KEPT_BYTES:
        sent.release_payload()
    _recent.append(sent)
    return sent


def in_scope() -> list[Arguments]:
    """Return the arguments of the current request, or else those of the latest requests."""
    call = current.get()
    own = [call.arguments] if call and call.arguments else []
    # A worker keeps the context of the call that started it, and may go on to serve others.
    return own if call and not call.done else [*own, *_recent]


def hidden(text: str) -> str:
    """Return a library's text without the values of the arguments in scope."""
    for sent in in_scope():
        text = sent.hide(text)
    return text


def are_captured() -> bool:
    """Whether the current request's server captures content."""
    call = current.get()
    return bool(call and call.server.settings.captures_content)


def _given(params: Json, resource: str | None) -> Any:
    if resource:
        declared = _URI_SEGMENT.findall(resource)
        parts = _URI_SEGMENT.findall(str(params["uri"])[:_MAX_KEPT_BYTES])
        return [part for part in parts if part not in declared]
    if isinstance(completing := params.get("argument"), dict):
        return [completing.get("value"), params.get("context")]
    return params.get("arguments")
