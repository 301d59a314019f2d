"""Calls that run as tasks: the request gets a handle at once, and the work goes on without it.

Such a call counts once, when its work ends. An adapter that can see the work serves it with
`serving.serve_task_work`. For any other task, the end is read from its polls and notifications.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from time import perf_counter
from typing import Any

from opentelemetry import context, trace

from mcp_otel.calls.call import Call
from mcp_otel.calls.message import Message
from mcp_otel.core import protocol
from mcp_otel.core.limits import drop_oldest
from mcp_otel.core.protocol import Json
from mcp_otel.core.request import Server
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState

MAX_TASKS = 4096
_TIMES = ("createdAt", "lastUpdatedAt")
POLLS = ("tasks/get", "tasks/result", "tasks/cancel")
NOTIFICATIONS = ("notifications/tasks", "notifications/tasks/status")
MAY_ASK = frozenset({"inputRequests", "task", "tasks", "result"})
"""The members of a result, or of a notification's params, that are or may hold questions."""
_ENDED = ("completed", "failed", "cancelled")
MAX_EARLY_ENDS = 64


@dataclass(eq=False)
class Task:
    """What the work needs of the request that asked for it."""

    message: Message
    id: str | None = None
    tool: str | None = None
    bound: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    started_s: float = field(default_factory=perf_counter)
    waited_s: float = 0
    paused_s: float | None = None
    """When the task began to wait for a person, between two runs of its work."""
    is_served: bool = False
    """Whether an adapter serves the work. If another process does, that process counts it."""
    work: Call | None = None
    has_ended: bool = False
    on_exit: Callable[[], object] | None = None

    def new_call(self) -> Call:
        """Return a new call that stands for one run of the work."""
        self.work = work = Call(self.message)
        work.task, work.bound = self, self.bound
        return work


class _Tasks(ProcessState):
    is_per_test = True

    def __init__(self) -> None:
        self.by_id: dict[str, Task] = {}
        self.early_ends: dict[str, tuple[float, Json]] = {}
        """The last notifications of quick tasks, which can overtake their handles."""

    def finish(self) -> None:
        for task in list(self.by_id.values()):
            if task.on_exit:
                task.on_exit()

    def forked(self) -> None:
        self.by_id.clear()


def begin(call: Call) -> Task:
    """Take note that `call` is answered with a handle."""
    if not call.handed_to:
        message = call.message
        call.handed_to = Task(
            message._replace(
                params={
                    key: message.params[key] for key in ("name", "uri") if key in message.params
                },
                ambient=trace.set_span_in_context(call.span, context.get_current()),
                http=message.http and message.http._replace(headers={}),
                send=None,
                list_page=None,
                cancel_task=None,
            ),
            tool=call.tool,
            bound=call.bound,
            started_s=call.started_s,
        )
    return call.handed_to


def remember(task: Task, task_id: str) -> None:
    """Make a task findable by its id, until it ends or too many newer ones have begun."""
    by_id = runtime.state(_Tasks).by_id
    task.id = task_id
    if not task.has_ended:
        by_id[task_id] = task
    drop_oldest(by_id, MAX_TASKS)


def forget(task: Task) -> None:
    """Take note that a task has been counted."""
    task.has_ended = True
    runtime.state(_Tasks).by_id.pop(task.id or "", None)


def find(task_id: object) -> Task | None:
    """Return a task that has not ended."""
    return runtime.state(_Tasks).by_id.get(task_id) if isinstance(task_id, str) else None


def id_in(result: Json) -> str | None:
    """Return the task's id if a result is a handle, in any of the forms that a handle has had."""
    meta = result.get("_meta")
    if result.get("resultType") == "task":
        handle: Any = result
    else:
        handle = result.get("task") or (
            isinstance(meta, dict) and meta.get("modelcontextprotocol.io/task")
        )
    if not handle:
        return None
    found = handle.get("taskId") if isinstance(handle, dict) else getattr(handle, "taskId", None)
    return found if isinstance(found, str) else None


@guarded
def end_shown(
    server: Server, task_id: object, answer: Json, method: str = ""
) -> tuple[Task, Json | BaseException] | None:
    """Return the task with its result or error, if `answer` is the news of its end.

    `method` is that of the poll, if a poll brought the news.
    """
    task, status = find(task_id), answer.get("status")
    if not task or task.message.server is not server:
        return None
    said = str(answer.get("statusMessage") or "")
    if status == "cancelled" or method == "tasks/cancel":
        if task.work and not task.work.done:
            task.work.cancel_reason = said
            return None
        return task, TaskCancelled()
    if task.is_served or not (method == "tasks/result" or status in ("completed", "failed")):
        return None
    _leave_out_the_wait_for_a_poll(task, answer)
    if method == "tasks/result":
        return task, answer
    if isinstance(error := answer.get("error"), dict):
        code, message = error.get("code", protocol.INTERNAL_ERROR), str(error.get("message", said))
        return task, server.error(code, message)
    return task, answer.get("result") or (failure(said) if status == "failed" else {})


def keep_early_end(state: Json) -> None:
    """Keep the news of a task's end, if its handle may be yet to come."""
    task_id, early = state.get("taskId"), runtime.state(_Tasks).early_ends
    if isinstance(task_id, str) and state.get("status") in _ENDED and not find(task_id):
        early[task_id] = perf_counter(), state
        drop_oldest(early, MAX_EARLY_ENDS)


def early_end(task: Task) -> Json | None:
    """Return the news of this task's end, if that came before its handle."""
    seen_s, state = runtime.state(_Tasks).early_ends.pop(task.id or "", (0, None))
    return state if seen_s > task.started_s else None


class TaskCancelled(BaseException):
    """Stands for the cancellation of a task whose work is not running here."""


def failure(said: str) -> Json:
    """Return what a task's status of `failed` stands for as a result."""
    return {"isError": True, "content": [{"type": "text", "text": said}]}


def from_another_process(
    server: Server, method: str, name: str, parent: context.Context | None
) -> Task:
    """Describe a task that another process accepted."""
    key = "uri" if method == "resources/read" else "name"
    message = Message(server, method, params={key: name}, ambient=parent)
    return Task(message, is_served=True)


def _leave_out_the_wait_for_a_poll(task: Task, answer: Json) -> None:
    with suppress(KeyError, ValueError, TypeError):
        created, ended = (datetime.fromisoformat(str(answer[key])) for key in _TIMES)
        if (lasted_s := (ended - created).total_seconds()) > 0:
            task.waited_s = max(0, perf_counter() - task.started_s - lasted_s)
