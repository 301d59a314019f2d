"""Tell the name of a field, which the server chose, from a key that a caller chose."""

import sys
from collections.abc import Iterator
from functools import lru_cache


def is_field(name: str) -> bool:
    """Whether a model, dataclass or typed dict of this process has a field of this name."""
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    roots = (dict, base) if base else (dict,)
    return name in _field_names(roots, len(sys.modules) + len(roots[-1].__subclasses__()))


@lru_cache(maxsize=1)
def _field_names(roots: tuple[type, ...], generation: int) -> frozenset[str]:
    """Collect the declared names. `generation` changes, and renews the cache, as classes appear."""
    found: set[str] = set()
    dataclasses = (kind for kind in object.__subclasses__() if "__dataclass_fields__" in vars(kind))
    for root in (*roots, *dataclasses):
        for kind in _with_subclasses(root):
            own = vars(kind)
            fields = own.get("__pydantic_fields__") or own.get("__dataclass_fields__") or {}
            found.update(fields, own.get("__required_keys__", ()), own.get("__optional_keys__", ()))
            found.update(getattr(field, "alias", None) or "" for field in fields.values())
            found.add(kind.__name__)
    return frozenset(found)


def _with_subclasses(root: type) -> Iterator[type]:
    yield root
    children: list[type] = type.__subclasses__(root)
    for child in children:
        yield from _with_subclasses(child)
