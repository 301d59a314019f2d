"""Edit a JSON or TOML document in its own style. Removing an addition restores the same bytes."""

import json
import re
from collections.abc import Collection, Mapping

from mcp_otel.proxy.hosts.syntax import Document, Group, Item, Key

Value = str | list[str] | dict[str, str]
"""A value that is already in source form, or an array or table of such values."""

_REST_OF_LINE = re.compile(r"[ \t]*+(?:/\*.*?\*/[ \t]*+)?(?:(?://|#)[^\r\n]*+)?(?=[\r\n]|\Z)")
_SPACE = re.compile(r"\s*")


def quoted(text: str) -> str:
    """Return a string literal that is valid in both JSON and TOML."""
    return json.dumps(text, ensure_ascii=False)


class Editor:
    """Collects edits against one document's positions, and applies them together."""

    def __init__(self, document: Document) -> None:
        self._document, self._text = document, document.text
        self._edits: list[tuple[int, int, str]] = []
        first_break = re.search(r"\r\n?|\n", self._text)
        self._newline = first_break[0] if first_break else "\n"

    def result(self) -> str:
        """Return the edited text."""
        pieces, done = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[0]):
            pieces += [self._text[done:start], text]
            done = max(done, end)
        return "".join([*pieces, self._text[done:]])

    def replace(self, key: Key, source: str) -> None:
        """Replace the value at `key` with `source`."""
        item = self._document.items[key]
        self._edits.append((item.value_start, item.end, source))

    def prepend(self, array: Key, sources: list[str]) -> None:
        """Insert elements at the start of an array."""
        group = self._document.groups[array]
        if not group.items:
            self._insert(group.start, ", ".join(sources))
            return
        first = group.items[0]
        indent = self._indent(first)
        gap = " " if indent is None else self._newline + indent
        self._insert(first.start, "".join(f"{source},{gap}" for source in sources))

    def add(self, table: Key, members: Mapping[str, Value], sibling: str | None) -> None:
        """Add members to a table, with the same layout and dotted prefix as `sibling`."""
        if sibling is None:
            group, dotted = self._document.groups[table], ""
        else:
            item = self._document.items[(*table, sibling)]
            group, dotted = item.group, self._text[item.start : item.name_start]
        last = group.items[-1] if group.items else None
        end = group.start if last is None else last.end if last.comma is None else last.comma + 1
        indent = self._indent(last) if last else None if group.has_commas else ""
        rest = _REST_OF_LINE.match(self._text, end)
        if rest is None:
            indent = None
        written = [dotted + self._member(name, value, indent) for name, value in members.items()]

        gap = " " if indent is None else self._newline + indent
        at = rest.end() if rest and indent is not None else end
        if not group.has_commas:
            self._insert(at, gap + gap.join(written))
        elif last is None:
            self._insert(at, ", ".join(written))
        elif last.comma is None:
            self._insert(end, ",")
            self._insert(at, gap + f",{gap}".join(written))
        else:
            self._insert(at, "".join(f"{gap}{member}," for member in written))

    def remove(self, keys: Collection[Key]) -> None:
        """Remove items with their commas and whitespace, and keep comments."""
        to_remove = {self._document.items[key] for key in keys}
        for group in {item.group for item in to_remove}:
            self._remove_from(group, to_remove)

    def _remove_from(self, group: Group, to_remove: set[Item]) -> None:
        kept: Item | None = None
        for item in group.items:
            if item not in to_remove:
                kept = item
                continue
            start, after = item.start, item.end if item.comma is None else item.comma + 1
            comma_end = after
            if kept or not group.has_commas:
                space_start = self._space_before(start)
                # The line break stays if more follows on this line, because the line above may end
                # in a comment.
                shares_line = self._indent(item) is None
                if shares_line or _REST_OF_LINE.match(self._text, after):
                    start = space_start
            elif item.comma is not None and (space := _SPACE.match(self._text, after)):
                comma_end = space.end()
            self._edits.append((start, item.end, ""))
            if item.comma is not None:
                self._edits.append((item.comma, comma_end, ""))
        if kept and kept.comma is not None and group.items[-1].comma is None:
            self._edits.append((kept.comma, kept.comma + 1, ""))

    def _space_before(self, at: int) -> int:
        """Return the start of the indent before `at`, including one line break before it."""
        while at and self._text[at - 1] in " \t":
            at -= 1
        for newline in ("\r\n", "\n", "\r"):
            if self._text.endswith(newline, 0, at):
                return at - len(newline)
        return at

    def _indent(self, item: Item) -> str | None:
        """Return an item's indent, or None if the item does not begin a line."""
        start = self._space_before(item.start)
        space = self._text[start : item.start]
        if space[:1] in ("\r", "\n") or self._text[: min(start, 2)] in ("", "\ufeff"):
            return space.lstrip("\r\n")
        return None

    def _member(self, name: str, value: Value, indent: str | None) -> str:
        is_toml = self._document.is_toml
        if isinstance(value, list):
            value = f"[{', '.join(value)}]"
        elif isinstance(value, dict):
            members = [self._member(*member, None) for member in value.items()]
            if is_toml or indent is None:
                value = f"{{ {', '.join(members)} }}"
            else:
                step = re.search(r"[\r\n]([ \t]+)\S", self._text)
                gap = self._newline + indent + (step[1] if step else "")
                value = f"{{{gap}{f',{gap}'.join(members)}{self._newline}{indent}}}"
        return f"{name} = {value}" if is_toml else f"{quoted(name)}: {value}"

    def _insert(self, at: int, text: str) -> None:
        self._edits.append((at, at, text))
