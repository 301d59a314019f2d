"""Read a tool's input schema, as far as is needed to tell what is wrong with its arguments.

A validator would not do: it passes unknown names, follows a `$ref` to the network, and runs a
server's patterns on a caller's text. Whatever is not understood here is taken to allow anything.
"""

from __future__ import annotations

import operator
from collections.abc import Sized
from contextlib import suppress
from functools import cached_property
from typing import Any

import orjson

MAX_LINKS = 16
_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}
_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_LENGTHS = {
    "minLength": operator.ge,
    "maxLength": operator.le,
    "minItems": operator.ge,
    "maxItems": operator.le,
}
_MAY_ADD_NAMES = ("additionalProperties", "unevaluatedProperties", "patternProperties")
_NOT_FOLLOWED = ("$ref", "then", "else", "dependentSchemas")
_BOOLEAN_WORDS = frozenset({"true", "false", "yes", "no", "on", "off", "t", "f", "y", "n"})


class Shape:
    """One node of a schema, with its `$ref`, its `allOf` and its union with null folded in."""

    def __init__(self, schema: object, root: Shape | None = None) -> None:
        self.schema, self._root = schema, root or self
        self._shapes: dict[int, Shape] = {}
        self._rules: dict[str, Any] = {}
        self._properties: dict[str, object] = {}
        self._options: list[object] = []
        self._is_nullable = False
        self.required: set[str] = set()
        pending = [schema]
        for _ in range(MAX_LINKS):
            if pending and isinstance(part := pending.pop(), dict):
                pending += self._fold(part)
        rules = self._rules
        is_open = any(map(rules.get, _MAY_ADD_NAMES + _NOT_FOLLOWED)) or bool(pending)
        is_open |= rules.get("additionalProperties") == {}
        is_open |= any(_declares_names(option) for option in self._options)
        # A tool with no arguments has empty `properties`. Further down, that is a free-form map.
        has_names = bool(self._properties) or ("properties" in rules and root is None)
        self.is_closed = (has_names or rules.get("additionalProperties") is False) and not is_open
        """Whether a name that is not declared is a mistake."""

    @cached_property
    def properties(self) -> dict[str, Shape]:
        """The declared members of an object."""
        undescribed = dict.fromkeys(sorted(self.required))
        return {name: self._at(part) for name, part in (undescribed | self._properties).items()}

    @cached_property
    def items(self) -> Shape:
        """The shape of a list's items."""
        return self._at(None if "prefixItems" in self._rules else self._rules.get("items"))

    @cached_property
    def values(self) -> Shape:
        """The shape of the values in a free-form map."""
        rules = self._rules
        return self._at(None if "patternProperties" in rules else rules.get("additionalProperties"))

    @cached_property
    def nested(self) -> list[str]:
        """The members that have declared names of their own, directly or in their items."""
        return [
            name
            for name, shape in self.properties.items()
            if shape.properties or shape.items.properties or shape.items.items.properties
        ]

    def fits(self, value: object, links: int = 2) -> bool:
        """Whether a value has the type and is within the bounds. Its members are not looked at."""
        if value is None and self._is_nullable:
            return True
        options = (self._at(option).fits(value, links - 1) for option in self._options)
        if self._options and links and not any(options):
            return False
        rules, kind = self._rules, _TYPES.get(type(value))
        allowed = rules.get("type", kind)
        allowed = allowed if isinstance(allowed, list) else [allowed]
        is_whole = type(value) is float and value.is_integer()
        other_kind = "number" if kind == "integer" else "integer" if is_whole else kind
        if kind not in allowed and other_kind not in allowed:
            return False
        choices = [rules["const"]] if "const" in rules else rules.get("enum")
        if isinstance(choices, list) and value not in choices:
            return False
        amount, limits = (len(value), _LENGTHS) if isinstance(value, Sized) else (value, _BOUNDS)
        return not isinstance(amount, int | float) or all(
            holds(amount, rules[key])
            for key, holds in limits.items()
            if type(rules.get(key)) in (int, float)
        )

    def fits_if_coerced(self, value: object) -> bool:
        """Whether the value fits once it is converted, as pydantic and the Python SDKs do."""
        if not isinstance(value, str):
            return value in (0, 1) and (self.fits(bool(value)) or self.fits(int(bool(value))))
        if value.lower() in _BOOLEAN_WORDS | {"0", "1"} and self.fits(True):
            return True
        for convert in (float, orjson.loads):
            with suppress(ValueError):
                return self.fits(convert(value))
        return False

    def _at(self, schema: object) -> Shape:
        """Return the one shape of a node, so that a recursive schema takes bounded memory."""
        shapes = self._root._shapes
        if id(schema) not in shapes:
            shapes[id(schema)] = Shape(schema, self._root)
        return shapes[id(schema)]

    def _fold(self, part: dict[str, Any]) -> list[object]:
        """Take in one part's rules, and return the parts that apply as well."""
        more, rules = _list(part.get("allOf")), dict(part)
        if (target := self._target(part.get("$ref"))) is not None:
            more.append(target)
            del rules["$ref"]
        self._rules = rules | self._rules
        if isinstance(properties := part.get("properties"), dict):
            self._properties = properties | self._properties
        self.required.update(name for name in _list(part.get("required")) if type(name) is str)
        options = _list(part.get("anyOf")) + _list(part.get("oneOf"))
        others = [option for option in options if option != {"type": "null"}]
        self._is_nullable |= len(others) < len(options) or part.get("nullable") is True
        if len(others) == 1:
            return more + others
        self._options += others
        return more

    def _target(self, reference: object) -> object:
        if not (isinstance(reference, str) and reference.partition("/")[0] == "#"):
            return None
        node = self._root.schema
        for key in reference.split("/")[1:]:
            node = node.get(key) if isinstance(node, dict) else None
        return node


def _list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else []


def _declares_names(schema: object) -> bool:
    return isinstance(schema, dict) and not schema.keys().isdisjoint(
        ("properties", "$ref", "allOf", "anyOf", "oneOf", *_MAY_ADD_NAMES)
    )
