"""Render a record as one line for stderr: JSON, or structlog's console format."""

import json
import os
import sys
from datetime import UTC, datetime
from functools import cache
from typing import Any

import orjson

from mcp_otel.core.names import STACKTRACE
from mcp_otel.core.record import Record
from mcp_otel.core.text import CONTROL_CHARACTERS, printable

_ENCODING = getattr(sys.__stderr__, "encoding", "utf-8")
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


def render(record: Record, *, console: bool = False) -> bytes:
    """Return the line, with its newline. Only a console traceback adds more, indented lines."""
    time_ns, level, event, attributes, span = record
    line = {
        "timestamp": datetime.fromtimestamp(time_ns / 1e9, UTC),
        "level": level,
        "event": event,
        **attributes,
    }
    if span and (trace_id := span.trace_id):
        line["trace_id"] = trace_id.to_bytes(16).hex()
        line["span_id"] = span.span_id.to_bytes(8).hex()
    if console:
        return _console(line).encode(_ENCODING, "backslashreplace")
    data = orjson.dumps(line, option=_JSON_OPTIONS)
    # JSON lets C1 controls and Unicode's line breaks through, but terminals and splitters do not.
    if data.isascii() or (
        _ENCODING == "utf-8" and not CONTROL_CHARACTERS.search(data[:-1].decode())
    ):
        return data
    return json.dumps(orjson.loads(data), separators=(",", ":")).encode() + b"\n"


def _console(line: dict[str, Any]) -> str:
    stack = str(line.pop("exception.stacktrace", "") or line.pop(STACKTRACE, ""))
    line["timestamp"] = line["timestamp"].isoformat(timespec="milliseconds").replace("+00:00", "Z")
    escaped = {printable(key): printable(str(value)) for key, value in line.items()}
    frames = (f"    | {printable(row)}" for row in stack.splitlines())
    return "\n".join([_renderer()(None, "", escaped), *frames]) + "\n"


@cache
def _renderer() -> Any:
    from structlog.dev import ConsoleRenderer

    # On Windows, colour would need colorama, which wraps the server's stdout.
    colors = os.isatty(2) and os.name != "nt" and not os.environ.get("NO_COLOR")
    return ConsoleRenderer(colors=colors, sort_keys=False)
