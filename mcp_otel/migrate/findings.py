"""What a run has to say, one finding for each place."""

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
    """The field names are the keys of `--format json`, and the rule names are public too."""

    path: Path
    line: int
    status: Status
    rule: str
    message: str


class FileProblem(Exception):
    """A file cannot be read, understood or written, so it is left whole."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason, line)
        self.reason, self.line = reason, line

    def finding(self, path: Path) -> Finding:
        return Finding(path, self.line, Status.ERROR, "file", f"left whole: {self.reason}")


class Declined(Exception):
    """A call cannot be rewritten safely. The text says why, and what to do."""
