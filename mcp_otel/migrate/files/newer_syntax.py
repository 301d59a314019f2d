"""Let `ast` read syntax that is newer than the running Python.

libcst finds the newer constructs, and each is masked with older syntax of the same length, so every
other token keeps its line and column. The masked text is only read, never written.
"""

import ast
import multiprocessing
import re
import signal
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache

import libcst as cst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

_LIKELY_BOUNDARY = re.compile(r"(?<=\n\n)(?=[\w@])(?!(?:else|elif|except|finally)\b)")


def in_older_syntax(text: str) -> str | None:
    """Return `text`, which has LF line ends, with newer syntax masked, or None if it is invalid."""
    try:
        return _worker().submit(_mask_module, text).result()
    except BrokenProcessPool:
        _worker.cache_clear()
        return None


@cache
def _worker() -> ProcessPoolExecutor:
    # Deep nesting overflows the C stack in libcst's parser, so it runs in a process of its own.
    return ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    )


def _mask_module(text: str) -> str | None:
    """Mask a few top-level statements at a time, because libcst is slow and most need no mask."""
    warnings.simplefilter("ignore")
    pieces = _LIKELY_BOUNDARY.split(text)
    done: list[str] = []
    start, size = 0, 1
    while start < len(pieces):
        try:
            done.append(_mask_statements("".join(pieces[start : start + size])))
            start, size = start + size, 1
        except Exception:  # libcst raises several unrelated types for bad syntax.
            if start + size >= len(pieces):
                return None
            size *= 2  # The piece ended inside a string or a statement, so try a longer one.
    return "".join(done)


def _mask_statements(code: str) -> str:
    with suppress(SyntaxError):
        ast.parse(code)
        return code
    ranges = MetadataWrapper(cst.parse_module(code), unsafe_skip_copy=True).resolve(
        PositionProvider
    )

    masks = []
    for node, extent in ranges.items():
        # Node types are matched by name, because an older libcst lacks the newest classes.
        match type(node).__name__, node:
            case "FormattedString" | "TemplatedString", _:
                masks.append((extent.start, extent.end, 'f"', '"'))
            case "TypeParameters", _:
                masks.append((extent.start, extent.end, "", ""))
            case _, cst.TypeAlias(name=name, value=value):
                outermost = getattr(value, "lpar", None) or [value]
                masks.append((extent.start, ranges[outermost[0]].start, f"{name.value}=", ""))
            case _, cst.ExceptHandler(type=cst.Tuple(lpar=[]) as bare):
                masks.append((ranges[bare].start, ranges[bare].end, "_", ""))

    lines = [list(line) for line in code.split("\n")]
    done = (0, 0)
    for start, end, opening, closing in sorted(
        masks, key=lambda pair: (pair[0].line, pair[0].column)
    ):
        if (start.line, start.column) >= done:
            _mask(lines, start, end, opening, closing)
            done = end.line, end.column
    return "\n".join(map("".join, lines))


def _mask(
    lines: list[list[str]], start: CodePosition, end: CodePosition, opening: str, closing: str
) -> None:
    column = start.column
    for line in lines[start.line - 1 : end.line - 1]:
        line[column:] = f"{opening}\\"
        opening, column = "", 0
    lines[end.line - 1][column : end.column] = opening + closing.rjust(
        end.column - column - len(opening)
    )
