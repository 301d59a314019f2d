"""Keep what the server said lately, and quote it in the reason of a call that went wrong."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain, groupby, pairwise
from operator import attrgetter
from time import perf_counter

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import Ending
from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.secret_shapes.folded_lines import RowReader
from mcp_otel.core.redact.values import clean_text
from mcp_otel.proxy.observing.answers import UNEXPLAINED_CRASH

Owners = frozenset[Call]
"""The calls that a line may belong to."""

MAX_REMARKS, MAX_REMARK_CHARACTERS, MAX_SHARED_LINES = 500, 4096, 20
_FEW_LINES, _SAME_EVENT_S = 3, 5.0
_MAX_QUOTE, _MAX_REASON_BEFORE_QUOTE = 300, 160
_TROUBLE = re.compile(
    r"(?:error|exception)\b|\b(?:err!|fatal|panic|fail(?:ed|ure)|denied|refused|unauthori[sz]ed"
    r"|forbidden|expired|cannot|could not|unable to|not found|timed out|40[13]\b"
    r"|(?:authentication|authorization) required|requires auth)",
    re.IGNORECASE,
)
_NUMBERS_AND_DOTS = re.compile(r"[0-9.]+")
_DEATHS = (Cause.SERVER_EXITED, Cause.SERVER_KILLED)


class Weight(IntEnum):
    """How likely a remark is to be the cause of a failure."""

    PLAIN = 0
    ERROR = 1
    STACK = 2


@dataclass(slots=True)
class _Remark:
    text: str
    owners: Owners
    weight: Weight
    is_used: bool = False
    """Whether it has been given as the cause of a call."""
    time_s: float = field(default_factory=perf_counter)

    @property
    def rank(self) -> Weight:
        """The weight, raised if the words tell of trouble. Few remarks are ever ranked."""
        return self.weight or (Weight.ERROR if _TROUBLE.search(self.text) else Weight.PLAIN)


class Evidence:
    """The server's latest lines and stacks. They are redacted when they are quoted."""

    def __init__(self) -> None:
        self._remarks: deque[_Remark] = deque(maxlen=MAX_REMARKS)
        self._rows = RowReader()

    def add(self, text: str, owners: Owners, weight: Weight) -> None:
        """Keep a stack's summary, or the message of a JSON record."""
        if len(text) > MAX_REMARK_CHARACTERS:
            text = clean_text(text, MAX_REMARK_CHARACTERS)
        self._remarks.append(_Remark(text, owners, weight))

    def add_line(self, line: str, owners: Owners) -> None:
        """Keep a plain line. The rows that Rich has folded a message into make one remark."""
        row = self._rows.read(line)
        last = self._remarks[-1] if self._remarks else None
        is_folded = row.joint is not None and line.startswith(" " * 8)
        if is_folded and last and not last.weight and len(last.text) < MAX_REMARK_CHARACTERS:
            last.text += f"{row.joint and ' '}{row.text}"
        elif any(map(str.isalnum, row.text)):
            is_error = "ERROR" in line[: row.start] or "CRITICAL" in line[: row.start]
            self.add(row.text, owners, Weight.ERROR if is_error else Weight.PLAIN)

    def last_said(self, *, is_starting: bool = False) -> str:
        """Return the last error and the last line, else the last few lines, of no answered call.

        A start is one event however long it takes, so its earlier lines count too.
        """
        remarks = [
            remark
            for remark in self._remarks
            if not remark.owners or not all(map(_was_answered, remark.owners))
        ]
        if not is_starting:
            remarks = [one for one in remarks if remarks[-1].time_s - one.time_s < _SAME_EVENT_S]
        chosen = _most_telling(remarks)
        after = [last for last in remarks[-1:] if last.rank < chosen[-1].rank]
        return " | ".join(map(_quote, filter(None, (chosen, after))))

    def explain(self, call: Call, ending: Ending) -> Ending:
        """Return the ending, with what the server said during the call in its reason."""
        remarks = [remark for remark in self._remarks if call in remark.owners]
        if shared := [remark for remark in remarks if len(remark.owners) > 1]:
            call.note_shared_lines([_quote([remark]) for remark in shared[-MAX_SHARED_LINES:]])
        chosen = _most_telling(_likeliest(remarks))
        for remark in remarks:  # fastmcp may print one stack twice.
            remark.is_used |= remark.text == chosen[-1].text
        quote = _quote(chosen)
        if not quote or quote in (ending.reason or ""):
            return ending
        return ending._replace(reason=errors.reason_text(_reason_with(chosen, quote, ending)))


def _reason_with(chosen: list[_Remark], quote: str, ending: Ending) -> str:
    """Add a quote to a reason. A routine line is added only if the reason tells little."""
    reason, is_stack = ending.reason or "", chosen[-1].weight is Weight.STACK
    is_vague = ending.cause is Cause.UNCAPTURED_ERROR_RESULT or reason == UNEXPLAINED_CRASH
    is_shared = ending.cause not in _DEATHS and any(len(each.owners) > 1 for each in chosen)
    if is_stack:
        lead, colon, message = reason.partition(": ")
        if f": {reason}" in quote or (is_vague and not is_shared):
            return quote
        if message and f": {message}" in quote:  # The response names this error, so it is its own.
            return lead + colon + quote
    if not (is_shared or is_vague or chosen[-1].rank or ending.outcome == names.CANCELLED):
        return reason
    if reason and not is_vague and (f"'{reason}" in quote or f'"{reason}' in quote):
        return reason  # The SDK has only logged its answer.
    quote = f"stderr{', possibly of another call' if is_shared else ''}: {quote}"
    if is_vague:
        return quote if is_stack else f"{quote} | {reason}"
    return f"{clean_text(reason, _MAX_REASON_BEFORE_QUOTE)} | {quote}"


def _was_answered(call: Call) -> bool:
    return call.done and call.late_facts.get(names.CAUSE) not in _DEATHS


def _likeliest(remarks: list[_Remark]) -> list[_Remark]:
    """Prefer a call's own stacks. Calls that fail together take the shared ones in turn."""
    stacks = [remark for remark in remarks if remark.weight is Weight.STACK]
    own = [stack for stack in stacks if len(stack.owners) == 1]
    return own or [stack for stack in stacks if not stack.is_used][:1] or remarks


def _most_telling(remarks: list[_Remark]) -> list[_Remark]:
    """Return the last stack, else the last few errors, else the last few lines.

    A line that is repeated, as by a server that polls, counts once. An error of many lines begins
    with its cause and ends with advice, so its first lines are chosen.
    """
    top = max((remark.rank for remark in remarks), default=Weight.PLAIN)
    runs = [list(run) for rank, run in groupby(remarks, attrgetter("rank")) if rank is top]
    if top is Weight.STACK:
        return runs[-1][-1:]
    if top is Weight.ERROR and len(last_error := _distinct(runs[-1])) > _FEW_LINES:
        return last_error[:_FEW_LINES]
    return _distinct(chain(*runs))[-_FEW_LINES:]


def _distinct(remarks: Iterable[_Remark]) -> list[_Remark]:
    """Keep the latest of the lines that differ only in numbers, and no bare start of another."""
    latest = {_NUMBERS_AND_DOTS.sub("#", remark.text.strip()): remark for remark in remarks}
    starts = {text for text, following in pairwise(sorted(latest)) if following.startswith(text)}
    kept = (remark for text, remark in latest.items() if text not in starts)
    return sorted(kept, key=attrgetter("time_s"))


def _quote(remarks: list[_Remark]) -> str:
    if remarks and remarks[0].weight is Weight.STACK:
        return remarks[0].text
    texts = dict.fromkeys(" ".join(errors.reason_text(each.text).split()) for each in remarks)
    share = _MAX_QUOTE // max(1, len(texts))
    spare = sum(max(0, share - len(text)) for text in texts)
    limit = share + spare // max(1, sum(len(text) > share for text in texts))
    return " | ".join(clean_text(text, limit) for text in texts)
