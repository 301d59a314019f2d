"""Find out what the application's console hides, so that our record hides it too.

A formatter returns one finished line. Formatting a marker in place of the message shows the prefix
and the suffix that it adds. Between those two lies the message as the console showed it.
"""

import json
import logging
import re
from collections.abc import Container
from contextlib import suppress
from copy import copy
from itertools import takewhile
from typing import Any

from mcp_otel.core.redact import errors
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean

_MARKERS = ("AmessageA", "BmessageB")
# mcp's own format cuts a message after thousands of characters, which does not count as hiding.
_WHOLE_MESSAGE = re.compile(r"%\(message\)-?\d*(\.\d{4,})?s|\{message\}|\$\{?message")
_ESCAPES = re.compile(r"\x1b(\[[\d;]*m|\]8;[^\x1b]*\x1b\\)")  # Terminal colours and links.


def may_hide(handler: logging.Handler) -> bool:
    """Whether the handler might show less than the whole message and traceback."""
    formatter = handler.formatter
    if getattr(handler.format, "__func__", None) is not logging.Handler.format:
        return True
    if formatter is None:
        return False
    layout = str(getattr(formatter, "_fmt", "")) if type(formatter) is logging.Formatter else ""
    return not _WHOLE_MESSAGE.search(layout)


class FormattedRecord:
    """A record as a plain handler would have printed it, found by running its formatter."""

    def __init__(self, handler: logging.Handler, record: logging.LogRecord) -> None:
        self._handler, self._record = handler, record
        self._line = self._format(record)

    def message(self, message: object) -> object:
        """Return the bare message, less what the formatter masks."""
        if _appears(message, self._line):
            return message
        return self._strip_prefix_and_suffix(self._format(self._without_traceback()))

    def fields(self, fields: dict[str, Any], printed: Container[str]) -> dict[str, Any]:
        """Return the fields, masked. `printed` names those that were part of the message."""
        return {
            name: self.field(name, value, is_printed=name in printed)
            for name, value in fields.items()
        }

    def field(self, name: str, value: object, *, is_printed: bool) -> object:
        """Return a field's value, less what the formatter masks or would mask in a message."""
        is_nested = isinstance(value, dict | list | tuple)
        return self._masked_value(name, clean(value) if is_nested else value, is_printed)

    def _masked_value(self, name: str, value: object, is_printed: bool) -> object:
        if isinstance(value, dict):
            return {
                key: self._masked_value(str(key), item, is_printed) for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._masked_value(name, item, is_printed) for item in value]
        if not isinstance(value, str | int | float) or _appears(value, self._line):
            return value
        if is_printed or any(mark in self._line for mark in (f'"{name}":', f"{name}=")):
            return MASK
        return self._masked_as_message(value) if isinstance(value, str) else value

    def exception(self, error: BaseException) -> dict[str, str]:
        """Describe an exception. One that the formatter leaves out keeps only its type."""
        described = errors.describe(error)
        masked = {key: self._masked_as_message(text) for key, text in described.items()}
        if masked != described or _appears(str(error), self._line):
            return masked
        return {"exception.type": described["exception.type"]}

    def _format(self, record: logging.LogRecord) -> str:
        try:
            return str(self._handler.format(copy(record)))
        except Exception:  # The console would have shown nothing of this record.
            return ""

    def _without_traceback(self, **changes: Any) -> logging.LogRecord:
        record = copy(self._record)
        vars(record).update(exc_info=None, exc_text=None, stack_info=None, **changes)
        return record

    def _masked_as_message(self, text: str) -> str:
        line = self._format(self._without_traceback(msg=text, args=None))
        return text if _appears(text, line) else self._strip_prefix_and_suffix(line)

    def _strip_prefix_and_suffix(self, line: str) -> str:
        first, second = (
            self._format(self._without_traceback(msg=marker, args=None)) for marker in _MARKERS
        )
        if first == second:  # The formatter prints no message at all, or it failed.
            return MASK
        start = _common_prefix(first, second, line)
        end = _common_prefix(*(text[len(start) :][::-1] for text in (first, second, line)))
        text = line[len(start) : len(line) - len(end)]
        if line.startswith("{") and start.endswith('"'):
            with suppress(ValueError):
                return str(json.loads(f'"{text}"'))
        return text


class PrintedRecord:
    """A record as the application's own code printed it. That code cannot be run again."""

    def __init__(
        self, text: str, record: logging.LogRecord, *, has_other_fields: bool = False
    ) -> None:
        """`has_other_fields` says that only a format omitted fields, so those are kept."""
        # Rich folds a long message, and puts the call's place at the end of the first line.
        place = f" {record.filename}:{record.lineno}\n"
        self._text = _ESCAPES.sub("", text).replace(place, "\n", 1)
        self._unfolded = _unfold(self._text)
        self._has_other_fields = has_other_fields

    def shows(self, value: object) -> bool:
        """Whether the value was printed whole."""
        with suppress(Exception):  # The application's value may have no text, or no JSON.
            return _unfold(str(value)) in self._unfolded or _appears(value, self._text)
        return False

    def message(self, message: object) -> object:
        """Return the message if it was printed whole, and otherwise the printed text."""
        if self.shows(message):
            return message
        # The traceback is cut off, because it may show the values of variables.
        text = " ".join(self._text.partition("Traceback (most recent call last)")[0].split())
        # What stands before the message's first word is the time, the level and the like.
        return text[max(0, text.find(str(message).partition(" ")[0])) :]

    def fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that were printed, and those that cannot have been masked."""
        return {name: value for name, value in fields.items() if self._keeps(name, value)}

    def _keeps(self, name: str, value: object) -> bool:
        is_named = any(mark in self._text for mark in (f'"{name}":', f"'{name}':", f"{name}="))
        if self._has_other_fields and not is_named:
            return True
        # A number must stand alone, as its digits may occur in the timestamp.
        if type(value) in (int, float):
            return bool(re.search(rf"(?<![\w.:-]){re.escape(str(value))}(?![\w.:-])", self._text))
        return self.shows(value)

    def exception(self, error: BaseException) -> dict[str, str]:
        """Describe an exception, less the parts that were masked or not printed."""
        described = errors.describe(error)
        if all(map(self.shows, errors.chain(error))):
            return described
        kept = ["exception.type", "exception.message"] if self.shows(error) else ["exception.type"]
        return {name: described[name] for name in kept}


def _unfold(text: str) -> str:
    # In an exception group's traceback, lines begin with a bar.
    return "".join(text.replace("|", "").split())


def _common_prefix(*texts: str) -> str:
    same = takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in same)


def _appears(value: object, line: str) -> bool:
    text = str(value)
    escaped = (json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1])
    return text in line or json.dumps(value, default=str) in line or any(s in line for s in escaped)
