"""Print the output of `mcp-otel check`. Every line is redacted and escaped here."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, urlsplit

from mcp_otel.core.redact.redactor import MASK, Redactor
from mcp_otel.core.text import counted, one_line

_MAX_CHARACTERS = 600
_MAX_QUOTED_CHARACTERS = 200
_MIN_SECRET_LENGTH = 4


class CheckReport:
    """Prints each finding at once, and counts the problems."""

    def __init__(self, redactor: Redactor, secrets: Iterable[str] = ()) -> None:
        self._redactor, self._secrets = redactor, list(secrets)
        self._problems = 0
        self._gap = ""
        self.caveat = ""
        """Something that is no problem of the server's, but that a clean verdict must not hide."""

    def section(self, title: str) -> None:
        print(self._gap + self._safe(title))
        self._gap = "\n"

    def table(self, rows: Iterable[tuple[str, str, str]]) -> None:
        cells = [[self._safe(cell) for cell in row] for row in rows]
        name_width = max(len(name) for name, _, _ in cells)
        value_width = min(40, max(len(value) for _, value, _ in cells))
        for name, value, remark in cells:
            print(f"  {name:<{name_width}}  {value:<{value_width}}  {remark}".rstrip())

    def ok(self, text: str) -> None:
        self._finding("ok", text)

    def note(self, text: str) -> None:
        self._finding("note", text)

    def fail(self, text: str) -> None:
        self._problems += 1
        self._finding("FAIL", text)

    def quote(self, text: str, last_lines: int = 10) -> None:
        """Show what a server wrote, under the finding that it supports."""
        # The text is redacted before it is split, since a secret such as a private key spans lines.
        for line in self._redacted(text).rstrip().split("\n")[-last_lines:]:
            print(f"        > {one_line(line.rstrip(), _MAX_QUOTED_CHARACTERS)}")

    def quote_each(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.quote(text)

    def finish(self) -> int:
        """Print the verdict and return the exit status."""
        found = counted(self._problems, "problem") if self._problems else "No problems"
        but = f", but {self.caveat}" if self.caveat and not self._problems else ""
        print(f"\n{found} found{self._safe(but)}.")
        return 1 if self._problems else 0

    def _finding(self, mark: str, text: str) -> None:
        print(f"  {mark:<6}{self._safe(text)}")

    def _safe(self, text: str) -> str:
        return one_line(self._redacted(text), _MAX_CHARACTERS)

    def _redacted(self, text: str) -> str:
        return self._redactor.text(without(self._secrets, text))


def without(secrets: Iterable[str], text: str) -> str:
    """Mask values that are known to be secret, whatever their shape."""
    for secret in sorted(secrets, key=len, reverse=True):
        # Masking a very short value, such as a version number, would garble the report's own text.
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", MASK, text)
    return text


def credentials(url: str, headers: Mapping[str, str]) -> list[str]:
    """Return the credentials in the headers and the URL, which the server may echo."""
    parts = urlsplit(url)
    values = [*headers.values(), parts.password or "", *dict(parse_qsl(parts.query)).values()]
    return [value.split()[-1] for value in values if value.strip()]
