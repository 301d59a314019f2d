"""Record the sampling requests and questions that a result asks for and its retry answers."""

from typing import NamedTuple

from mcp_otel.calls.call import Call
from mcp_otel.calls.rounds import Rounds
from mcp_otel.calls.sampling import exchanges
from mcp_otel.calls.server.outgoing import deprecations, elicitation, task_questions
from mcp_otel.calls.server.outgoing.elicitation import Question
from mcp_otel.core.protocol import ELICITATION, SAMPLING, Json
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage

MAX_WAIT_S = 600
MAX_ANSWERS = 32


class _Asked(NamedTuple):
    """What one round asked the client for."""

    call: Call
    samplings: dict[str, exchanges.Exchange]
    questions: dict[str, Question]

    def abandon(self) -> None:
        for exchange in self.samplings.values():
            exchange.abandon(self.call)


class _OpenRounds(ProcessState):
    stage = Stage.WAITING_FOR_CLIENTS
    is_per_test = True

    def __init__(self) -> None:
        self.rounds: Rounds[_Asked] = Rounds(MAX_WAIT_S)

    def finish(self) -> None:
        for asked in self.rounds.kept():
            asked.abandon()
        self.rounds.clear()

    def forked(self) -> None:
        self.rounds.clear()


def suspend(call: Call, result: Json) -> None:
    """Take note of an `InputRequiredResult`. If the policy refuses it, set `call.refusal`."""
    samplings, questions, outcome = {}, {}, "denied"
    for name, asked in task_questions.questions_in(result).items():
        method, params = str(asked.get("method")), asked.get("params")
        params = params if isinstance(params, dict) else {}
        if method == ELICITATION:
            questions[name] = Question(call)
        deprecations.use_in_asking(call, method, params)
        if method != SAMPLING:
            continue
        if not call.refusal and (refused := exchanges.refusal(call)):
            outcome, call.refusal = refused
        if exchange := exchanges.begin(call, params):
            samplings[name] = exchange
    if call.refusal:
        for exchange in samplings.values():
            exchange.finish(call, outcome, error=call.refusal)
        return

    kept = _Asked(task_questions.remembered(call), samplings, questions)
    for given_up in runtime.state(_OpenRounds).rounds.suspend(call, result, kept, _scope(call)):
        given_up.abandon()


def resume(call: Call) -> None:
    """Take note of a retry, and finish each sampling exchange and question that it answers."""
    earlier = runtime.state(_OpenRounds).rounds.resume(call, _scope(call))
    completions, replies = _answers_with("model", call), _answers_with("action", call)
    if earlier is None:  # A task asked, or another process did.
        for name, answer in list(completions.items())[:MAX_ANSWERS]:
            task_questions.take_answer(call, name, answer)
        for answer in list(replies.values())[:MAX_ANSWERS]:
            Question(call).finish(call, elicitation.outcome_of_answer(answer))
        return

    call.logged_error = earlier.call.logged_error
    call.kept_questions = earlier.call.kept_questions
    for name, exchange in earlier.samplings.items():
        outcome = "answered" if name in completions else "declined"
        exchange.finish(call, outcome, completions.get(name))
    for name, question in earlier.questions.items():
        question.finish(call, elicitation.outcome_of_answer(replies.get(name)))


def note_missing_capability(call: Call, error: BaseException) -> None:
    """Record a request that the SDK would not send, as the client had not declared support."""
    match getattr(error, "data", None):
        case {"requiredCapabilities": {"sampling": _}}:
            deprecations.count(call, "sampling")
            exchanges.note_unsupported(call)
        case {"requiredCapabilities": {"elicitation": _}}:
            Question(call).finish(call, "unsupported")


def _answers_with(key: str, call: Call) -> dict[str, Json]:
    members = call.params.get("inputResponses")
    given = members.items() if isinstance(members, dict) else ()
    return {name: member for name, member in given if isinstance(member, dict) and key in member}


def _scope(call: Call) -> object:
    return [call.server.label, call.client_name]
