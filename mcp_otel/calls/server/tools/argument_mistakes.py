"""Record which of a tool call's arguments were missing, wrong or unknown: names, never values.

Only a call that went wrong has its values looked at, so a value that the server accepts is not
wrong, and a good call costs a comparison of two sets of names.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import OK, Ending, text_of
from mcp_otel.calls.server.tools import catalog
from mcp_otel.calls.server.tools.schemas import Shape
from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import INVALID_PARAMS, Json, parse_nested
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import CUT, clean_text
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import metrics

MAX_NAMES, MAX_OMITTED, MAX_NAME_CHARACTERS = 16, 64, 64
MAX_DEPTH, MAX_ITEMS, MAX_VALUES = 8, 100, 2000
MAX_ERROR_CHARACTERS = 16_384

Path = tuple[str, ...]

# Pydantic writes each error as a line with its path, and an indented line that ends with its type.
_PYDANTIC_HEADING = r"\d+ validation errors? for "
_PYDANTIC_ERROR = r"(?m)^(\S.*)\n  .*?\[type=(\w+)"
_UNKNOWN_NAME_ERRORS = ("extra_forbidden", "unexpected_keyword_argument")


class _Comparison:
    """The paths at which one call's arguments differ from the schema, in ordered sets."""

    def __init__(self, shape: Shape, arguments: Json, *, reads_values: bool) -> None:
        self.invalid: dict[Path, str] = {}
        self.coercible: dict[Path, str] = {}
        self.unknown: dict[Path, None] = {}
        self.omitted: dict[Path, None] = {}
        self._reads_values, self._budget = reads_values, MAX_VALUES
        self._compare_members(shape, arguments, ())

    def _compare(self, shape: Shape, value: Any, path: Path) -> None:
        self._budget -= 1
        if self._budget < 0 or len(path) > MAX_DEPTH:
            return
        if self._reads_values and not shape.fits(value):
            (self.coercible if shape.fits_if_coerced(value) else self.invalid)[path] = names.WRONG
        elif type(value) is dict:
            self._compare_members(shape, value, path)
        elif type(value) is list:
            for item in value[: MAX_VALUES if self._reads_values else MAX_ITEMS]:
                self._compare(shape.items, item, (*path, "N"))
        elif type(value) is str and (nested := parse_nested(value)) and not shape.fits(value):
            self._compare(shape, nested, path)

    def _compare_members(self, shape: Shape, members: Json, path: Path) -> None:
        declared = shape.properties
        if not members.keys() >= shape.required:
            for name in sorted(shape.required - members.keys()):
                self.invalid[*path, name] = names.MISSING
        if not members.keys() <= declared.keys():
            others = (name for name in members if name not in declared)
            if shape.is_closed:
                self.unknown |= {(*path, name): None for name in islice(others, MAX_NAMES + 1)}
                self.omitted |= {(*path, name): None for name in declared if name not in members}
            elif self._reads_values and path:  # The keys of a free-form map are the caller's data.
                for value in (members[name] for name in islice(others, MAX_ITEMS)):
                    if not (shape.values.fits(value) or shape.values.fits_if_coerced(value)):
                        self.invalid[path] = names.WRONG
        for name in declared if self._reads_values else shape.nested:
            if name in members:
                self._compare(declared[name], members[name], (*path, name))


@guarded
def note(call: Call, sent: Json, ending: Ending, result: Json | None) -> None:
    """Put the mistakes among the `sent` arguments in the call's facts, and count them."""
    shape = catalog.of(call.server).shape(call.server, str(call.asked_for))
    if shape is None or ending.cause in (Cause.UNKNOWN_NAME, Cause.UNKNOWN_METHOD):
        return
    is_plain = ending is OK and not shape.nested
    if is_plain and shape.required <= sent.keys() <= shape.properties.keys():
        return

    is_refused = ending.cause is Cause.BAD_ARGUMENTS or ending.code == INVALID_PARAMS
    # A high-level server validates, so it has accepted any arguments that it did not refuse.
    is_accepted = call.server.fails_unknown_names and not is_refused
    went_wrong = ending.outcome not in (names.OK, names.CANCELLED)
    found = _Comparison(shape, sent, reads_values=went_wrong and not is_accepted)
    invalid = {} if is_accepted else found.invalid
    if is_refused:
        blamed = _blamed_by_pydantic(shape, _error_text(ending, result))
        if blamed is not None:
            invalid = blamed
        elif not (invalid or found.unknown):  # Nothing else explains it, so it does not coerce.
            invalid = found.coercible

    source = call.server.label, call.tool
    for path, mistake in islice(invalid.items(), MAX_NAMES):
        label = catalog.of(call.server).argument_labels.admit(_shown(path))
        metrics.count(names.ARGUMENT_MISTAKES, (*source, label, mistake))
    if invalid:
        call.late_facts[names.ARGUMENTS_INVALID] = _listed(invalid, MAX_NAMES)
    if found.unknown:
        count = min(len(found.unknown), MAX_NAMES)
        metrics.count(names.ARGUMENT_MISTAKES, (*source, names.OTHER, names.UNKNOWN), count)
        call.late_facts[names.ARGUMENTS_IGNORED] = _listed(found.unknown, MAX_NAMES)
        if found.omitted:
            call.late_facts[names.ARGUMENTS_OMITTED] = _listed(found.omitted, MAX_OMITTED)


def _listed(paths: dict[Path, Any], limit: int) -> list[str]:
    return [*map(_shown, islice(paths, limit)), *[CUT] * (len(paths) > limit)]


def _shown(path: Path) -> str:
    return ".".join(clean_text(str(part), MAX_NAME_CHARACTERS) or "''" for part in path)


def _error_text(ending: Ending, result: Json | None) -> str:
    """Return the validator's own words, or else what the client was told."""
    links = list(errors.chain(ending.handled)) if ending.handled else []
    own = [link for link in links if type(link).__name__ == "ValidationError"]
    text = str(own[-1]) if own else text_of(result or {}) or " ".join(map(str, links[:1]))
    return text[:MAX_ERROR_CHARACTERS]


def _blamed_by_pydantic(shape: Shape, text: str) -> dict[Path, str] | None:
    """Return what pydantic refused, if it did. It knows its coercions and the server's rules."""
    if not re.search(_PYDANTIC_HEADING, text[:500]):
        return None
    blamed: dict[Path, str] = {}
    for location, kind in re.findall(_PYDANTIC_ERROR, text.partition("\n")[2]):
        parts = [part.strip("`") for part in re.findall(r"`[^`]*`|[^.]+", location)]
        path = tuple(_declared_start(shape, parts[:MAX_DEPTH]))
        if path and kind not in _UNKNOWN_NAME_ERRORS:
            is_missing = kind.startswith("missing") and len(path) == len(parts)
            blamed[path] = names.MISSING if is_missing else names.WRONG
    return blamed


def _declared_start(shape: Shape, parts: list[str]) -> Iterator[str]:
    """Yield a path as far as it is declared. The rest is a map's key, or a member of a union."""
    for part in parts:
        if part in shape.properties:
            shape = shape.properties[part]
            yield part
        elif part.isdigit() and shape.items.schema is not None:
            shape = shape.items
            yield "N"
        else:
            return
