"""Turn any Python value into redacted JSON data of a bounded size.

The result is a copy, so it can wait in a queue while the server changes the original.
"""

import dataclasses
import math
from collections import deque
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any
from uuid import UUID

import orjson

from mcp_otel.core.redact import objects, queries
from mcp_otel.core.redact.quoted_input import without_input
from mcp_otel.core.redact.redactor import MASK, Redactor
from mcp_otel.core.redact.secret_shapes.command_lines import ARGUMENT_FIELDS
from mcp_otel.core.redact.secret_shapes.field_names import VALUES, is_count
from mcp_otel.core.redact.secret_shapes.pairs import (
    QUERY_FIELDS,
    is_cookie_jar,
    labels_a_secret,
    masked_arguments,
    masked_items,
    masked_query,
)

MAX_TEXT = 32_768
MAX_NAME = 128
MAX_DEPTH = 10
MAX_FIELDS = 100
MAX_VALUE = 131_072
"""The most characters in a message, or in all of a record's fields."""
MAX_CONTENT_CHARS = 16_384
CUT = "[cut]"

_SEQUENCES = (list, tuple, set, frozenset, deque)
_ITEM_COST_CHARS = 16
_LOOKAHEAD_CHARS = 2048
_MIN_QUOTING_MESSAGE_CHARS = 25
_CONTEXT_FIELDS = frozenset({*VALUES, *ARGUMENT_FIELDS, *QUERY_FIELDS})
"""A value under one of these names is not safe to judge by itself."""

_redactor: Redactor | None = Redactor()


def redact_with(redactor: Redactor | None) -> None:
    """Set the redactor that every function here uses. With None, nothing is masked."""
    global _redactor
    _redactor = redactor


def is_redacting() -> bool:
    """Whether a redactor is in force."""
    return _redactor is not None


def clean_text(text: str, limit: int = MAX_TEXT) -> str:
    """Return `text` redacted, as valid Unicode, and cut with a mark if it is over `limit`."""
    size = len(text)
    if size > limit:
        # Read past the cut, so that a secret lying across it is still recognised.
        head = _scrub(text[: limit + _LOOKAHEAD_CHARS])
        kept = (
            min(limit, max(0, len(head) - _LOOKAHEAD_CHARS // 2))
            if size > limit + _LOOKAHEAD_CHARS
            else limit
        )
        return head if len(head) <= kept else f"{head[:kept]}[cut from {size} characters]"
    return _scrub(text)


def masked_lines(lines: list[str]) -> list[str]:
    """Return the lines of one message, with any secret masked that lies across them."""
    return _redactor.lines(lines) if _redactor and len(lines) > 1 else lines


def clean_name(name: object) -> str:
    """Return a short, redacted text for a name that a peer or a caller chose."""
    if type(name) is int and name.bit_length() < 64:
        return str(name)
    if type(name) is str and 0 < len(name) <= MAX_NAME:
        return _field_name(name, _redactor)[0]
    return clean_text(_safe_text(name, str), MAX_NAME)


def clean(value: object) -> Any:
    """Return `value` as JSON data."""
    return clean_text(value) if type(value) is str else _Cleaner(MAX_VALUE).value(value, 0)


def clean_fields(fields: Mapping[Any, object]) -> dict[str, Any]:
    """Return a record's fields as JSON data."""
    return _Cleaner(MAX_VALUE).mapping(fields, 0, MAX_FIELDS)


def clean_attributes(attributes: Mapping[str, object]) -> dict[str, Any]:
    """Return a span's attributes as JSON data. Their number is the SDK's to limit.

    Database statements lose their literals, and URLs the values of their query.
    """
    if _redactor and not queries.ATTRIBUTES.isdisjoint(attributes):
        attributes = {name: _without_data(name, attributes) for name in attributes}
    return _Cleaner(MAX_VALUE).mapping(attributes, 0, MAX_VALUE)


def content(value: object) -> str:
    """Return captured arguments, results or prompts as JSON text for a span attribute."""
    return orjson.dumps(_Cleaner(MAX_CONTENT_CHARS).value(value, 0)).decode()


def _without_data(name: str, attributes: Mapping[str, object]) -> object:
    value = attributes[name]
    if name in queries.ATTRIBUTES and isinstance(value, str):
        cut = f"[cut from {len(value)} characters]" if len(value) > MAX_TEXT else ""
        return queries.without_data(name, value[:MAX_TEXT], attributes) + cut
    return MASK if name.startswith(queries.PARAMETERS) else value


def _scrub(text: str) -> str:
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    if len(text) >= _MIN_QUOTING_MESSAGE_CHARS:
        text = without_input(text)
    if _redactor:
        text = queries.without_requested_urls(text)
    return _redactor.text(text) if _redactor else text


def _safe_text(value: object, convert: Any = repr) -> str:
    try:
        return str.__str__(convert(value))
    except Exception as error:
        return f"<{type(value).__name__}: {convert.__name__} raised {type(error).__name__}>"


@lru_cache(maxsize=2048)
def _field_name(name: str, redactor: Any) -> tuple[str, bool, str | None]:
    """Return the cleaned name, whether it is a secret's, and which of `_CONTEXT_FIELDS` it is."""
    secret = bool(redactor and redactor.is_secret(name))
    return (
        clean_text(name, MAX_NAME) or "''",
        secret,
        name.lower() if name.lower() in _CONTEXT_FIELDS else None,
    )


class _Cleaner:
    """One pass over a value, with a budget that bounds both the time and the result."""

    __slots__ = ("_ancestor_ids", "_budget", "_own_repr")

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._ancestor_ids: list[int] = []
        self._own_repr: str | None = None
        """The custom `repr` of the object being read. A member that it leaves out is masked."""

    def value(self, value: Any, depth: int) -> Any:
        self._budget -= _ITEM_COST_CHARS
        kind = type(value)
        if self._own_repr is not None and kind in (str, int, float) and not self._is_in_repr(value):
            return MASK
        if kind is str:
            text = clean_text(value, max(MAX_NAME, min(MAX_TEXT, self._budget)))
            self._budget -= min(len(value), MAX_TEXT)
            return text
        if value is None or kind is bool:
            return value
        if kind is int:
            if -(2**63) <= value < 2**63:  # OTLP has no wider integer.
                return value
            bits = value.bit_length()
            return str(value) if bits <= 256 else f"[cut: an integer of {bits} bits]"
        if kind is float:
            return value if math.isfinite(value) else str(value)
        if id(value) in self._ancestor_ids:
            return "[cut: a cycle]"
        if depth >= MAX_DEPTH:
            return "[cut: too deep]"
        self._ancestor_ids.append(id(value))
        shown = self._own_repr
        try:
            return self._object(value, depth + 1)
        except Exception as error:
            return f"<{kind.__name__}: reading it raised {type(error).__name__}>"
        finally:
            self._ancestor_ids.pop()
            self._own_repr = shown

    def mapping(self, members: Mapping[Any, Any], depth: int, max_fields: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for count, (name, value) in enumerate(members.items()):
            if self._budget <= 0 or count >= max_fields:
                result[CUT] = "more fields"
                break
            if type(name) is not str or len(name) > MAX_NAME:
                name = clean_name(name.decode("latin-1") if type(name) is bytes else name)
            key, secret, role = _field_name(name, _redactor)
            self._budget -= len(key)
            if role and _redactor:
                if role in VALUES:
                    secret = secret or labels_a_secret(members, _redactor)
                elif role in QUERY_FIELDS:
                    value = masked_query(value)
                else:
                    value = masked_arguments(value, members, _redactor)
            is_masked = secret and not _reveals_nothing(key, value)
            result[key] = MASK if is_masked else self.value(value, depth)
        return result

    def _sequence(self, items: Any, depth: int, original: Any = None) -> list[Any]:
        result = []
        for item in masked_items(items, original or items, _redactor) if _redactor else items:
            if self._budget <= 0:
                result.append(f"[cut from {len(items)} items]")
                break
            result.append(self.value(item, depth))
        return result

    def _object(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is list or kind is tuple:
            return self._sequence(value, depth)
        if kind is dict and self._own_repr is None:
            return self.mapping(value, depth, MAX_VALUE)
        if hasattr(kind, "model_dump"):
            return self.value(objects.paired(value.model_dump(by_alias=True), value), depth - 1)
        data, original = value if kind is objects.Dumped else (value, value)
        if isinstance(original, tuple) and (url := objects.whole_url(original)):
            return self.value(url, depth)
        is_record = dataclasses.is_dataclass(data) and not isinstance(data, type)
        if not (is_record or isinstance(data, (Mapping, *_SEQUENCES))):
            if data is not original or not _aliased_secrets(data):
                return self._scalar(data, original, depth)
            data = objects.shown_members(data)
        if self._own_repr is None and objects.has_own_repr(original):
            self._own_repr = _safe_text(original)[:MAX_TEXT]
        if is_record:
            return self.mapping(
                _mask_aliased_secrets(objects.dataclass_members(data), data), depth, MAX_VALUE
            )
        if isinstance(data, Mapping):
            return self._entries(data, original, depth)
        if data is not original and isinstance(original, _SEQUENCES) and len(data) == len(original):
            data = list(map(objects.paired, data, original))
        return self._sequence(data, depth, original)

    def _entries(self, data: Mapping[Any, Any], original: Any, depth: int) -> Any:
        keys = islice(data, MAX_FIELDS) if isinstance(original, Mapping) else ()
        if self._own_repr is not None and not all(map(self._is_in_repr, keys)):
            return self.value(self._own_repr, depth)
        if _redactor and is_cookie_jar(original):
            data = dict.fromkeys(data, MASK)
        elif data is not original:
            data = _mask_aliased_secrets(objects.dumped_members(data, original), original)
        return self.mapping(data, depth, MAX_VALUE)

    def _scalar(self, data: Any, original: Any, depth: int) -> Any:
        if self._own_repr is not None and data is not None and not self._is_in_repr(data):
            return MASK
        self._own_repr = None
        is_subclass = isinstance(original, str | int | float | bytes | bytearray)
        may_hide = data is not original or (is_subclass and not isinstance(original, Enum))
        if may_hide and objects.has_own_repr(original):
            self._own_repr = _safe_text(original)[:MAX_TEXT]
        return self.value(data if data is None or type(data) is bool else _as_builtin(data), depth)

    def _is_in_repr(self, value: object) -> bool:
        shown = self._own_repr or ""
        if isinstance(value, str | bytes) and len(value) > len(shown):
            return False
        return _safe_text(value, str) in shown or _safe_text(value).strip("'\"") in shown


def _reveals_nothing(name: str, value: object) -> bool:
    """Whether a value under a secret's name is only None, a flag or a count."""
    return value is None or type(value) is bool or is_count(name, value)


def _aliased_secrets(record: object) -> frozenset[str]:
    kind: Any = type(record)
    return objects.aliased_secrets(kind, _redactor.is_secret) if _redactor else frozenset()


def _mask_aliased_secrets(members: dict[Any, Any], record: object) -> dict[Any, Any]:
    """Return a record's members, with the mask for each one that is a secret by another name."""
    for name in _aliased_secrets(record).intersection(members):
        if not _reveals_nothing(name, members[name]):
            members[name] = MASK
    return members


def _as_builtin(value: Any) -> Any:
    """Return the built-in value that stands for a scalar, as pydantic would put it on the wire."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value[: 4 * (MAX_TEXT + _LOOKAHEAD_CHARS)]).decode(errors="backslashreplace")
    if isinstance(value, date | time | timedelta):
        from pydantic_core import to_jsonable_python

        return to_jsonable_python(value)
    if (
        isinstance(value, UUID | Decimal | PurePath | str)
        or type(value).__module__[:8] == "pydantic"
    ):
        return _safe_text(value, str)
    for number in (int, float):
        if isinstance(value, number):
            return number(value)
    return _safe_text(value)
