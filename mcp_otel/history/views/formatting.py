"""Format values for display: on one line, cut to a limit, and with control characters escaped."""

import re
from itertools import groupby

import orjson

from mcp_otel.core import names
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.otlp.items import STACKTRACE, Json

MAX_MESSAGE_CHARACTERS = 2_000
MAX_VALUE_CHARACTERS = 500
MAX_FIELDS = 128
MAX_TRACEBACK_LINES = 7
MAX_CAUSES = 3

_PYTHON_LINE = re.compile(r'Traceback \(most recent call last\)|^[ |]*File ".*", line \d')
_CAUSE_LINK = re.compile(
    r"^[ \t|]*(The above exception was the direct cause|During handling of the above exception"
    r"|Caused by:|\[cause\]:)"
)
_NEEDS_NO_QUOTES = re.compile(r'[^\s"=]+')


def key_values(attributes: Json) -> list[str]:
    """Format attributes as `key=value`, and quote a key or value that could be read as two."""
    shown = list(attributes.items())[:MAX_FIELDS]
    words = [f"{_quoted(key)}={_quoted(value)}" for key, value in shown]
    if len(attributes) > MAX_FIELDS:
        words.append(f"…=[{counted(len(attributes) - MAX_FIELDS, 'more field')}]")
    return words


def traceback(attributes: Json, max_lines: int = MAX_TRACEBACK_LINES) -> list[str]:
    """Return the lines of a traceback that say where it failed."""
    text = str(attributes.get(STACKTRACE) or "").rstrip()
    # Python underlines the failing expression with ~ and ^, and those lines are left out.
    lines = [line for line in text.split("\n") if line.strip(" ~^\r")]
    shown = short_traceback(lines, max_lines)
    return [one_line(line.rstrip(), MAX_VALUE_CHARACTERS) for line in shown]


def short_traceback(lines: list[str], max_lines: int) -> list[str]:
    """Keep `max_lines` at the failing frame, and a few of the root cause and of other causes."""
    if len(lines) - max_lines <= 1:
        return lines
    # Python ends a traceback with the failing frame and puts causes first. Most others do not.
    is_python = any(map(_PYTHON_LINE.search, lines))
    numbers = range(len(lines))
    kept = set(numbers[-max_lines:] if is_python else numbers[:max_lines])
    links = [number for number in numbers if _CAUSE_LINK.search(lines[number])]
    for link in (links if is_python else links[::-1])[:MAX_CAUSES]:
        frame = link
        if is_python:
            frame = next((n for n in numbers[link::-1] if _PYTHON_LINE.search(lines[n])), 0)
        kept |= {link, *numbers[frame : min(frame + 4, link) if is_python else frame + 2]}
    shown = []
    for is_kept, run in groupby(numbers, kept.__contains__):
        part = [lines[number] for number in run]
        shown += part if is_kept or len(part) == 1 else [f"…[{counted(len(part), 'line')}]"]
    return shown


def stack(attributes: Json, max_lines: int = MAX_TRACEBACK_LINES) -> list[str]:
    """Return the ends of a request's stack, which are the tool's own line and what it waits for."""
    lines, half = str(attributes.get(names.STACKTRACE) or "").splitlines(), (max_lines + 1) // 2
    if (extra := len(lines) - 2 * half) > 1:
        lines[half:-half] = [f"…[{counted(extra, 'line')}]"]
    return [one_line(line, MAX_VALUE_CHARACTERS) for line in lines]


def duration(milliseconds: float) -> str:
    """Format a duration, such as `5.0 ms`, `1.25 s`, `3.5 min`."""
    if milliseconds < 1000:
        return f"{milliseconds:.1f} ms"
    if milliseconds < 120_000:
        return f"{milliseconds / 1000:.2f} s"
    minutes = milliseconds / 60_000
    return f"{minutes:.1f} min" if minutes < 120 else f"{minutes / 60:.1f} h"


def size(count: float) -> str:
    """Format a number of bytes, such as `512 B`, `1.5 kB`."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def _quoted(value: object) -> str:
    is_bare = isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value)
    return one_line(str(value) if is_bare else orjson.dumps(value).decode(), MAX_VALUE_CHARACTERS)
