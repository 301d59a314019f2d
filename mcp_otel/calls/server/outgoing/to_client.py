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
    call: Call,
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
    if refusal := deprecations.use(call, "logging"):
        raise refusal
    name, send = parse_level(level) or "info", send or call.message.send
    bridged.log(name, message, logger, extra, call, wrapped=wrapped, send=send, is_copy=is_copy)
    if call.listener and call.listener.level != NEVER:
        await call.listener.flush()
    # The SDK's own logging lets other tasks run, and a loop of log calls may rely on that.
    call.logging_calls += 1
    if call.logging_calls % _YIELD_EVERY == 0:
        await anyio.lowlevel.checkpoint()


def successor_of(call: Call) -> Call:
    """Return the running request on this connection that a gateway's backend now works for.

    If there are several, the one that asked for the fewest logs is chosen. The client then gets
    only the messages that all of them asked for.
    """
    message = call.message
    is_connection = message.session or message.transport == "pipe"
    running = [
        other
        for other in being_served()
        if is_connection and other.server is call.server
        if other.message.session is message.session and other.method != LISTEN
    ]
    return max(running, key=_level_of, default=call)


def _level_of(call: Call) -> int:
    return call.listener.level if call.listener else NEVER


async def ask(
    call: Call,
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
    fallbacks.refuse_if_deprecated(call, method, params)
    has_channel = has_channel and call.message.protocol < MODERN
    try:
        if why := fallbacks.reason(call, method, params, has_channel=has_channel):
            answer = await fallbacks.answer(call, method, params, why)
            return from_json(answer) if from_json else cast("T", answer)
        if method in (SAMPLING, "tasks/result"):
            from mcp_otel.calls.sampling import exchanges
            from mcp_otel.calls.server.outgoing import task_questions

            if method != SAMPLING:
                return await task_questions.fetch_answer(call, params, send, as_json)
            return await exchanges.ask(call, params, send, as_json, task_questions.defers)
        if method == ELICITATION and not is_relaying.get():
            return await elicit(call, send, as_json)
        return await send()
    except Exception as error:
        call.client_error = None if call.done else error
        raise


async def elicit(call: Call, send: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]) -> T:
    """Wait for a person's answer, under a span of its own."""
    from mcp_otel.calls.server.outgoing import elicitation

    question = elicitation.Question(call)
    span = question.start_span(call) or call.span
    in_span = trace.use_span(span, record_exception=False, set_status_on_exception=False)
    with in_span, elicitation.waiting(call):
        try:
            result = await send()
        except BaseException as error:
            question.finish(call, elicitation.outcome_of_error(call, error))
            raise
        question.finish(call, elicitation.outcome_of_answer(guarded(as_json)(result)))
        return result
