"""Send a server's log messages and its own requests to the client, during a request."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import TypeVar, cast

import anyio.lowlevel
from opentelemetry import trace

from mcp_otel.calls.call import Call, being_served
from mcp_otel.calls.server.outgoing import deprecations, fallbacks
from mcp_otel.core.levels import NEVER, parse_level
from mcp_otel.core.protocol import ELICITATION, LISTEN, MODERN, SAMPLING, Json
from mcp_otel.core.request import Send
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry.logs import bridged

T = TypeVar("T")

_YIELD_EVERY = 64

is_relaying = ContextVar("mcp_otel.is_relaying", default=False)
"""Whether the SDK is passing on a task's question, which is recorded where the task waits."""


async def log(
    request: Call,
    level: object,
    message: object,
    logger: str | None,
    extra: Mapping[str, object] | None = None,
    *,
    wrapped: bool = False,
    send: Send | None = None,
    is_copy: bool = False,
) -> None:
    """Handle a call of the deprecated logging API, such as `ctx.info`."""
    if refusal := deprecations.use(request, "logging"):
        raise refusal
    name, send = parse_level(level) or "info", send or request.message.send
    bridged.log(name, message, logger, extra, request, wrapped=wrapped, send=send, is_copy=is_copy)
    if request.listener and request.listener.level != NEVER:
        await request.listener.flush()
    # The SDK's own logging lets other tasks run, and a loop of log calls may rely on that.
    request.logging_calls += 1
    if request.logging_calls % _YIELD_EVERY == 0:
        await anyio.lowlevel.checkpoint()


def successor_of(request: Call) -> Call:
    """Return the running request on this connection that a gateway's backend now works for.

    If there are several, the one that asked for the fewest logs is chosen. The client then gets
    only the messages that all of them asked for.
    """
    arrival = request.message
    is_connection = arrival.session or arrival.transport == "pipe"
    running = [
        other
        for other in being_served()
        if is_connection and other.server is request.server
        if other.message.session is arrival.session and other.method != LISTEN
    ]
    return max(running, key=_level_of, default=request)


def _level_of(request: Call) -> int:
    return request.listener.level if request.listener else NEVER


async def ask(
    request: Call,
    method: str,
    params: Json,
    send: Callable[[], Awaitable[T]],
    as_json: Callable[[T], Json],
    *,
    from_json: Callable[[Json], T] | None = None,
    has_channel: bool = True,
) -> T:
    """Send a request to the client, if the operator's policy allows, and record it.

    `send` runs with the span of this request current, so that it can pass the context on. Where
    the server answers in the client's place, `from_json` makes what `send` would have returned.
    """
    fallbacks.refuse_if_deprecated(request, method, params)
    has_channel = has_channel and request.message.protocol < MODERN
    try:
        if why := fallbacks.reason(request, method, params, has_channel=has_channel):
            answer = await fallbacks.answer(request, method, params, why)
            return from_json(answer) if from_json else cast("T", answer)
        if method in (SAMPLING, "tasks/result"):
            from mcp_otel.calls.sampling import exchanges
            from mcp_otel.calls.server.outgoing import task_questions

            if method != SAMPLING:
                return await task_questions.fetch_answer(request, params, send, as_json)
            return await exchanges.ask(request, params, send, as_json, task_questions.defers)
        if method == ELICITATION and not is_relaying.get():
            return await elicit(request, send, as_json)
        return await send()
    except Exception as error:
        request.client_error = None if request.done else error
        raise


async def elicit(
    request: Call, send: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]
) -> T:
    """Wait for a person's answer, under a span of its own."""
    from mcp_otel.calls.server.outgoing import elicitation

    question = elicitation.Question(request)
    span = question.start_span(request) or request.span
    in_span = trace.use_span(span, record_exception=False, set_status_on_exception=False)
    with in_span, elicitation.waiting(request):
        try:
            result = await send()
        except BaseException as error:
            question.finish(request, elicitation.outcome_of_error(request, error))
            raise
        question.finish(request, elicitation.outcome_of_answer(guarded(as_json)(result)))
        return result
