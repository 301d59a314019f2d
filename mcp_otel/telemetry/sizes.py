"""Measure or hash a value as JSON, much more cheaply than the SDK serialises it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

_PIECE_CHARACTERS = 1 << 15
MAX_MEMBERS, MAX_DEPTH = 16, 4


def result_size(result: Mapping[str, Any]) -> int:
    """Return the length of `json_bytes(result)`.

    Long texts are measured in pieces, which saves building a buffer several times their size.
    A result often holds the same one twice, as text and as structured content.
    """
    rest, texts = _split(result, result.get("content") or result.get("contents"))
    if not texts:
        return len(rest)
    sizes = {key: _text_size(text) for key, text in {id(text): text for text in texts}.items()}
    return len(rest) + sum(sizes[id(text)] for text in texts)


def answer_digest(result: Mapping[str, Any]) -> int:
    """Return a hash of what a tool answered. A long text counts by its length and its two ends."""
    blocks = result.get("content")
    rest, texts = _split([blocks, result.get("structuredContent")], blocks)
    if not texts:
        return hash(rest)
    return hash((rest, *((len(text), text[:4096], text[-4096:]) for text in texts)))


def json_bytes(value: object, *, sorts: bool = False) -> bytes:
    """Return compact JSON. Pydantic models count as they are on the wire."""
    option = orjson.OPT_NON_STR_KEYS | orjson.OPT_SORT_KEYS if sorts else None
    try:
        return orjson.dumps(value, _to_jsonable, option)
    # orjson refuses huge integers, lone surrogates, deep nesting and non-string keys.
    except TypeError:
        pass
    try:
        return json.dumps(
            value, default=_to_jsonable, separators=(",", ":"), skipkeys=True
        ).encode()
    except (RecursionError, ValueError):
        return b""


def wire_fields(model: Any) -> dict[str, Any]:
    """Return a pydantic model's own fields under their names on the wire, without copying them."""
    kind: Any = type(model)
    aliases = _aliases(kind)
    fields = vars(model) | (model.__pydantic_extra__ or {})
    return {aliases.get(name, name): value for name, value in fields.items() if value is not None}


def as_object(value: object) -> dict[str, Any]:
    """Return a dict as it is, a model's `wire_fields`, or nothing for any other value."""
    with suppress(AttributeError, TypeError):
        return value if isinstance(value, dict) else wire_fields(value)
    return {}


@lru_cache(maxsize=256)
def _aliases(kind: Any) -> dict[str, str]:
    return {name: field.alias for name, field in kind.model_fields.items() if field.alias}


def _to_jsonable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return wire_fields(value) if hasattr(value, "__pydantic_extra__") else str(value)


def _split(value: object, blocks: object) -> tuple[bytes, list[str]]:
    """Return a value as JSON. If its content blocks have long texts, those are returned apart."""
    texts: list[str] = []
    if type(blocks) is list and any(map(_has_long_text, blocks[:MAX_MEMBERS])):
        value = _without_long_texts(value, texts, MAX_DEPTH)
    return json_bytes(value), texts


def _has_long_text(block: object) -> bool:
    for value in (block if type(block) is dict else getattr(block, "__dict__", {})).values():
        if type(value) is str and len(value) > _PIECE_CHARACTERS:
            return True
    return False


def _without_long_texts(value: Any, texts: list[str], depth: int) -> Any:
    """Copy the top of a value, with each long text moved to `texts` and an empty one left."""
    if type(value) is str and len(value) > _PIECE_CHARACTERS:
        texts.append(value)
        return ""
    if hasattr(value, "__pydantic_extra__"):
        value = wire_fields(value)
    if not (depth and type(value) in (dict, list) and len(value) <= MAX_MEMBERS):
        return value
    if type(value) is list:
        return [_without_long_texts(item, texts, depth - 1) for item in value]
    return {key: _without_long_texts(item, texts, depth - 1) for key, item in value.items()}


def _text_size(text: str) -> int:
    pieces = (
        text[start : start + _PIECE_CHARACTERS] for start in range(0, len(text), _PIECE_CHARACTERS)
    )
    return sum(len(json_bytes(piece)) - 2 for piece in pieces)
