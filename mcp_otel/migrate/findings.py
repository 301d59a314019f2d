"""The findings that `migrate` reports, and the exceptions that turn into findings."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Status(StrEnum):
    """What a finding asks of the user. `--check` fails on all but `ADVICE`."""

    REWRITE = "rewrite"
    MANUAL = "manual"
    ADVICE = "advice"
    ERROR = "error"


@dataclass(frozen=True, order=True)
class Finding:
    """One remark about one line. The field names and rule names are public in `--format json`."""

    path: Path
    line: int
    status: Status
    rule: str
    message: str


class FileError(Exception):
    """A file cannot be read, parsed or written, so it is left unchanged."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason, line)
        self.reason, self.line = reason, line

    def finding(self, path: Path) -> Finding:
        return Finding(path, self.line, Status.ERROR, "file", f"left whole: {self.reason}")


class CannotRewrite(Exception):
    """A call cannot be rewritten safely. The message says why, and what the user can do."""
