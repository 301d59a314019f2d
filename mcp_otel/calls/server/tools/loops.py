"""Find the tool calls by which a caller goes round in a loop.

A loop is one call again and again, or two or three in turn, with answers that do not change.
Paging gets new answers. So does a poll, or else it is told to wait and does so.
"""

from dataclasses import dataclass

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import Ending, text_of
from mcp_otel.core import names, protocol
from mcp_otel.core.limits import drop_oldest
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry.sizes import answer_digest, json_bytes

MAX_CALLERS = 4096
CALM_PACE_S = 0.5
"""Pace alone proves nothing, since a model that loops also takes seconds between its calls."""
_STATUS_CHARACTERS = 500
_NOT_DONE_YET = compiled(
    r"""(?ix) (?:^|(?:status|state|phase)"?\s?[:=]|\b(?:is|are|still|currently)\ ) \W{0,4}+
        (?:pending|queued|running|in[\ _-]?progress|processing|waiting|working|starting|building
          | not\ (?:yet\ )?(?:ready|done|finished|completed?))\b
    | "(?:done|ready|finished|completed?)":\s?false"""
)


@dataclass(slots=True)
class RecentCalls:
    """One caller's latest calls, as digests of the tool and the arguments."""

    last_begun: int | None = None
    in_a_row: int = 0
    ended: tuple[int | None, ...] = (None, None, None)
    """The last three calls to end, newest first."""
    answers: tuple[object, ...] = (None, None, None)
    """The digests of their answers."""
    ended_s: tuple[float, ...] = (0, 0, 0)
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
    drop_oldest(callers, MAX_CALLERS)
    digest = hash(json_bytes([params.get("name"), params.get("arguments") or {}], sorts=True))
    call.among = recent, digest
    if is_new:
        recent.in_a_row = recent.in_a_row + 1 if digest == recent.last_begun else 1
        recent.last_begun = digest
        if recent.in_a_row > 1:
            call.late_facts[names.REPEATS] = recent.in_a_row


def note_answer(call: Call, ending: Ending, result: Json | None) -> None:
    """Take a tool call that has ended, and settle whether it is part of a loop."""
    if not call.among or call.interim:
        return
    recent, digest = call.among
    ended, answer, now_s = recent.ended, _digest_of(ending, result), call.started_s + call.elapsed_s
    if digest in ended:
        is_calm = now_s - recent.ended_s[ended.index(digest)] >= CALM_PACE_S
        if is_calm and ending.outcome == names.OK and answer is not None and _says_to_wait(result):
            answer = object()  # The wait is the poll's progress.
    if digest == ended[0] and answer != recent.answers[0]:
        recent.in_a_row = 1
        call.late_facts.pop(names.REPEATS, None)
    if answer is None or digest not in ended[1:] or digest == ended[0] == ended[1]:
        recent.streaks = (0, 0)
    else:
        recent.streaks = tuple(_extend(call, recent, digest, answer, period) for period in (2, 3))
    recent.ended, recent.answers = (digest, *ended[:2]), (answer, *recent.answers[:2])
    recent.ended_s = (now_s, *recent.ended_s[:2])


def _extend(call: Call, recent: RecentCalls, digest: int, answer: object, period: int) -> int:
    """Return a period's new streak. The call is marked from the end of the third time round."""
    if (digest, answer) != (recent.ended[period - 1], recent.answers[period - 1]):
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
    return None if result is None or result is protocol.UNREAD else answer_digest(result)


def _says_to_wait(result: Json | None) -> bool:
    return bool(_NOT_DONE_YET.search(text_of(result or {})[:_STATUS_CHARACTERS]))
