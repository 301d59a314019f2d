"""What a server sends through `ServerSession`: log messages, and requests to the client.

The class is patched for the whole process, but only a session that an adapter has tagged is
affected, so a server that was not instrumented stays stock.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import cache, partial, wraps
from typing import Any

import anyio.lowlevel
from mcp.server.session import ServerSession

from mcp_otel.adapters.hooks import TAG, as_json, require
from mcp_otel.core.levels import NEVER, parse_level
from mcp_otel.core.request import Request, Send
from mcp_otel.logs import bridged, config
from mcp_otel.server import deprecations

Notify = Callable[[Any, Any, str, Any, str | None], Awaitable[None]]
"""Sends `notifications/message`, given the session, request id, level, data and logger."""

_YIELD_EVERY = 64


def check() -> None:
    """Raise `HookMoved` unless the session class is as `install` expects."""
    require(ServerSession, "send_log_message(level, data, logger)", "send_request(request)")


def request_of(session: Any, related_id: Any = None) -> Request | None:
    """Return the request that a session is being used for, if its server is instrumented."""
    find = getattr(session, TAG, None)
    return find(related_id) if find and config.settings.enabled else None


async def log(
    request: Request,
    level: object,
    message: object,
    logger: str | None,
    extra: Mapping[str, object] | None = None,
    *,
    wrapped: bool = False,
    send: Send | None = None,
) -> None:
    """Do what a call of the deprecated logging API now does."""
    if refusal := deprecations.use(request, "logging"):
        raise refusal
    name = parse_level(level) or "info"
    bridged.log(name, message, logger, extra, request, wrapped=wrapped, send=send or request.send)
    if request.listener and request.listener.level != NEVER:
        await request.listener.flush()
    # Sending used to let other tasks run, and a loop of log calls may rely on that.
    request.logging_calls += 1
    if request.logging_calls % _YIELD_EVERY == 0:
        await anyio.lowlevel.checkpoint()


@cache
def install(notify: Notify) -> None:
    """Patch the session class."""
    session_class: Any = ServerSession
    send_log_message, send_request = session_class.send_log_message, session_class.send_request

    @wraps(send_log_message)
    async def log_message(
        self: Any, level: Any, data: Any, logger: str | None = None, related_request_id: Any = None
    ) -> None:
        request = request_of(self, related_request_id)
        if request is None:
            await send_log_message(self, level, data, logger, related_request_id)
        elif logger != "mcp.server.exception_handler":  # 1.x's own, which it has logged already.
            await log(request, level, data, logger, send=partial(notify, self, request.id))

    @wraps(send_request)
    async def ask_client(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        send = partial(send_request, self, request, *args, **kwargs)
        serving = request_of(self, getattr(kwargs.get("metadata"), "related_request_id", None))
        if serving is None:
            return await send()
        asked = getattr(request, "root", request)
        is_sampling = asked.method == deprecations.SAMPLING
        params = as_json(asked.params) if is_sampling else {}
        if refusal := deprecations.use_in_asking(serving, asked.method, params):
            raise refusal
        try:
            if not is_sampling:
                return await send()
            from mcp_otel.sampling import exchanges

            return await exchanges.ask(serving, params, send, as_json)
        except Exception as error:
            serving.caught = None if serving.done else error
            raise

    session_class.send_log_message, session_class.send_request = log_message, ask_client
