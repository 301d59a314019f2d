"""Read a line of a server's stderr as a record, in the forms that the common loggers write."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from mcp_otel.core.levels import parse_level
from mcp_otel.core.redact.values import clean_fields

# This matches terminal colours and links.
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x1b\]8;[^\x1b]*+\x1b\\")
_LEVEL_KEYS = ("level", "levelname", "severity", "lvl", "log.level", "LogLevel", "@l")
_MESSAGE_KEYS = ("msg", "message", "event", "Message", "@m")
_LOGGER_KEYS = ("logger", "logger_name", "Category")
_ERROR_KEYS = ("err", "error", "exception.type", "exception.message")
_OTHER_LEVELS = {
    **dict.fromkeys(("trace", "verbose", "silly", "fine", "http"), "debug"),
    **dict.fromkeys(("information", "success", "log"), "info"),
    **dict.fromkeys(("err", "severe", "exception"), "error"),
    **dict.fromkeys(("crit", "panic", "dpanic"), "critical"),
    "emerg": "emergency",
}
_NUMERIC_LEVELS = ((60, "critical"), (50, "error"), (40, "warning"), (30, "info"), (10, "debug"))
"""The numeric levels of pino and bunyan."""


class ParsedLine(NamedTuple):
    """The parts of one line of output, not yet redacted."""

    level: str
    event: Any
    logger: str | None
    fields: dict[str, Any]


def decoded(line: bytes) -> str:
    """Return a line's text without colours. Trailing spaces stay, as they show a column's width."""
    return _ESCAPES.sub("", line.decode(errors="backslashreplace")).rstrip("\r\n")


def parse(line: bytes) -> ParsedLine:
    """Parse a line. A JSON object keeps its level and fields, and any other line is `info`."""
    text = decoded(line).rstrip()
    if text.lstrip().startswith("{"):
        with suppress(orjson.JSONDecodeError):
            return _from_json(orjson.loads(text))
    return ParsedLine("info", text, None, {})


def gist(line: ParsedLine) -> str:
    """Return a record's message, and the error that its fields tell of."""
    parts = [line.event, *map(line.fields.get, _ERROR_KEYS)]
    texts = (part.get("message") if isinstance(part, dict) else part for part in parts)
    said = ": ".join(dict.fromkeys(text for text in texts if text and isinstance(text, str)))
    return said or orjson.dumps(clean_fields(line.fields)).decode()


def _from_json(fields: dict[str, Any]) -> ParsedLine:
    if isinstance(fields.get("fields"), dict):  # Rust's tracing crate nests the fields.
        fields = fields.pop("fields") | fields
    level = "info"
    for key in _LEVEL_KEYS:
        if named := _level(fields.get(key)):
            level = named
            del fields[key]
            break
    event = next((fields.pop(key) for key in _MESSAGE_KEYS if key in fields), "")
    loggers = (fields.pop(key) for key in _LOGGER_KEYS if isinstance(fields.get(key), str))
    return ParsedLine(level, event, next(loggers, None), fields)


def _level(value: object) -> str | None:
    if isinstance(value, str):
        name = re.sub(r"[+-][0-9]+$", "", value.strip().lower())  # slog writes ERROR+2.
        return parse_level(name) or _OTHER_LEVELS.get(name)
    if isinstance(value, int):
        return next((name for floor, name in _NUMERIC_LEVELS if value >= floor), None)
    return None
