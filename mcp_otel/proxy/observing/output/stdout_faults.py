"""Point out what a server writes to stdout that a host may be unable to read."""

from collections import defaultdict

from mcp_otel.core import names
from mcp_otel.core.limits import SlidingWindow
from mcp_otel.core.redact.values import clean_text
from mcp_otel.core.setting_values import Rate

MAX_WARNINGS = Rate(1, 60)
_READ_BYTES, _QUOTED_CHARACTERS = 4096, 40


class StdoutWarnings:
    """Allows one warning a minute for each kind of fault."""

    def __init__(self) -> None:
        self._limits = defaultdict[str, SlidingWindow](lambda: SlidingWindow(MAX_WARNINGS))

    def warning_fields(self, fault: str) -> dict[str, str]:
        """Return the fields of a warning, or none if this fault has just had one."""
        return {names.STDOUT_FAULT: fault} if self._limits[fault].take() else {}


def quote_of_invalid(error: UnicodeDecodeError, *, with_text: bool) -> str:
    """Quote the first bytes that are not UTF-8, and the text around them if that may be kept."""
    invalid = error.object[error.start : error.end].decode(errors="backslashreplace")
    if with_text:
        around = error.object[max(0, error.start - _READ_BYTES) : error.end + _READ_BYTES]
        text = clean_text(around.decode(errors="backslashreplace"))
        before, found, after = text.partition(invalid)
        if found:  # Otherwise the bytes were part of a secret.
            return f"…{before[-_QUOTED_CHARACTERS:]}{found}{after[:_QUOTED_CHARACTERS].rstrip()}…"
    return f"{invalid} at byte {error.start} of a message"
