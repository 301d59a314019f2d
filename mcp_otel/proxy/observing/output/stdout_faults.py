"""Point out what a server writes to stdout that a host may be unable to read."""

from time import monotonic

from mcp_otel.core import names
from mcp_otel.core.redact.values import clean_text

WARN_EVERY_S = 60
_READ_BYTES, _QUOTED_CHARACTERS = 4096, 40


class StdoutWarnings:
    """Allows one warning a minute for each kind of fault."""

    def __init__(self) -> None:
        self._warned_s: dict[str, float] = {}

    def warning_fields(self, fault: str) -> dict[str, str]:
        """Return the fields of a warning, or none if this fault has just had one."""
        now_s = monotonic()
        if fault in self._warned_s and now_s - self._warned_s[fault] < WARN_EVERY_S:
            return {}
        self._warned_s[fault] = now_s
        return {names.STDOUT_FAULT: fault}


def quote_of_invalid(error: UnicodeDecodeError, *, with_text: bool) -> str:
    """Quote the first bytes that are not UTF-8, and the text around them if that may be kept."""
    invalid = error.object[error.start : error.end].decode(errors="backslashreplace")
    if with_text:
        around = error.object[max(0, error.start - _READ_BYTES) : error.end + _READ_BYTES]
        before, found, after = clean_text(around.decode(errors="backslashreplace")).partition(
            invalid
        )
        if found:  # Otherwise the bytes were part of a secret.
            return f"…{before[-_QUOTED_CHARACTERS:]}{found}{after[:_QUOTED_CHARACTERS].rstrip()}…"
    return f"{invalid} at byte {error.start} of a message"
