"""Tell where a stack of Python, Node, Java, Go or Rust begins and ends in a stream of lines."""

import re
from enum import Enum, auto

from mcp_otel.core.redact.redactor import MASK

MIN_COLUMN = 8
"""A traceback that is indented this far stands in the column of a Rich log."""
PYTHON_HEADING = re.compile(r"[ +|│╭┌─-]*+(?:Exception Group )?Traceback \(most")
PYTHON_LINK = re.compile(r"The above exception was|During handling of the above")
FRAME = re.compile(r"\s++at \S|-+ Native stack trace| ?[0-9]+: (?:0x[0-9a-f]+|[0-9A-F]{16}) ")
"""A frame of Node or Java, or a native one, which Node prints when it runs out of memory."""
SOURCE_PLACE = re.compile(r"(?:file:|node:|/|\[eval|[A-Za-z]:\\).*:[0-9]+\Z")
"""Node begins an uncaught error with the place, the line of source and a row of carets."""
CARETS = re.compile(r"\s*+[~^]++\Z")
GO_HEADING = re.compile(r"(?:^|(?<=http: ))(panic|fatal error|SIG[A-Z]+)(?: serving \S+)?: (.*)")
RUST_HEADING = re.compile(r"thread '.{0,200}?' (?:\([0-9]+\) )?panicked at (.*)")

_SYNTAX_ERROR_PLACE = re.compile(r'  File ".*", line [0-9]+\Z')
_NAMES_AN_ERROR = re.compile(r"(?:Error|Exception)\b|^(?:error|FATAL ERROR): ")
_LOG_RECORD = re.compile(
    r"\s*+(?:\[?[0-9]{2,4}[-/:][0-9]{2}[-/:]|\[?(?:DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)\b)"
)
_MESSAGE_GOES_ON = re.compile(r"\[SQL|\[parameters|\(Background|For more info|DETAIL:|HINT:")
_PROVES_FRAMES = re.compile(rf"{FRAME.pattern}|\s*+Caused by:|Stack backtrace:")
_FOLLOWS_FRAMES = re.compile(r"\s|[}\]]\Z|Node\.js v|Emitted 'error' event")
_PROVES_GO = re.compile(r"goroutine [0-9]+ |runtime stack:")
_FOLLOWS_GO = re.compile(r"\t|\S+\(.*\)\Z|created by |exit status |\.\.\.|[a-z0-9]+ +0x")
_FOLLOWS_RUST = re.compile(r"\s|stack backtrace:|note: ")
_BOX_EDGES = ("╭", "│", "╰", "┌", "└")
_EXCERPT_LINES = 4


class Verdict(Enum):
    """Whether a line is part of the stack. An unsure line is, if a later line turns out to be."""

    YES = auto()
    UNSURE = auto()
    NO = auto()


class Bounds:
    """Judges the lines that follow the first line of what may be a stack."""

    def __init__(self, first: str) -> None:
        self.is_proven = False
        self._first = self._last = first
        self._count = 0

    def judge(self, line: str) -> Verdict:
        """Judge the next line, which has no trailing space."""
        self._count += 1
        if not line or line == MASK:
            return Verdict.UNSURE
        verdict = self._judge(line)
        self._last = line
        self.is_proven |= verdict is Verdict.YES
        return verdict

    def _judge(self, line: str) -> Verdict:
        raise NotImplementedError


class PythonBounds(Bounds):
    """A traceback, plain or in Rich's boxes, which may stand in the column of a Rich log."""

    def __init__(self, first: str) -> None:
        super().__init__(first)
        self._margin = first[: len(first) - len(first.lstrip(" "))]
        self._has_error = False

    def _judge(self, line: str) -> Verdict:
        if len(self._margin) >= MIN_COLUMN:
            return Verdict.YES if line.startswith(self._margin) else Verdict.NO
        is_in_group = line.lstrip().startswith(("|", "+"))
        if PYTHON_HEADING.match(line):
            is_linked = PYTHON_LINK.match(self._last) or line.startswith(("   ", "│"))
            self._has_error = False
            return Verdict.YES if is_linked else Verdict.NO
        if self._has_error and _SYNTAX_ERROR_PLACE.match(line):
            return Verdict.NO
        if _LOG_RECORD.match(line) and (self._has_error or not line.startswith("    ")):
            return Verdict.NO
        if line[0].isspace() or line.startswith(_BOX_EDGES) or PYTHON_LINK.match(line):
            self._has_error |= is_in_group
            return Verdict.YES
        had_error, self._has_error = self._has_error, True
        if not had_error or _MESSAGE_GOES_ON.match(line) or self._last.endswith(":"):
            return Verdict.YES
        return _unsure_unless_new(line)


class FrameBounds(Bounds):
    """An error and then its `at` frames or its causes: Node, Java, and Rust's anyhow."""

    def _judge(self, line: str) -> Verdict:
        if _begins_python(line):
            return Verdict.NO
        if _PROVES_FRAMES.match(line):
            return Verdict.YES
        if self._count <= _EXCERPT_LINES and SOURCE_PLACE.match(self._first):
            return Verdict.YES if self.is_proven or CARETS.match(line) else Verdict.UNSURE
        if _LOG_RECORD.match(line):
            return Verdict.NO
        if _FOLLOWS_FRAMES.match(line):
            return Verdict.YES if self.is_proven else Verdict.UNSURE
        return Verdict.NO if FRAME.match(self._last) else _unsure_unless_new(line)


class GoBounds(Bounds):
    """A panic or a fatal error, and then its goroutines."""

    def _judge(self, line: str) -> Verdict:
        if _PROVES_GO.match(line) or (self.is_proven and _FOLLOWS_GO.match(line)):
            return Verdict.YES
        return Verdict.NO if self.is_proven else _unsure_unless_new(line)


class RustBounds(Bounds):
    """A panic, its message, and a backtrace or the note on how to get one."""

    def _judge(self, line: str) -> Verdict:
        is_message = self._count == 1 and self._first.endswith(":")
        if is_message or (_FOLLOWS_RUST.match(line) and not _LOG_RECORD.match(line)):
            return Verdict.YES
        return Verdict.NO if self._last.startswith("note: ") else _unsure_unless_new(line)


def bounds_from(line: str) -> Bounds | None:
    """Return the judge of the next lines, if a stack may begin with this one."""
    if _begins_python(line):
        return PythonBounds(line)
    if RUST_HEADING.match(line):
        return RustBounds(line)
    if not line[:1].isspace():
        if GO_HEADING.search(line):
            return GoBounds(line)
        if _NAMES_AN_ERROR.search(line) or SOURCE_PLACE.match(line):
            return FrameBounds(line)
    return None


def names_a_cause(line: str) -> bool:
    """Whether a line of a stack may be needed to tell its root cause."""
    return bool(_NAMES_AN_ERROR.search(line) or PYTHON_LINK.search(line)) and not FRAME.match(line)


def _begins_python(line: str) -> bool:
    return bool(PYTHON_HEADING.match(line) or _SYNTAX_ERROR_PLACE.match(line))


def _unsure_unless_new(line: str) -> Verdict:
    return Verdict.NO if _LOG_RECORD.match(line) or bounds_from(line) else Verdict.UNSURE
