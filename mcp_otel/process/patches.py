"""Check, apply and undo the rows of the patch table."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.patch_table import Feature

Replace = Callable[[Any], Any]
"""Given what upstream has under a name, returns what takes its place."""

_Undo = list[tuple[Feature, Callable[[], object]]]
_UNDO_KEY = "_mcp_otel_undo"
_INHERITED = object()


class Patches:
    """Every change that is in force. One to an instance is kept on it, and goes with it."""

    def __init__(self) -> None:
        self._verdicts: dict[Feature, bool] = {}
        self._undo: _Undo = []
        self._instances: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def check(self, feature: Feature, on: object = None) -> bool:
        """Whether all that a feature needs is there. If not, say once what is lost."""
        if on is None and feature in self._verdicts:
            return self._verdicts[feature]
        try:
            for row in (*feature.patched, *feature.used):
                _check(row, on)
        except Exception as error:
            self.give_up(feature, error)
            is_there = False
        else:
            is_there = True
        if on is None:
            self._verdicts[feature] = is_there
        return is_there

    def apply(self, feature: Feature, on: object = None, /, **replacements: Replace) -> bool:
        """Patch all of a feature's names or none. Each keyword is the last part of one name.

        `on` is the instance that the feature's `self:` rows are about. A second call does nothing.
        """
        if any(applied is feature for applied, _ in self._undo_list(on)):
            return True
        if not self.check(feature, on):
            return False
        try:
            for row in feature.patched:
                owner, name, _ = _locate(row, on)
                own = vars(owner).get(name, _INHERITED)
                setattr(owner, name, replacements[name](getattr(owner, name)))
                self.on_undo(feature, partial(_restore, owner, name, own), on)
        except Exception as error:
            self._undo_on(on, feature)
            self.give_up(feature, error)
            return False
        return True

    def on_undo(self, feature: Feature, undo: Callable[[], object], on: object = None) -> None:
        """Record a change of a feature that is no assignment to a name."""
        if on is not None:
            self._instances[id(on)] = on
        self._undo_list(on).append((feature, undo))

    def undo(self, feature: Feature | None = None) -> None:
        """Take back one feature, or all of them."""
        for on in (*self._instances.values(), None):
            self._undo_on(on, feature)

    def give_up(self, feature: Feature, why: Exception) -> None:
        """Tell the operator that a feature cannot work."""
        warn_once(
            f"{_version(feature.package)} is not supported ({why}), so {feature.loss}. "
            "Use a version from the support table, or a newer mcp-otel."
        )

    def _undo_list(self, on: object) -> _Undo:
        if on is None:
            return self._undo
        found: _Undo = vars(on).setdefault(_UNDO_KEY, [])
        return found

    def _undo_on(self, on: object, feature: Feature | None) -> None:
        steps = self._undo_list(on)
        for step in steps[::-1]:
            if feature in (None, step[0]):
                steps.remove(step)
                step[1]()


def wrapping(wrapper: Callable[..., Any]) -> Replace:
    """Make a look-alike that calls `wrapper(stock, self, args, kwargs)`."""
    from wrapt import FunctionWrapper

    return lambda stock: FunctionWrapper(stock, wrapper)


def _locate(row: str, on: object) -> tuple[Any, str, list[str]]:
    module, _, rest = row.partition(":")
    path, _, parameters = rest.rstrip(")").partition("(")
    *owners, name = path.split(".")
    try:
        owner = reduce(getattr, owners, on if module == "self" else import_module(module))
        getattr(owner, name)
    except AttributeError:
        raise LookupError(f"it has no {path}") from None
    return owner, name, parameters.split(", ") if parameters else []


def _check(row: str, on: object) -> None:
    owner, name, wanted = _locate(row, on)
    if wanted:
        actual = [
            key for key in inspect.signature(getattr(owner, name)).parameters if key != "self"
        ]
        # Another library's wrapper may hide the signature.
        if actual[: len(wanted)] != wanted and not any("args" in key for key in actual):
            raise LookupError(f"its {name} takes other arguments")


def _restore(owner: object, name: str, own: object) -> None:
    if own is _INHERITED:
        delattr(owner, name)
    else:
        setattr(owner, name, own)


def _version(package: str) -> str:
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return f"{package} {metadata.version(package)}"
    return f"this {package}"


patches = Patches()
