"""The experimental tasks of mcp 1.x, whose work a handler passes to `run_task`."""

from functools import partial
from importlib import import_module
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from mcp_otel.calls.call import current
from mcp_otel.calls.server import lifecycle, serving, tasks
from mcp_otel.calls.server.outgoing import to_client
from mcp_otel.core.protocol import SAMPLING, Json
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks.servers.mcp import session
from mcp_otel.sdks.servers.mcp.translation import as_json
from mcp_otel.telemetry.sizes import wire_fields


def install(_: object) -> None:
    """Patch the SDK's task classes, once their module is imported."""
    patches.apply(patch_table.MCP1_TASKS, run_task=wrapping(_run_task), elicit=wrapping(_elicit))
    patches.apply(
        patch_table.MCP1_TASK_SAMPLING,
        create_message=wrapping(_create_message),
        create_message_as_task=wrapping(_create_message),
        send_message=wrapping(_send_message),
    )


def _run_task(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    call = current.get()
    if not (call and not call.done and (task := guarded(tasks.begin)(call))):
        return wrapped(*args, **kwargs)
    work = args[0] if args else kwargs.pop("work", None)
    task.is_served = True

    async def served_work(task_context: Any) -> Any:
        show = partial(_as_json, task_context)
        return await serving.serve_task_work(task, partial(work, task_context), show)

    return wrapped(served_work, *args[1:], **kwargs)


def _as_json(task_context: Any, result: Any) -> Json:
    state = task_context.task
    if state.status == "failed":  # The work has marked its own task as failed.
        return tasks.failure(state.statusMessage or "")
    return wire_fields(result) if hasattr(result, "model_dump") else {}


async def _create_message(wrapped: Any, task_context: Any, args: Any, kwargs: Any) -> Any:
    """Check and record a task's sampling, which waits in a queue and skips `send_request`."""
    send = partial(wrapped, *args, **kwargs)
    is_known = patches.check(patch_table.MCP1_TASK_SESSION, task_context)
    if not (call := session.call_of(task_context._session) if is_known else current.get()):
        return await send()
    given = kwargs | ({"messages": args[0]} if args else {})
    named = {to_camel(key): value for key, value in given.items() if value is not None}
    params = to_jsonable_python(named, by_alias=True, exclude_none=True, serialize_unknown=True)
    from_json = import_module("mcp.types").CreateMessageResult.model_validate
    return await to_client.ask(call, SAMPLING, params, send, as_json, from_json=from_json)


async def _send_message(wrapped: Any, peer: Any, args: Any, kwargs: Any) -> Any:
    """Check a sampling request that the server wrote by hand. A task's has the prefix `task-`."""
    sent = (args[0] if args else kwargs["message"]).message.root
    is_by_hand = getattr(sent, "method", None) == SAMPLING
    is_by_hand = is_by_hand and not str(getattr(sent, "id", "")).startswith("task-")
    if is_by_hand and (call := session.call_of(peer)):
        refusal, _ = lifecycle.screen(call, {"inputRequests": [as_json(sent)]})
        if refusal:
            raise refusal
    return await wrapped(*args, **kwargs)


def _elicit(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Record a task's question, which waits in a queue for the client's next poll."""
    call, send = current.get(), partial(wrapped, *args, **kwargs)
    return to_client.elicit(call, send, wire_fields) if call else send()
