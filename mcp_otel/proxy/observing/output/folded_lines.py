"""Mask secrets that span several lines of output, although each line becomes its own record."""

import asyncio
import re
from collections.abc import Callable

from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.secret_shapes.folded_lines import RowReader
from mcp_otel.core.redact.values import is_redacting, masked_lines
from mcp_otel.process.diagnostics import guarded

_WAIT_S = 0.05
_MAX_MESSAGE_CHARACTERS, _CONTEXT_LINES, _MAX_KEY_LINES = 32_768, 8, 200
# An error message may quote the first line of a key, and then goes on in words.
_KEY_BEGINS = re.compile(
    r"-----BEGIN[A-Z0-9 ]{0,30}PRIVATE ?KEY[A-Z ]{0,10}----- ?(?:\S{16}\S*)?\Z"
)


class FoldedLines:
    """Masks the plain lines of one stream, and passes them on in order.

    A line that may hold the first part of a secret waits a moment for the rest of its message.
    """

    def __init__(self) -> None:
        self._rows = RowReader()
        self._message: list[str] = []
        self._size = 0
        self._waiting: list[Callable[[str], None]] = []
        """The callback of each line that is still waiting. These are the message's last lines."""
        self._timer: asyncio.TimerHandle | None = None
        self._tail = ""
        self._key_lines_left = 0

    def add(self, line: str, take: Callable[[str], None]) -> None:
        """Call `take` with the masked line, now or after a short wait."""
        row = self._rows.read(line)
        if self.is_in_key(row.text):
            line = MASK
        if row.joint is None or self._size > _MAX_MESSAGE_CHARACTERS:
            self.flush()
            context = self._message[-_CONTEXT_LINES:] if row.joint is not None else []
            self._message = [old for old in context if len(old) < 1000]
            self._size = 0
        self._message.append(line)
        self._size += len(line) + 1
        self._waiting.append(take)
        if row.joint is None and not row.may_be_broken:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_WAIT_S, guarded(self.flush))

    def is_in_key(self, text: str) -> bool:
        """Whether the next line, with this text, belongs to a PEM key that an earlier one began."""
        was_in_key = self._key_lines_left > 0
        self._tail = f"{self._tail} {text[-200:]}"[-200:]
        if was_in_key:
            self._key_lines_left = 0 if "-----END" in text else self._key_lines_left - 1
        elif "-----" in text and _KEY_BEGINS.search(self._tail) and is_redacting():
            self._key_lines_left = _MAX_KEY_LINES
        return was_in_key

    def flush(self) -> None:
        """Mask and pass on the lines that are waiting."""
        if self._timer:
            self._timer.cancel()
        waiting, self._waiting, self._timer = self._waiting, [], None
        if waiting:
            lines = masked_lines(self._message)[-len(waiting) :]
            for take, line in zip(waiting, lines, strict=True):
                take(line)
