"""Serve one request under its span, with its log context, its bridge and its metrics.

Every adapter funnels into `serve`. The handler runs exactly once and outside the guard, and its
result or exception passes through untouched unless the operator's policy refuses it.
"""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcp_otel.calls.call import Call
from mcp_otel.calls.server import bridge, callers
from mcp_otel.calls.server.flight import Flight, cancel_tasks
from mcp_otel.calls.server.tasks import Task
from mcp_otel.core.protocol import Json
from mcp_otel.process.diagnostics import guarded

T = TypeVar("T")


async def serve(
    request: Call, handler: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]
) -> T:
    """Run `handler` for `request`. `as_json` shows its result as it will be on the wire."""
    flight = Flight(request)
    try:
        try:
            if listing := flight.catalog.listing:
                await listing.wait()
            if kind := flight.unknown_kind():
                await flight.catalog.list_ahead(request.message, kind)
        finally:
            flight.begin()
        try:
            result = await handler()
            flight.take_result(result, as_json)
        except Exception:
            await flight.finish_bridge()
            if request.refusal:
                raise request.refusal from None
            raise
        await flight.finish_bridge()
        if request.refusal:
            await cancel_tasks(request, flight.refused_tasks)
            raise request.refusal
    except BaseException as error:
        flight.end(error)
        raise
    else:
        flight.end(None)
        return result
    finally:
        flight.leave()


async def serve_task_work(
    task: Task, work: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]
) -> T:
    """Run a task's work, as `serve` runs a handler. `current` is the request that stands for it."""
    return await serve(task.request(), work, as_json)


def record_rejection(request: Call, error: Exception) -> None:
    """Account for a request that the SDK turned away before any handler could run."""
    flight = Flight(request, is_turned_away=True)
    flight.unknown_kind()
    flight.begin()
    flight.end(error)
    flight.leave()


@guarded
def prepare_idle(request: Call) -> None:
    """Make `request` stand for a connection between requests, where nothing goes to the client."""
    callers.identify(request)
    request.listener, request.done = bridge.Withholder(request, "after_response"), True
