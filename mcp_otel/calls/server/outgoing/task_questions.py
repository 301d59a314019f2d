"""Apply the sampling policy to what a task asks for, and record each exchange.

A task shows its open `inputRequests` in every poll and notification, so each is checked once, when
it is first seen. `tasks/update` brings the answers. A task that is refused once stays refused. On
2025-11-25 the client may also run the sampling as a task of its own.
"""

from collections.abc import Awaitable, Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mcp_otel.calls.call import Call
from mcp_otel.calls.sampling import exchanges
from mcp_otel.calls.server import tasks
from mcp_otel.calls.server.outgoing import deprecations
from mcp_otel.core import names
from mcp_otel.core.digests import digest_of
from mcp_otel.core.protocol import INTERNAL_ERROR, SAMPLING, Json
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry.sizes import as_object, json_bytes

T = TypeVar("T")

MAX_QUESTIONS = 256
_CLIENT_TASK_PREFIX = "of the client: "
_NO_PROVIDER = (
    "Sampling was denied: MCP_OTEL_SAMPLING=provider keeps it from the client, and the server's "
    "own model cannot answer a task's inputRequests. Call mcp_otel.generate, or set it to fallback."
)


@dataclass(eq=False)
class _TaskSampling:
    """The sampling requests of one task, by their keys in `inputRequests`."""

    call: Call
    digests: dict[str, str] = field(default_factory=dict)
    unanswered: dict[str, exchanges.Exchange] = field(default_factory=dict)
    refusal: str | None = None

    def abandon(self, *keys: str) -> None:
        for key in keys:
            self.digests.pop(key, None)
            if exchange := self.unanswered.pop(key, None):
                exchange.abandon(self.call)


class _SamplingTasks(ProcessState):
    stage = Stage.WAITING_FOR_CLIENTS
    is_per_test = True

    def __init__(self) -> None:
        self.by_task: dict[tuple[str, str], _TaskSampling] = {}

    def expire(self, keep: int) -> None:
        while len(self.by_task) > keep:
            oldest = self.by_task.pop(next(iter(self.by_task)))
            oldest.abandon(*oldest.unanswered)

    def finish(self) -> None:
        self.expire(0)

    def forked(self) -> None:
        self.by_task.clear()


def screen(
    call: Call, shown: Json, *, is_recorded: bool = True
) -> tuple[Exception | None, list[str]]:
    """Apply the policy to a result, or to a notification's params, on its way to the client.

    Return the error if it is refused, and the ids of the tasks that are refused for the first
    time. Without `is_recorded`, only a refusal leaves a record.
    """
    refusal, refused_tasks = None, []
    polled = call.message.params.get("taskId") if call.method.startswith("tasks/") else None
    for task_id, state in states_in(shown, polled):
        if not (samplings := samplings_in(state)):
            continue
        asked = _sampling_of(call, task_id)
        was_refused = asked.refusal is not None
        if not was_refused:
            _apply_policy(asked, samplings, is_recorded)
        if asked.refusal:
            refusal = call.server.error(INTERNAL_ERROR, asked.refusal)
            refused_tasks += [task_id] if task_id is not None and not was_refused else []
        if task_id is None:  # Without a task id, no answer can ever be matched to the request.
            asked.abandon(*asked.unanswered)
    return refusal, refused_tasks


def take_answer(call: Call, key: str, answer: Json) -> None:
    """Finish the exchange that `call` answers, which another process may have begun."""
    task_id = call.message.params.get("taskId")
    asked = runtime.state(_SamplingTasks).by_task.get((call.server.label, str(task_id)))
    exchange = asked.unanswered.pop(key, None) if asked else None
    if asked and not exchange and (refused := exchanges.refusal(call)):
        asked.refusal = _message_of(refused[1])  # A question that is answered again counts again.
    answering = _with_tool(call, asked.call.tool if asked else None)
    (exchange or exchanges.Exchange(call, None)).finish(answering, "answered", answer)


@guarded
def defers(call: Call, exchange: exchanges.Exchange, result: Json) -> bool:
    """If the client answers with a task's handle, keep the exchange open for `fetch_answer`."""
    if task_id := tasks.id_in(result):
        asked = _sampling_of(call, _CLIENT_TASK_PREFIX + task_id)
        asked.abandon("")
        asked.unanswered[""] = exchange
    return bool(task_id)


async def fetch_answer(
    call: Call, params: Json, send: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]
) -> T:
    """Send `tasks/result` to the client, and finish the exchange that waited for that task."""
    key = call.server.label, f"{_CLIENT_TASK_PREFIX}{params.get('taskId')}"
    asked = runtime.state(_SamplingTasks).by_task.pop(key, None)
    if not (asked and (exchange := asked.unanswered.get(""))):
        return await send()
    try:
        result = await send()
    except BaseException as error:
        exchange.finish(asked.call, exchanges.outcome_of(call, error), error=error)
        raise
    exchange.finish(asked.call, "answered", guarded(as_json)(result))
    return result


def as_failed(state: Json, refusal: Exception) -> Json:
    """Return a task's state as failed, to send in place of one with a refused request."""
    words = _message_of(refusal)
    kept = {key: state[key] for key in state if key not in tasks.MAY_ASK}
    error = {"code": INTERNAL_ERROR, "message": words}
    return {**kept, "status": "failed", "statusMessage": words, "error": error}


def states_in(shown: Any, task_id: object = None) -> Iterator[tuple[str | None, Json]]:
    """Yield each object that may hold `inputRequests`, with the id of the task that it is about."""
    pending = [(task_id, shown)]
    while pending:
        task_id, value = pending.pop()
        if state := as_object(value):
            task_id = state.get("taskId", task_id)
            yield task_id if isinstance(task_id, str) else None, state
            inner = [state.get("task"), state.get("result"), *_members(state.get("tasks")).values()]
            pending += [(task_id, each) for each in inner]


def questions_in(state: Json) -> dict[str, Json]:
    """Return an object's `inputRequests` by their keys, whatever shape the server gave them."""
    return {key: as_object(each) for key, each in _members(state.get("inputRequests")).items()}


def samplings_in(state: Json) -> dict[str, Json]:
    """Return the params of each of an object's `inputRequests` that asks for sampling."""
    questions = questions_in(state).items()
    return {key: as_object(q.get("params")) for key, q in questions if q.get("method") == SAMPLING}


def _apply_policy(asked: _TaskSampling, samplings: dict[str, Json], is_recorded: bool) -> None:
    call, new = asked.call, {}
    refused: tuple[str, Exception] | None = None
    for key, params in samplings.items():
        digest = digest_of(json_bytes(params, sorts=True))
        if asked.digests.get(key) != digest:
            asked.abandon(key)
            asked.digests[key], new[key] = digest, params
            if is_recorded:
                deprecations.use_in_asking(call, SAMPLING, params)
            refused = refused or _refusal(call)
    asked.refusal = refused and _message_of(refused[1])
    for key, params in new.items():
        if refused:
            exchanges.note_refused(call, params, *refused)
        elif is_recorded and (exchange := exchanges.begin(call, params)):
            asked.unanswered[key] = exchange
    closed = [key for key in asked.digests if key not in samplings]
    asked.abandon(*closed[:-MAX_QUESTIONS])


def _refusal(call: Call) -> tuple[str, Exception] | None:
    if error := deprecations.refusal(call, "sampling"):
        return "denied", error
    if call.server.settings.sampling == "provider":
        return "denied", call.server.error(INTERNAL_ERROR, _NO_PROVIDER)
    return exchanges.refusal(call)


def _sampling_of(call: Call, task_id: str | None) -> _TaskSampling:
    known, key = runtime.state(_SamplingTasks), (call.server.label, str(task_id))
    if task_id is not None and key in known.by_task:
        return known.by_task[key]
    task = tasks.find(task_id)
    asked = _TaskSampling(remembered(_with_tool(call, task.tool if task else None)))
    if task_id is not None:
        known.by_task[key] = asked
        known.expire(tasks.MAX_TASKS)
    return asked


def remembered(call: Call) -> Call:
    """Return a copy that is small enough to keep, for the audit record that is written later."""
    kept = copy(call)
    kept.message = call.message._replace(
        params={}, send=None, list_page=None, cancel_task=None, http=None
    )
    kept.listener = kept.confirm_name = kept.asked_for = kept.outer = None
    kept.done = True
    return kept


def _with_tool(call: Call, tool: str | None) -> Call:
    """Return the call with its task's tool, which a poll lacks and the audit record needs."""
    if tool:
        call = copy(call)
        call.tool, call.log_fields = tool, {**call.log_fields, names.TOOL: tool}
    return call


def _message_of(refusal: Any) -> str:
    return str(refusal.error.message)


def _members(value: object) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(index): each for index, each in enumerate(value)}
    return value if isinstance(value, dict) else {}
