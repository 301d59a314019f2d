"""fastmcp's background tasks, which Docket runs: in this process, or in a worker of its own."""

import inspect
import re
import sys
from functools import partial, wraps
from time import perf_counter
from typing import Any
from urllib.parse import unquote

from wrapt import register_post_import_hook

from mcp_otel.calls.call import current
from mcp_otel.calls.server import serving, tasks
from mcp_otel.calls.server.outgoing import to_client
from mcp_otel.core.protocol import Json
from mcp_otel.core.request import Server
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry.sizes import wire_fields

# The key of a task ends with its id, its kind and what it runs.
_KEY = re.compile(r"(?:^|:)([^:]+):(tool|prompt|resource|template):([^:]*)$")
_METHODS = {"tool": "tools/call", "prompt": "prompts/get"}


class _Worker(ProcessState):
    first_server: Server | None = None
    """The first server that was instrumented. Tasks from other processes count for it."""


def watch(served: Server) -> None:
    """Patch Docket once it is imported."""
    worker = runtime.state(_Worker)
    if not worker.first_server:
        worker.first_server = served
        register_post_import_hook(_patch_docket, "docket")
        register_post_import_hook(_patch_questions, "fastmcp.server.tasks.elicitation")
        register_post_import_hook(_patch_extension, "fastmcp_tasks.input_loop")


def _patch_docket(_: object) -> None:
    patches.apply(patch_table.DOCKET_TASKS, register=wrapping(_register), add=wrapping(_add))


def _patch_questions(_: object) -> None:
    patches.apply(
        patch_table.FASTMCP3_TASKS,
        elicit_for_task=wrapping(_wait_for_a_person),
        relay_elicitation=wrapping(_relay_question),
    )


def _patch_extension(_: object) -> None:
    patches.apply(
        patch_table.FASTMCP4_TASKS,
        _error_result=wrapping(_error_result),
        store_outstanding=wrapping(_ask_a_person),
    )


def _add(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    _note_submitted(str(kwargs.get("key")))
    return wrapped(*args, **kwargs)


@guarded
def _note_submitted(key: str) -> None:
    """Make the task findable now, as its work may start before the request has its handle."""
    call, found = current.get(), _KEY.search(key)
    if call and found and not call.task and not call.method.startswith("tasks/"):
        task = tasks.begin(call)
        task.is_served = True
        tasks.remember(task, found[1])


def _register(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if not (args and kwargs.get("names") and inspect.iscoroutinefunction(args[0])):
        return wrapped(*args, **kwargs)
    function = args[0]

    @wraps(function)
    async def work(*args: Any, **kwargs: Any) -> Any:
        if not (task := _running_task()):
            return await function(*args, **kwargs)
        return await serving.serve_task_work(task, partial(_run, function, args, kwargs), _as_json)

    return wrapped(work, *args[1:], **kwargs)


async def _run(function: Any, args: Any, kwargs: Any) -> Any:
    try:
        return await function(*args, **kwargs)
    except Exception:
        if (call := current.get()) and any(map(_has_attempts_left, kwargs.values())):
            call.note_rerun()
        raise


@guarded
def _running_task() -> tasks.Task | None:
    execution = sys.modules["docket.dependencies"].current_execution.get(None)
    found, server = execution and _KEY.search(execution.key), runtime.state(_Worker).first_server
    if not (found and server and runtime.settings.enabled):
        return None
    if not (task := tasks.find(found[1])):
        kind, component = found[2], unquote(found[3].partition("#")[0])
        name = component.removeprefix(f"{kind}:").partition("@")[0]
        method = _METHODS.get(kind, "resources/read")
        task = tasks.from_another_process(server, method, name, execution.trace_context)
        tasks.remember(task, found[1])
    return task


def _has_attempts_left(argument: object) -> bool:
    retry: Any = argument
    is_retry = isinstance(argument, sys.modules["docket.dependencies"].Retry)
    return is_retry and (retry.attempts is None or retry.attempt < retry.attempts)


def _as_json(result: Any) -> Json:
    """Read the function's return value as a result, which fastmcp does only at a poll."""
    if type(result).__name__ not in ("ToolResult", "CallToolResult"):
        return {"content": result}
    is_error = getattr(result, "is_error", None) or getattr(result, "isError", False)
    return {"content": result.content, "isError": bool(is_error)}


def _error_result(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if call := current.get():
        call.note_caught(args[1] if len(args) > 1 else kwargs.get("exc"))
    return wrapped(*args, **kwargs)


def _wait_for_a_person(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    call, wait = current.get(), partial(wrapped, *args, **kwargs)
    return to_client.elicit(call, wait, wire_fields) if call else wait()


async def _relay_question(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    to_client.is_relaying.set(True)  # Each question has an asyncio task of its own.
    return await wrapped(*args, **kwargs)


def _ask_a_person(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if (call := current.get()) and call.task:
        call.note_rerun()
        call.task.paused_s = perf_counter()
    return wrapped(*args, **kwargs)
