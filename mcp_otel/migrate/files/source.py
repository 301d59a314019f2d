"""Decode and parse a Python file, edit its text, and write it back in the same encoding."""

import ast
import io
import os
import re
import stat
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from mcp_otel.core.atomic_write import FileChanged, replace_file
from mcp_otel.migrate.files.diff import ChangedLines
from mcp_otel.migrate.files.newer_syntax import in_older_syntax
from mcp_otel.migrate.findings import FileError

MAX_BYTES = 5_000_000
TOO_DEEP = "it is nested more deeply than Python's parser allows"
_LINE_END = re.compile(r"\r\n?|\n")


class Edit(NamedTuple):
    """Replaces the characters from `start` to `end` with `text`."""

    start: int
    end: int
    text: str


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise FileError(f"it cannot be read ({error.strerror})") from None
    if len(data) > MAX_BYTES:
        raise FileError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
    return data


def split_lines(text: str) -> list[str]:
    """Split lines as Python's parser does. `str.splitlines` also splits at form feeds."""
    return io.StringIO(text, newline="").readlines()


class Source:
    """A file's bytes, text and syntax tree. Raises `FileError` if `data` is not Python."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            self.encoding, _ = tokenize.detect_encoding(iter(data.splitlines(True)).__next__)
            self.text = data.decode(self.encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise FileError(
                f"it cannot be decoded ({error}). Save it as UTF-8, or correct its coding line"
            ) from None
        self.tree, self._parsed_text = _parse(_LINE_END.sub("\n", self.text))

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def newline(self) -> str:
        found = _LINE_END.search(self.text)
        return found.group() if found else "\n"

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    @cached_property
    def _parsed_lines(self) -> list[str]:
        return self._parsed_text.split("\n")

    def offset(self, line: int, column: int = 0) -> int:
        """Turn a position from `ast`, whose columns count UTF-8 bytes, into an index of `text`."""
        if column and not (parsed := self._parsed_lines[line - 1]).isascii():
            column = bisect_right(_byte_ends(parsed), column)
        return self._line_starts[line - 1] + column

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = self.offset(node.lineno, node.col_offset)
        return start, self.offset(node.end_lineno, node.end_col_offset)

    def segment(self, node: ast.expr) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def segment_with(self, node: ast.expr, edits: Iterable[Edit]) -> str:
        """Return the text of `node` with `edits` applied. The edits must lie inside the node."""
        return self._spliced(edits, *self.span(node))

    def _spliced(self, edits: Iterable[Edit], start: int, end: int) -> str:
        pieces = []
        for edit in sorted(edits):
            pieces += [self.text[start : edit.start], edit.text]
            start = edit.end
        return "".join([*pieces, self.text[start:end]])

    def line_mapper(self, edits: Iterable[Edit]) -> Callable[[int], int]:
        """Return a function that maps a line number before the edits to its number after them."""
        ordered = sorted(edits)
        ends = [edit.end for edit in ordered]
        added_lines = (
            len(_LINE_END.findall(text)) - len(_LINE_END.findall(self.text, start, end))
            for start, end, text in ordered
        )
        totals = [0, *accumulate(added_lines)]
        return lambda line: line + totals[bisect_right(ends, self.offset(line))]

    def blocks(self, edits: Iterable[Edit]) -> list[ChangedLines]:
        """Return the lines that the edits change. As in a patch, only LF ends a line."""
        blocks, line, done = [], 0, 0
        for start, end, text in sorted(edits):
            line += self.text.count("\n", done, start)
            inside, done = self.text.count("\n", start, end), start
            # An insertion above line 1 moves the byte-order mark, so line 1 counts as changed.
            is_between_lines = start == end and self.text.endswith("\n", 0, start)
            end_line = line if is_between_lines and text.endswith("\n") else line + inside + 1
            blocks.append(ChangedLines(line, end_line, text.count("\n") - inside))
        return blocks

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Return the file's bytes with the edits applied, after checking that they still parse."""
        if self.text.encode(self.encoding) != self.data:
            raise FileError(f"writing it as {self.encoding} would change other lines")
        try:
            return Source(self._spliced(edits, 0, len(self.text)).encode(self.encoding)).data
        except (FileError, UnicodeError):
            raise FileError("the rewrite would break it; edit its calls yourself") from None


@lru_cache(maxsize=8)
def _byte_ends(line: str) -> list[int]:
    return list(accumulate(len(character.encode()) for character in line))


def _parse(text: str) -> tuple[ast.Module, str]:
    """Return the tree, and the text that was parsed, in which newer syntax may be masked."""
    try:
        return _parse_without_warnings(text), text
    except SyntaxError as error:
        older = in_older_syntax(text)
        with suppress(SyntaxError):
            if older is not None:
                return _parse_without_warnings(older), older
        raise FileError(f"it does not parse ({error.msg})", error.lineno or 1) from None


def _parse_without_warnings(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (RecursionError, MemoryError):
        raise FileError(TOO_DEEP) from None
    except ValueError as error:  # Early releases of Python 3.11 raise this for a null byte.
        raise FileError(f"it does not parse ({error})") from None


def write_atomically(path: Path, before: bytes, after: bytes) -> None:
    """Replace the file in one step, keeping its mode and, where allowed, its owner."""
    try:
        # A rename needs only the directory's permission, so the file's own is checked here.
        if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise FileError("it is read-only")
        replace_file(path, before, after)
    except FileChanged:
        raise FileError("it changed during this run; run the command again") from None
    except OSError as error:
        raise FileError(f"it cannot be written ({error.strerror})") from None
