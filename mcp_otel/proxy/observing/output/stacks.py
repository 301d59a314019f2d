"""Fold the lines of a stack into one value, and pass every other line on."""

import asyncio
from collections.abc import Callable
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import clean_text
from mcp_otel.process.diagnostics import guarded
from mcp_otel.proxy.observing.output import stack_bounds
from mcp_otel.proxy.observing.output.stack_bounds import Bounds, Verdict
from mcp_otel.proxy.observing.output.stack_errors import PrintedError, errors_in

Owner = TypeVar("Owner")

MAX_LINES, MAX_UNSURE_LINES, MAX_LINE_CHARACTERS = 4000, 100, 2000
MAX_END_CHARACTERS = 12_000
"""How much of its start, and of its end, a long stack's record keeps."""
_MAX_SUMMARY_PART = 220
_WAIT_S = 0.5


class Stack(NamedTuple):
    """A folded stack. The summary is redacted, and the other parts are not yet."""

    summary: str
    error: PrintedError
    root_cause: PrintedError | None
    text: str


class StackFolder(Generic[Owner]):
    """Takes the lines of one stream in order. A stack has the owner of its first line."""

    def __init__(
        self, take_line: Callable[[str, Owner], None], take_stack: Callable[[Stack, Owner], None]
    ) -> None:
        self._take_line, self._take_stack = take_line, take_stack
        self._bounds: Bounds | None = None
        self._owner: Owner
        self._lines: list[str] = []
        self._unsure: list[tuple[str, Owner]] = []
        self._lines_cut = 0
        self._previous = ""
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        """Whether lines are held, as they may be part of a stack."""
        return self._bounds is not None

    def add(self, line: str, owner: Owner) -> None:
        """Take the next line. It is held for a moment if it may be part of a stack."""
        text = _bounded(line)
        verdict = self._bounds.judge(text) if self._bounds else Verdict.NO
        if verdict is Verdict.NO or len(self._unsure) >= MAX_UNSURE_LINES:
            self.flush()
            verdict = self._begin(text, owner)
        self._previous = text
        if verdict is Verdict.NO:
            self._take_line(line, owner)
            return
        self._unsure.append((line, owner))
        if verdict is Verdict.YES:
            self._lines += (_bounded(held) for held, _ in self._unsure)
            self._unsure.clear()
            if len(self._lines) > MAX_LINES:
                self._drop_middle()
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_WAIT_S, guarded(self.flush))

    def flush(self) -> None:
        """Pass on all that is held."""
        if self._timer:
            self._timer.cancel()
        bounds, lines, unsure, lines_cut = self._bounds, self._lines, self._unsure, self._lines_cut
        self._bounds, self._lines, self._unsure, self._lines_cut = None, [], [], 0
        if bounds and lines:
            self._take_stack(_stack(errors_in(bounds, lines), lines, lines_cut), self._owner)
        for line, owner in unsure:
            self._take_line(line, owner)

    def _begin(self, text: str, owner: Owner) -> Verdict:
        self._bounds, self._owner = stack_bounds.bounds_from(text), owner
        if self._bounds:
            return Verdict.UNSURE
        if self._previous and stack_bounds.FRAME.match(text) and text.endswith(")"):
            # The line before was an error after all, of a type with an unusual name.
            self._bounds, self._lines = stack_bounds.FrameBounds(self._previous), [self._previous]
            return self._bounds.judge(text)
        return Verdict.NO

    def _drop_middle(self) -> None:
        """Drop the middle half of the lines, but for the last few that name a cause."""
        middle = slice(MAX_LINES // 4, -MAX_LINES // 4)
        kept = [line for line in self._lines[middle] if stack_bounds.names_a_cause(line)][-100:]
        self._lines_cut += len(self._lines[middle]) - len(kept)
        self._lines[middle] = kept


def _bounded(line: str) -> str:
    line = line.rstrip()
    return line if len(line) <= MAX_LINE_CHARACTERS else clean_text(line, MAX_LINE_CHARACTERS)


def _stack(chain: list[PrintedError], lines: list[str], lines_cut: int) -> Stack:
    error = chain[0] if chain else PrintedError("", lines[-1].strip())
    root_cause = chain[-1] if len(chain) > 1 else None
    summary = _brief(error)
    if root_cause and str(root_cause) not in str(error):
        summary += f" (root cause: {_brief(root_cause)})"
    margin = min(len(line) - len(line.lstrip(" ")) for line in lines if line)
    lines = [line[margin:] for line in lines]
    head, tail = _lines_that_fit(lines), _lines_that_fit(lines[::-1])
    if head + tail < len(lines):
        count = lines_cut + len(lines) - head - tail
        lines[head:-tail] = [f"[cut: {count} lines] {_brief(root_cause or error)}"]
    return Stack(summary, error, root_cause, "\n".join(lines))


def _lines_that_fit(lines: list[str]) -> int:
    return sum(size <= MAX_END_CHARACTERS for size in accumulate(len(line) + 1 for line in lines))


def _brief(error: PrintedError) -> str:
    return clean_text(" ".join(errors.reason_text(str(error)).split()), _MAX_SUMMARY_PART)
