"""The size of a value as JSON, at a small part of what sending it costs."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import orjson


def json_bytes(value: object, *, sorts: bool = False) -> bytes:
    """Return compact JSON. Pydantic models count as they are on the wire."""
    option = orjson.OPT_NON_STR_KEYS | orjson.OPT_SORT_KEYS if sorts else None
    try:
        return orjson.dumps(value, _plain, option)
    except TypeError:  # A huge integer, a lone surrogate, deep nesting, or a key that is no text.
        pass
    try:
        return json.dumps(value, default=_plain, separators=(",", ":"), skipkeys=True).encode()
    except (RecursionError, ValueError):
        return b""


def wire_fields(model: Any) -> dict[str, Any]:
    """Return a pydantic model's own fields under their names on the wire, without copying them."""
    kind: Any = type(model)
    aliases = _aliases(kind)
    fields = vars(model) | (model.__pydantic_extra__ or {})
    return {aliases.get(name, name): value for name, value in fields.items() if value is not None}


@lru_cache(maxsize=256)
def _aliases(kind: Any) -> dict[str, str]:
    return {name: field.alias for name, field in kind.model_fields.items() if field.alias}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return wire_fields(value) if hasattr(value, "__pydantic_extra__") else str(value)
