"""Check and apply the features of the patch table. A feature is applied whole or not at all."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from importlib import import_module
from typing import Any

from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.patch_table import Feature

Replace = Callable[[Any], Any]
"""Takes upstream's value of a name, and returns the replacement."""

_Originals = list[tuple[object, str, object]]
"""The owner, the name and the former value of each attribute that a feature replaced."""
_APPLIED_KEY = "_mcp_otel_applied"
_INHERITED = object()


class Patches:
    """The features in force. An instance keeps the record of its own, so that it can be freed."""

    def __init__(self) -> None:
        self._checked: dict[Feature, bool] = {}
        self._applied: dict[Feature, _Originals] = {}

    def check(self, feature: Feature, on: object = None) -> bool:
        """Whether every name that a feature needs exists. If one does not, warn once."""
        if on is None and feature in self._checked:
            return self._checked[feature]
        try:
            for row in (*feature.patched, *feature.used):
                _check(row, on)
        except Exception as error:
            self.give_up(feature, error)
            is_supported = False
        else:
            is_supported = True
        if on is None:
            self._checked[feature] = is_supported
        return is_supported

    def apply(self, feature: Feature, on: object = None, /, **replacements: Replace) -> bool:
        """Patch all of a feature's names or none. Each keyword is the last part of one name.

        `on` is the instance that the feature's `self:` rows are about. A second call does nothing.
        """
        applied = self._applied if on is None else vars(on).setdefault(_APPLIED_KEY, {})
        if feature in applied:
            return True
        if not self.check(feature, on):
            return False
        originals: _Originals = []
        try:
            for row in feature.patched:
                owner, name, _ = _locate(row, on)
                original = vars(owner).get(name, _INHERITED)
                setattr(owner, name, replacements[name](getattr(owner, name)))
                originals.append((owner, name, original))
        except Exception as error:
            _restore(originals)
            self.give_up(feature, error)
            return False
        applied[feature] = originals
        return True

    def undo(self, feature: Feature) -> None:
        """Restore the names of a feature that was applied to modules or classes for a while."""
        _restore(self._applied.pop(feature, []))

    def give_up(self, feature: Feature, why: Exception) -> None:
        """Tell the operator that a feature cannot work."""
        warn_once(
            f"{_version(feature.package)} is not supported ({why}), so {feature.loss}. "
            "Use a version from the support table, or a newer mcp-otel."
        )


def wrapping(wrapper: Callable[..., Any]) -> Replace:
    """Return a replacement that looks stock and calls `wrapper(stock, self, args, kwargs)`."""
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


def _restore(originals: _Originals) -> None:
    for owner, name, original in reversed(originals):
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def _version(package: str) -> str:
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return f"{package} {metadata.version(package)}"
    return f"this {package}"


patches = Patches()
