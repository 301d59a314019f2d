"""Parse JSON with comments, or TOML, and record the position of each value in the text.

`json` and `tomlkit` give values but no positions, and their writers do not reproduce the same
bytes. No error message quotes the text, because host files hold secrets.
"""

import json
import re
import tomllib
from dataclasses import dataclass, field
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

Key = tuple[str | int, ...]
"""The path from the top of a document to one value."""

_QUOTED_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_JSON_COMMENT = r"//[^\r\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_JSON_COMMENT_OR_BOM = re.compile(rf'"(?:[^"\\\n]|\\.)*+"?|({_JSON_COMMENT}|\A\ufeff)')
_TRAILING_COMMA = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[{]\s*+,|(,)(?=\s*+[\]}])')
_JSON_WHITESPACE = re.compile(rf"(?:[\s\ufeff]|{_JSON_COMMENT})*+")
_TOML_WHITESPACE = re.compile(r"(?:[\s\ufeff]|#[^\r\n]*+)*+")
_NAME = re.compile(rf"{_QUOTED_STRING}|'[^']*+'|[\w-]++")
_SCALAR = re.compile(
    rf'"""(?:[^"\\]|\\(?s:.)|"(?!""))*+"{{3,5}}|{_QUOTED_STRING}'
    r"|'''(?s:.*?)'{3,5}|'[^']*+'|[\w.:+-]++(?: [0-9][\w.:+-]*+)?"
)


class HostFileError(Exception):
    """A host's file cannot be read or edited. The message says why, and where."""


@dataclass(eq=False)
class Group:
    """The items between two brackets, or the lines under a TOML header."""

    start: int
    """The position just after the opening bracket or the header."""
    has_commas: bool
    items: list["Item"] = field(default_factory=list)


@dataclass(eq=False)
class Item:
    """An element of an array, or a key with its value."""

    group: Group
    start: int
    name_start: int
    """The position of the key's last part, which differs from `start` in a dotted TOML key."""
    value_start: int = 0
    end: int = 0
    comma: int | None = None


class Document:
    """A file's text, its values as `data`, and their places as `items` and `groups`."""

    def __init__(self, text: str, *, is_toml: bool) -> None:
        self.text, self.is_toml = text, is_toml
        self.items: dict[Key, Item] = {}
        self.groups: dict[Key, Group] = {}
        self._whitespace = _TOML_WHITESPACE if is_toml else _JSON_WHITESPACE
        try:
            self.data: Any = _parse_toml(text) if is_toml else _parse_json(text)
            if is_toml:
                self._scan_toml()
            else:
                self._scan_value((), self._skip_whitespace(0))
        except RecursionError:
            raise HostFileError("it is nested too deeply") from None

    def describe(self, key: Key) -> str:
        """Return a value's key and line number, for an error message."""
        name = ".".join(map(str, key))
        if key not in self.items:
            return name
        line = self.text.count("\n", 0, self.items[key].start) + 1
        return f"line {line}: {name}"

    def source(self, key: Key) -> str:
        """Return a value as it is written."""
        return self.text[self.items[key].value_start : self.items[key].end]

    def _skip_whitespace(self, at: int) -> int:
        return self._match(self._whitespace, at).end()

    def _match(self, pattern: re.Pattern[str], at: int) -> re.Match[str]:
        if found := pattern.match(self.text, at):
            return found
        line = self.text.count("\n", 0, at) + 1
        raise HostFileError(f"line {line}: this form is not supported")

    def _scan_toml(self) -> None:
        table: Key = ()
        group, at = Group(0, has_commas=False), self._skip_whitespace(0)
        while at < len(self.text):
            if self.text[at] == "[":
                brackets = 2 if self.text.startswith("[[", at) else 1
                table, _, at = self._scan_key(self._skip_whitespace(at + brackets))
                at += brackets
                group = self.groups[table] = Group(at, has_commas=False)
            else:
                at = self._scan_member(table, group, at).end
            at = self._skip_whitespace(at)

    def _scan_key(self, at: int) -> tuple[Key, int, int]:
        """Return a key's parts, the last part's position, and the next token's position."""
        parts: list[str] = []
        while True:
            name = self._match(_NAME, at)
            written = name[0]
            if "\\" in written:
                parts.append(
                    _parse_toml(f"a={written}")["a"] if self.is_toml else _parse_json(written)
                )
            else:
                parts.append(written[1:-1] if written[0] in "\"'" else written)
            at = self._skip_whitespace(name.end())
            if self.text[at] != ".":
                return tuple(parts), name.start(), at
            at = self._skip_whitespace(at + 1)

    def _scan_member(self, parent: Key, group: Group, start: int) -> Item:
        key, name_start, at = self._scan_key(start)
        return self._scan_item(
            (*parent, *key), Item(group, start, name_start), self._skip_whitespace(at + 1)
        )

    def _scan_item(self, key: Key, item: Item, value_start: int) -> Item:
        item.value_start, item.end = value_start, self._scan_value(key, value_start)
        item.group.items.append(item)
        self.items[key] = item
        return item

    def _scan_value(self, key: Key, at: int) -> int:
        """Record the items of the value that starts at `at`, and return where it ends."""
        opening = self.text[at]
        if opening not in "[{":
            return self._match(_SCALAR, at).end()
        group = self.groups[key] = Group(at + 1, has_commas=True)
        at = self._skip_whitespace(at + 1)
        while self.text[at] not in "]}":
            if opening == "{":
                item = self._scan_member(key, group, at)
            else:
                item = self._scan_item((*key, len(group.items)), Item(group, at, at), at)
            at = self._skip_whitespace(item.end)
            if self.text[at] == ",":
                item.comma, at = at, self._skip_whitespace(at + 1)
        return at + 1


def _parse_json(text: str) -> Any:
    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0]

    try:
        plain = _TRAILING_COMMA.sub(blank, _JSON_COMMENT_OR_BOM.sub(blank, text))
        return json.loads(plain, parse_int=float, parse_constant=str)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise HostFileError(f"{where}: not valid JSON ({error.msg.removesuffix(' at')})") from None


def _parse_toml(text: str) -> Any:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError:
        raise HostFileError(f"{_place_of_toml_error(text)}: not valid TOML") from None


def _place_of_toml_error(text: str) -> str:
    """Ask tomllib where the error is, since tomlkit gives no line, or a later one, for some."""
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if place := re.search(r"at (line \d+, column \d+)\)$", str(error)):
            return place[1]
    return f"line {len(text.splitlines())}"
