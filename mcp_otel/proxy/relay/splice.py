"""Change members of a JSON text and leave every other byte alone.

Writing a parsed message out again would change long numbers, escapes and repeated keys. The text
must be valid JSON. It is read as Latin-1, so that positions are those of the bytes.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_skip_value = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode
_skip_separators: Any = re.compile(r"[ \t\r\n,:]*").match


class Merge(dict[str, Any]):
    """The members to set in an object. A nested `Merge` is merged into the existing value."""


def merged(raw: bytes, members: Merge) -> bytes:
    """Return an object's text with these members set."""
    text = raw.decode("latin-1")
    edits: list[tuple[int, int, str]] = []
    _merge(text, text.index("{"), members, edits)
    pieces, done = [], 0
    for start, end, new in edits:
        pieces += [raw[done:start], new.encode()]
        done = end
    return b"".join([*pieces, raw[done:]])


def elements(raw: bytes) -> Iterator[bytes]:
    """Yield the text of each element of an array."""
    text = raw.decode("latin-1")
    at = _skip_separators(text, text.index("[") + 1).end()
    while text[at] != "]":
        end = _skip_value(text, at)[1]
        yield raw[at:end]
        at = _skip_separators(text, end).end()


def with_elements(raw: bytes, old: list[bytes], new: list[bytes]) -> bytes:
    """Return an array's text with new elements. Its spacing stays if their number is the same."""
    if len(old) != len(new):
        return b"[%b]\n" % b",".join(element.rstrip() for element in new)
    done = raw.index(b"[") + 1
    pieces = [raw[:done]]
    for before, after in zip(old, new, strict=True):
        start = raw.index(before, done)
        pieces += [raw[done:start], after.rstrip()]
        done = start + len(before)
    return b"".join([*pieces, raw[done:]])


def _merge(text: str, at: int, members: Merge, edits: list[tuple[int, int, str]]) -> int:
    """Append the edits for the object that begins at `at`, and return where it ends."""
    missing, comma = dict(members), ""
    at = _skip_separators(text, at + 1).end()
    while text[at] != "}":
        key, at = _skip_value(text, at)
        start, comma = _skip_separators(text, at).end(), ","
        missing.pop(key, None)
        if isinstance(members.get(key), Merge) and text[start] == "{":
            end = _merge(text, start, members[key], edits)
        else:
            end = _skip_value(text, start)[1]
            if key in members:
                edits.append((start, end, _encode(members[key])))
        at = _skip_separators(text, end).end()
    if missing:
        edits.append((at, at, comma + _encode(missing)[1:-1]))
    return int(at) + 1


_encode = json.JSONEncoder(separators=(",", ":")).encode
