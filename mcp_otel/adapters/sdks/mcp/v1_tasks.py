"""The experimental tasks of mcp 1.x, whose work a handler passes to `run_task`."""

from functools import partial
from typing import Any

from mcp_otel.core.protocol import Json
from mcp_otel.core.request import current
from mcp_otel.runtime import patch_table
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.patches import patches, wrapping
from mcp_otel.server import asking, serving, tasks
from mcp_otel.telemetry.sizes import wire_fields


def install(_: object) -> None:
    """Patch the SDK's task classes, once their module is imported."""
    patches.apply(patch_table.MCP1_TASKS, run_task=wrapping(_run_task), elicit=wrapping(_elicit))


def _run_task(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    request = current.get()
    if not (request and not request.done and (task := guarded(tasks.begin)(request))):
        return wrapped(*args, **kwargs)
    work = args[0] if args else kwargs.pop("work", None)
    task.is_served = True

    async def served_work(task_context: Any) -> Any:
        show = partial(_as_json, task_context)
        return await serving.serve_task_work(task, partial(work, task_context), show)

    return wrapped(served_work, *args[1:], **kwargs)


def _as_json(task_context: Any, result: Any) -> Json:
    state = task_context.task
    if state.status == "failed":  # The work has said so itself.
        return tasks.failure(state.statusMessage or "")
    return wire_fields(result) if hasattr(result, "model_dump") else {}


def _elicit(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """A task's question waits in a queue for the client's next poll, and not in the session."""
    request, send = current.get(), partial(wrapped, *args, **kwargs)
    return asking.elicit(request, send, wire_fields) if request else send()
