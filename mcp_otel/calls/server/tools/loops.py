"""Find the tool calls by which a caller goes round in a loop.

One call loops when it is made twice in a row. Two or three calls that take turns are often honest
work, such as polling or paging, so they loop only once their answers have stopped changing.
"""

from dataclasses import dataclass

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import Ending
from mcp_otel.core import names, protocol
from mcp_otel.core.protocol import Json
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry.sizes import json_bytes

MAX_CALLERS = 4096


@dataclass(slots=True)
class RecentCalls:
    """One caller's latest calls, as digests of the tool and the arguments."""

    last_begun: int | None = None
    in_a_row: int = 0
    ended: tuple[int | None, ...] = (None, None, None)
    """The last three calls to end, newest first."""
    answers: tuple[object, ...] = (None, None, None)
    """The digests of their answers. An answer is read only if its call may be part of a loop."""
    streaks: tuple[int, ...] = (0, 0)
    """How many calls in a row have been the same as the call two before, and three before."""


class _RecentCallers(ProcessState):
    is_per_test = True

    def __init__(self) -> None:
        self.recent: dict[tuple[str | None, ...], RecentCalls] = {}
        """By server, caller and conversation, least recent first."""


def note_call(call: Call, *, is_new: bool) -> None:
    """Take a tool call that begins. A later round, or a task's work, is not a new call."""
    fields, params = call.log_fields, call.message.params
    caller, conversation = fields.get(names.CALLER), fields.get(names.CONVERSATION)
    if not (caller or conversation):
        return
    callers, key = runtime.state(_RecentCallers).recent, (call.server.label, caller, conversation)
    recent = callers[key] = callers.pop(key) if key in callers else RecentCalls()
    if len(callers) > MAX_CALLERS:
        del callers[next(iter(callers))]
    digest = hash(json_bytes([params.get("name"), params.get("arguments") or {}], sorts=True))
    call.among = recent, digest
    if is_new:
        recent.in_a_row = recent.in_a_row + 1 if digest == recent.last_begun else 1
        recent.last_begun = digest
        if recent.in_a_row > 1:
            call.facts[names.REPEATS] = recent.in_a_row


def note_answer(call: Call, ending: Ending, result: Json | None) -> None:
    """Take a tool call that has ended, and mark it if it goes on with a loop of two or three."""
    if not call.among or call.interim:
        return
    recent, digest = call.among
    last, second, third = recent.ended
    # Most calls are new, or are one call again and again, and their answers are not worth reading.
    if digest not in (second, third) or digest == last == second:
        answer, recent.streaks = None, (0, 0)
    else:
        answer = _digest_of(ending, result) or object()
        recent.streaks = tuple(_extend(call, recent, digest, answer, period) for period in (2, 3))
    recent.ended, recent.answers = (digest, last, second), (answer, *recent.answers[:2])


def _extend(call: Call, recent: RecentCalls, digest: int, answer: object, period: int) -> int:
    """Return a period's new streak. The call is marked from the end of the third time round."""
    if digest != recent.ended[period - 1] or recent.answers[period - 1] not in (None, answer):
        return 0
    streak = recent.streaks[period - 2] + 1
    if streak >= 2 * period:
        call.late_facts[names.REPEATS] = 2 + (streak - 1) // period
        call.late_facts[names.REPEAT_PERIOD] = period
    return streak


@guarded
def _digest_of(ending: Ending, result: Json | None) -> object:
    """Return what tells an answer from another, or None if the answer could not be read."""
    if ending.outcome != names.OK:  # A failure is no progress, whatever its words.
        return ending.outcome
    if result is None or result is protocol.UNREAD:
        return None
    return hash(json_bytes([result.get("content"), result.get("structuredContent")]))
