"""Find the secrets that a logger folded over lines, by reading those lines as one.

A fold is told from an ordinary line break by Rich's columns and boxes, by a line that ends in a
name, or by a line that starts like the rest of a token.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.assignments import Extent

BLANK = "\0"
"""Replaces each character of a secret, so that the other characters keep their positions."""

_BOX_BORDERS = "│┃║"
_PADDING = f" \t\r\\{_BOX_BORDERS}"
_LEVEL = r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)"
# Rich writes the time and the level before a record's first line, and the file after it.
_LEFT_GUTTER = compiled(rf"(?:\[[^\]]{{5,40}}+\] | {{8,40}}+)?{_LEVEL} ++|\[[0-9:/ ]{{8,20}}+\] ")
_RIGHT_GUTTER = compiled(r"(?:[\w.-]+\.py|<\w+>):[0-9]+")
_ENDS_IN_NAME = compiled(r"(?:[:=]|=>|\b(?i:bearer|basic|token)|(?<!\S)--?[A-Za-z][\w-]*+)\Z")
_NEW_STATEMENT = compiled(
    rf"""["']?[\w.-]++["']?(?::(?!\S*@)|\ ?=[^=\s]) | [0-9]{{4}}[-/][0-9] | {_LEVEL}\b
    | (?:pass|return|raise|break|continue)\b | \"\"\" | [\w.]++[(\[] | [-*#>]++(?:\s|\Z)""",
    re.VERBOSE,
)
_LONE_VALUE = compiled(r"""b?["']|[^\s(\[{<)\]}]\S*+\Z""")
_RANDOM = compiled(r"[\w+/.~%-]*?(?:[0-9][A-Za-z]|[A-Za-z][0-9]|[a-z][A-Z]{2}|[A-Z]{12}|[a-z]{20})")
_OPENING_QUOTE = compiled(r"""b?(["'])""")
# Python's traceback frames are never folded, and reading them costs more than all other redaction.
_TRACEBACK_FRAMES = compiled(
    r"""\n(?:\ \ File\ "[^"\n]++",\ line\ [0-9]++,\ in\ \S++\n (?:\ {4}\S.*+\n)? (?:[ ~^]++\n)?
        (?=\ \ File\ "|[\w.]++:\ |[\w.]++(?<=Error)\Z) )++""",
    re.VERBOSE,
)
_USUAL_WIDTHS = (70, 72, 76, 79, 80, 100, 120)
_MIN_COLUMN_WIDTH = 12
_MIN_GUTTER_WIDTH = 8


class Row(NamedTuple):
    """A line's own text, without gutters, and how it follows the line before."""

    start: int
    text: str
    joint: str | None
    """What joins it to the row before: "" inside a word, a space, a newline, or None if nothing."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def may_be_broken(self) -> bool:
        """Whether the last word is long enough to be the first part of a secret."""
        return len(self.text.rpartition(" ")[2]) >= _MIN_COLUMN_WIDTH

    @property
    def is_one_long_word(self) -> bool:
        return len(self.text) >= _MIN_COLUMN_WIDTH and " " not in self.text


class RowReader:
    """Strips the gutters of consecutive lines, and works out which lines continue the last."""

    def __init__(self) -> None:
        self._last = Row(0, "", None)
        self._in_column = self._in_box = self._is_full = False
        self._width = 0

    def read(self, line: str) -> Row:
        """Return the next line as a row."""
        body = line.rstrip(_PADDING)
        before, _, last_word = body.rpartition(" ")
        has_file = bool(before and ":" in last_word and _RIGHT_GUTTER.fullmatch(last_word))
        in_box = line.lstrip(" ").startswith(tuple(_BOX_BORDERS))
        gutter = _LEFT_GUTTER.match(body)
        is_first = bool(gutter or has_file) and not in_box
        body = before.rstrip() if has_file and not in_box else body
        text = body[gutter.end() :] if gutter else body.lstrip(_PADDING)
        row, last = Row(len(body) - len(text), text, None), self._last
        is_indented = row.start >= _MIN_GUTTER_WIDTH and (self._in_column or line.endswith(" "))
        if is_first or in_box != self._in_box:
            joint = None
        elif in_box or is_indented:
            joint = self._joint_in_column(row)
        else:
            joint = self._joint_in_plain_text(row)
        self._in_column, self._in_box = is_first or in_box or is_indented, in_box
        self._width = row.end if joint is None else max(self._width, row.end)
        if in_box:
            self._is_full = line[row.end + 1 : row.end + 2] in _BOX_BORDERS
        else:
            is_as_wide = row.end == last.end >= 2 * _MIN_COLUMN_WIDTH
            self._is_full = is_as_wide or row.end in _USUAL_WIDTHS or line.endswith("\\")
        self._last = Row(row.start, text, joint)
        return self._last

    def _joint_in_column(self, row: Row) -> str:
        last, word = self._last, row.text.partition(" ")[0]
        width = max(self._width, row.end)
        is_full = last.end >= width or (self._in_box and self._is_full)
        if is_full and last.is_one_long_word:
            return ""  # Rich breaks only a word that has a whole line to itself.
        plain = self._joint_in_plain_text(row)
        if plain == " " or (plain == "" and is_full):
            return plain
        return " " if word and last.end + 1 + len(word) > width else "\n"

    def _joint_in_plain_text(self, row: Row) -> str | None:
        last, word = self._last, row.text[:64].partition(" ")[0]
        if last.text and word and not _NEW_STATEMENT.match(row.text):
            is_random = _RANDOM.match(word)
            ends_in_name = _ENDS_IN_NAME.search(last.text[-40:])
            if self._is_full and last.is_one_long_word:
                return ""
            if ends_in_name and (is_random or self._is_full or _LONE_VALUE.match(row.text)):
                return " "
            if not ends_in_name and (is_random or (self._is_full and last.end >= row.end)):
                return ""
        return "\n" if row.start else None


def folded_secrets(text: str, blanked: Callable[[str], str]) -> Iterator[Extent]:
    """Yield the parts of each secret in folded lines. `blanked` finds those of a single line."""
    start = 0
    for frames in _TRACEBACK_FRAMES.finditer(text):
        yield from _secrets_in_lines(text[start : frames.start()], start, blanked)
        start = frames.end()
    yield from _secrets_in_lines(text[start:], start, blanked)


def _secrets_in_lines(text: str, position: int, blanked: Callable[[str], str]) -> Iterator[Extent]:
    if "\n" not in text:
        return
    rows, in_key = RowReader(), False
    folded: list[tuple[int, Row]] = []
    for line in text.split("\n"):
        row = rows.read(line)
        quote = _OPENING_QUOTE.match(row.text) if row.start else None
        if quote and folded and folded[-1][1].text.endswith(quote[1]):
            # `pprint` folds a long string into several literals.
            offset, last = folded.pop()
            folded.append((offset, last._replace(text=last.text[:-1])))
            row = Row(row.start + quote.end(), row.text[quote.end() :], "")
        if row.joint not in ("", " ") and not in_key:
            yield from _secrets_in(folded, blanked)
            folded = []
        folded.append((position + row.start, row))
        position += len(line) + 1
        in_key = (in_key or "-----BEGIN" in line) and "-----END" not in line
    yield from _secrets_in(folded, blanked)


def blanks(text: str) -> Iterator[Extent]:
    """Yield the extent of each run of blanks."""
    return (found.span() for found in re.finditer(f"{BLANK}+", text))


def _secrets_in(folded: list[tuple[int, Row]], blanked: Callable[[str], str]) -> Iterator[Extent]:
    if len(folded) < 2:
        return
    # The word at a line's end may be whole or broken, so the lines are read in each likely way.
    rows = [row for _, row in folded]
    every = tuple(row.joint == "" for row in rows)
    alone = (
        False,
        *(row.joint == "" and last.is_one_long_word for last, row in pairwise(rows)),
    )
    for reading in {every, alone, (False,) * len(rows)}:
        joints = zip(rows, reading, strict=True)
        pieces = [row.text if is_broken else f" {row.text}" for row, is_broken in joints]
        whole, end = blanked("".join(pieces)), 0
        for (offset, row), piece in zip(folded, pieces, strict=True):
            end += len(piece)
            for start, stop in blanks(whole[end - len(row.text) : end]):
                yield offset + start, offset + stop
