"""Read an object's members, except those that its class keeps out of its `repr`."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

_PACKAGES_WITH_FULL_REPR = {*sys.stdlib_module_names, "pydantic", "pydantic_core"} - {"__main__"}


class Dumped(NamedTuple):
    """The result of `model_dump`, with the original object, whose class says what to hide."""

    data: Any
    original: Any


def has_own_repr(value: object) -> bool:
    """Whether the `repr` of this object may leave out, or mask, what it holds."""
    kind: Any = type(value)
    return _has_own_repr(kind)


@lru_cache(maxsize=1024)
def _has_own_repr(kind: type) -> bool:
    owner = next(base for base in kind.__mro__ if "__repr__" in vars(base))
    code = getattr(inspect.unwrap(vars(owner)["__repr__"]), "__code__", None)
    if code and code.co_qualname.startswith("__create_fn__"):  # `dataclass` wrote this `repr`.
        return "__dataclass_fields__" in vars(kind) and owner is not kind
    if hasattr(kind, "__repr_args__") and _overrides(kind, "__repr_args__", "__repr_str__"):
        return True
    module = getattr(vars(owner)["__repr__"], "__module__", None) or owner.__module__
    return owner is object or module.partition(".")[0] not in _PACKAGES_WITH_FULL_REPR


def dataclass_members(value: Any) -> dict[str, Any]:
    """Return the fields that are not declared with `repr=False`."""
    names = [field.name for field in dataclasses.fields(value) if field.repr]
    return {name: getattr(value, name) for name in names}


def dumped_members(data: Mapping[Any, Any], original: Any) -> dict[Any, Any]:
    """Pair each member of a dump with the member that it came from, and drop the hidden ones."""
    if isinstance(original, Mapping):
        return {key: paired(item, original.get(key)) for key, item in data.items()}
    kind: Any = type(original)
    members = {}
    for key, item in data.items():
        name, shown = _dump_keys(kind).get(key, (key, True))
        if shown:
            source = getattr(original, name, None) if isinstance(name, str) else None
            members[key] = paired(item, source)
    return members


@lru_cache(maxsize=1024)
def aliased_secrets(kind: Any, is_secret: Callable[[str], bool]) -> frozenset[str]:
    """Return all the names of each field that has aliases, if any of them is a secret's name."""
    secret = (names for names in _names_and_aliases(kind) if any(map(is_secret, names)))
    return frozenset(name for names in secret if len(names) > 1 for name in names)


def shown_members(value: Any) -> dict[str, Any]:
    """Return the fields that the `repr` of an attrs, msgspec or pydantic 1 object names."""
    shown = repr(value)
    names = (names[0] for names in _names_and_aliases(type(value)))
    return {name: getattr(value, name) for name in names if f"{name}=" in shown}


def _names_and_aliases(kind: Any) -> list[tuple[str, ...]]:
    """Return the name, then the aliases, of each field of a pydantic, attrs or msgspec class."""
    fields: list[tuple[Any, ...]]
    if hasattr(kind, "__struct_encode_fields__"):
        fields = list(zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True))
    elif hasattr(kind, "__attrs_attrs__"):
        fields = [(field.name, getattr(field, "alias", None)) for field in kind.__attrs_attrs__]
    else:
        places = ("__pydantic_fields__", "model_fields", "__fields__")
        declared = next((getattr(kind, place) for place in places if hasattr(kind, place)), None)
        items = declared.items() if isinstance(declared, dict) else ()
        fields = [(name, *_aliases(field)) for name, field in items]
    return [tuple(dict.fromkeys(name for name in names if type(name) is str)) for names in fields]


def _aliases(field: Any) -> list[Any]:
    read_from = getattr(field, "validation_alias", None)
    choices = getattr(read_from, "choices", [read_from])
    written_as = [getattr(field, name, None) for name in ("alias", "serialization_alias")]
    return written_as + [getattr(choice, "path", [choice])[-1] for choice in choices]


def whole_url(parts: Any) -> str | bytes | None:
    """Rejoin a URL that a library split into a tuple, as its secrets show only in the whole."""
    if hasattr(parts, "geturl"):
        url: str | bytes = parts.geturl()
        return url
    return str(parts) if hasattr(parts, "authority") and hasattr(parts, "netloc") else None


def paired(data: Any, original: Any) -> Any:
    """Return `data`, with the object that it was dumped from if that may hide a part of it."""
    if original is None or type(original) in (str, int, float, bool):
        return data
    if getattr(type(original), "__pydantic_root_model__", False) and not has_own_repr(original):
        return paired(data, original.root)
    return Dumped(data, original)


@lru_cache(maxsize=1024)
def _dump_keys(kind: Any) -> dict[str, tuple[str, bool]]:
    """Map each key of a dump to its field's name, and to whether the `repr` shows that field."""
    if dataclasses.is_dataclass(kind):
        fields = {field.name: field for field in dataclasses.fields(kind)}
    else:
        fields = getattr(kind, "model_fields", {}) | getattr(kind, "model_computed_fields", {})
    return {
        getattr(field, "serialization_alias", None) or getattr(field, "alias", None) or name: (
            name,
            bool(field.repr),
        )
        for name, field in fields.items()
    }


def _overrides(kind: type, *methods: str) -> bool:
    modules = (getattr(getattr(kind, method, None), "__module__", "pydantic") for method in methods)
    return any(module.partition(".")[0] != "pydantic" for module in modules)
