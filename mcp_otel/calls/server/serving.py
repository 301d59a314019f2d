"""Serve one request under its span, with its log context, its bridge and its metrics.

Every adapter funnels into `serve`. The handler runs exactly once and outside the guard, and its
result or exception passes through untouched unless the operator's policy refuses it.
"""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcp_otel.calls.call import Call
from mcp_otel.calls.server import callers, lifecycle
from mcp_otel.calls.server.outgoing import bridge
from mcp_otel.calls.server.stalls import watchdog
from mcp_otel.calls.server.tasks import Task
from mcp_otel.calls.server.tools import catalog
from mcp_otel.core.protocol import Json
from mcp_otel.process.diagnostics import guarded

T = TypeVar("T")


async def serve(call: Call, handler: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]) -> T:
    """Run `handler` for `call`. `as_json` shows its result as it will be on the wire."""
    known = catalog.of(call.server)
    try:
        try:
            if known.listing:
                await known.listing.wait()
            if kind := catalog.unknown_kind(call):
                await known.list_ahead(call.message, kind)
        finally:
            lifecycle.begin(call)
        try:
            call.work = work = handler()
            try:
                result = await work
            finally:
                watchdog.catch_up()
            shown = _show(result, as_json)
            refused_tasks = None if shown is None else lifecycle.take_result(call, shown)
        except Exception:
            if call.listener:
                await call.listener.finish()
            if call.refusal:
                raise call.refusal from None
            raise
        if call.listener:  # The log messages that are still queued go before the response.
            await call.listener.finish()
        if call.refusal:
            await lifecycle.cancel_tasks(call, refused_tasks or [])
            raise call.refusal
    except BaseException as error:
        lifecycle.end(call, error=error)
        raise
    else:
        lifecycle.end(call, shown)
        return result
    finally:
        lifecycle.leave(call)


@guarded
def _show(result: T, as_json: Callable[[T], Json]) -> Json:
    return as_json(result)


async def serve_task_work(
    task: Task, work: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]
) -> T:
    """Run a task's work, as `serve` runs a handler. `current` is the call that stands for it."""
    return await serve(task.new_call(), work, as_json)


def record_rejection(call: Call, error: Exception) -> None:
    """Account for a request that the SDK turned away before any handler could run."""
    call.is_rejected_early = True
    catalog.unknown_kind(call)  # This looks in the SDK's registry.
    lifecycle.begin(call)
    lifecycle.end(call, error=error)
    lifecycle.leave(call)


@guarded
def prepare_idle(call: Call) -> None:
    """Make `call` stand for a connection between requests, where nothing goes to the client."""
    callers.identify(call)
    call.listener, call.done = bridge.Withholder(call, "after_response"), True
