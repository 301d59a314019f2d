"""Calls of several rounds: a result asks the client for input, and the client calls again.

The retry has a new request id, so it is recognised by what the client must echo. `requestState`
is only ever read. The retry may never come, so what is remembered is bounded in count and age.
"""

import hashlib
from dataclasses import dataclass, field
from time import monotonic

from mcp_otel.calls.call import Call
from mcp_otel.calls.sampling import exchanges
from mcp_otel.calls.server import deprecations, elicitation, task_questions
from mcp_otel.calls.server.elicitation import Question
from mcp_otel.core.protocol import ELICITATION, SAMPLING, Json
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry.sizes import json_bytes

MAX_WAITING = 256
MAX_WAIT_S = 600
MAX_ANSWERS = 32


@dataclass(eq=False)
class Round:
    """Which round a request is, and the time that the server spent on the earlier ones."""

    number: int
    earlier_s: float = 0


@dataclass(eq=False)
class _Waiting:
    key: bytes
    request: Call
    next: Round
    samplings: dict[str, exchanges.Exchange]
    questions: dict[str, Question]
    since: float = field(default_factory=monotonic)


class _Calls(ProcessState):
    """The calls that wait for their retry, oldest first."""

    stage = Stage.WAITING_FOR_CLIENTS
    is_per_test = True

    def __init__(self) -> None:
        self.waiting: list[_Waiting] = []

    def expire(self, keep: int) -> None:
        waiting = self.waiting
        while waiting and (len(waiting) > keep or monotonic() - waiting[0].since > MAX_WAIT_S):
            oldest = waiting.pop(0)
            for exchange in oldest.samplings.values():
                exchange.abandon(oldest.request)

    def finish(self) -> None:
        self.expire(0)

    def forked(self) -> None:
        self.waiting.clear()


def suspend(request: Call, result: Json, this: Round | None, elapsed_s: float) -> Round:
    """Take note of an `InputRequiredResult`. If policy refuses it, set `request.refusal`."""
    this = this or Round(1)
    samplings, questions, outcome = {}, {}, "denied"
    for name, asked in task_questions.questions_in(result).items():
        method, params = str(asked.get("method")), asked.get("params")
        params = params if isinstance(params, dict) else {}
        if method == ELICITATION:
            questions[name] = Question(request)
        deprecations.use_in_asking(request, method, params)
        if method != SAMPLING:
            continue
        if not request.refusal and (refused := exchanges.refusal(request)):
            outcome, request.refusal = refused
        if exchange := exchanges.begin(request, params):
            samplings[name] = exchange
    if request.refusal:
        for exchange in samplings.values():
            exchange.finish(request, outcome, error=request.refusal)
        return this

    key = _key(request, result.get("requestState"))
    remembered = task_questions.remembered(request)
    following = Round(this.number + 1, this.earlier_s + elapsed_s)
    calls = runtime.state(_Calls)
    calls.waiting.append(_Waiting(key, remembered, following, samplings, questions))
    calls.expire(MAX_WAITING)
    return this


def resume(request: Call) -> Round:
    """Take note of a retry, and finish each sampling exchange and question that it answers."""
    params, waiting = request.message.params, runtime.state(_Calls).waiting
    key = _key(request, params.get("requestState"))
    earlier = next((call for call in waiting if call.key == key), None)
    completions, replies = _answers_with("model", params), _answers_with("action", params)
    if earlier is None:  # A task asked, or another process did.
        for name, answer in list(completions.items())[:MAX_ANSWERS]:
            task_questions.take_answer(request, name, answer)
        for answer in list(replies.values())[:MAX_ANSWERS]:
            Question(request).finish(request, elicitation.outcome_of_answer(answer))
        return Round(2)

    waiting.remove(earlier)
    request.logged_error = earlier.request.logged_error
    request.kept_questions = earlier.request.kept_questions
    for name, exchange in earlier.samplings.items():
        outcome = "answered" if name in completions else "declined"
        exchange.finish(request, outcome, completions.get(name))
    for name, question in earlier.questions.items():
        question.finish(request, elicitation.outcome_of_answer(replies.get(name)))
    return earlier.next


def note_missing_capability(request: Call, error: BaseException) -> None:
    """The SDK refuses to ask a client for something that it has not declared."""
    match getattr(error, "data", None):
        case {"requiredCapabilities": {"sampling": _}}:
            deprecations.count(request, "sampling")
            exchanges.note_unsupported(request)
        case {"requiredCapabilities": {"elicitation": _}}:
            Question(request).finish(request, "unsupported")


def _answers_with(key: str, params: Json) -> dict[str, Json]:
    members = params.get("inputResponses")
    given = members.items() if isinstance(members, dict) else ()
    return {name: member for name, member in given if isinstance(member, dict) and key in member}


def _key(request: Call, state: object) -> bytes:
    call = [request.message.params.get(name) for name in ("name", "uri", "arguments")]
    echoed = [request.server.label, request.client_name, request.method, call, state]
    return hashlib.sha256(json_bytes(echoed, sorts=True)).digest()
