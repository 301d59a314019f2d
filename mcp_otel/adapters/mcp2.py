"""mcp 2.x: `MCPServer` and the low-level `Server`. The hook is the public middleware list."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache, partial, wraps
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server._otel import OpenTelemetryMiddleware
from mcp.server.mcpserver import Context
from mcp_types.methods import SPEC_CLIENT_METHODS
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from mcp_otel.adapters import hooks, session, stdio
from mcp_otel.adapters.hooks import TAG, as_json, require
from mcp_otel.core.request import MODERN, Json, Request, Server, Session
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.server import serving

_SET_LEVEL = "logging/setLevel"


def attach(server: Any) -> Server:
    """Instrument an `MCPServer` or a low-level `Server`."""
    if not hasattr(server, "call_tool"):
        return attach_low_level(server)
    require(server, "_lowlevel_server", "_tool_manager.get_tool", "_prompt_manager.get_prompt")
    require(Context, "log(level, data)", "info(data)")
    require(Context(), "_request_context")
    served = attach_low_level(server._lowlevel_server)
    if not served.is_registered:
        if served.given_name == "mcp-server":
            served.given_name = None
        served.is_registered = partial(hooks.is_registered, server)
        hooks.watch_errors(server, "call_tool")
        _patch_context()
    return served


def attach_low_level(server: Any) -> Server:
    """Put our middleware outermost, in place of the SDK's own span."""
    served: Server | None = getattr(server, TAG, None)
    if served:
        return served
    require(server, "middleware.insert", "get_request_handler(method)", "_request_handlers")
    require(server, "add_request_handler(method, params_type, handler)")
    session.check()
    stdio.check()

    served = Server(MCPError, partial(_declare_logging, server), server.name)
    stock = next((it for it in server.middleware if type(it) is OpenTelemetryMiddleware), None)
    others = [it for it in server.middleware if it is not stock]
    server.middleware[:] = [_Middleware(server, served, stock), *others]
    setattr(server, TAG, served)
    session.install(_notify)
    stdio.install()
    return served


class _Middleware:
    def __init__(self, server: Any, served: Server, stock: Any) -> None:
        self._server, self._served, self._stock = server, served, stock

    async def __call__(self, ctx: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        request = self._translate(ctx) if hooks.is_watched(self._served) else None
        if request is None:
            return await (self._stock(ctx, call_next) if self._stock else call_next(ctx))
        if request.id is None:  # A notification.
            serving.prepare_idle(request)
            return await call_next(ctx)
        result = await serving.serve(request, partial(call_next, ctx), as_json)
        # A low-level server may have written its capabilities by hand.
        declares = ctx.method == "initialize" and self._served.settings.bridge != "off"
        if declares and isinstance(result, dict):
            result.get("capabilities", {}).setdefault("logging", {})
        return result

    @guarded
    def _translate(self, ctx: Any) -> Request:
        peer, method = ctx.session, ctx.method
        request = Request(
            self._served,
            method,
            ctx.request_id,
            ctx.params or {},
            ctx.protocol_version,
            transport=stdio.transport,
            is_served_method=method in SPEC_CLIENT_METHODS
            or bool(self._server.get_request_handler(method)),
            send=partial(_notify, peer, ctx.request_id),
            list_page=partial(self._list_page, ctx),
        )
        if client := peer.client_params:
            request.client_name = client.client_info.name
        if capabilities := peer.client_capabilities:
            request.can_sample = capabilities.sampling is not None
        if ctx.protocol_version < MODERN:
            request.session = peer._connection.state.setdefault(TAG, Session())
        if method == "initialize":
            hooks.describe_handshake(request, HANDSHAKE_PROTOCOL_VERSIONS)
        if ctx.request is not None:
            hooks.describe_http(request, ctx.request)
            request.session_id = peer._connection.session_id or request.session_id
        setattr(peer, TAG, lambda _: request)
        return request

    async def _list_page(self, ctx: Any, kind: str, cursor: str | None) -> Json:
        entry = self._server.get_request_handler(f"{kind}/list")
        params = {"cursor": cursor} if cursor else {}
        listing = replace(ctx, method=f"{kind}/list", params=params)
        return as_json(await entry.handler(listing, entry.params_type.model_validate(params)))


async def _notify(peer: Any, request_id: Any, level: Any, data: Any, logger: str | None) -> None:
    params = types.LoggingMessageNotificationParams(level=level, data=data, logger=logger)
    await peer.send_notification(types.LoggingMessageNotification(params=params), request_id)


async def _accept_level(_ctx: Any, _params: Any) -> types.EmptyResult:
    return types.EmptyResult()


def _declare_logging(server: Any, wanted: bool) -> None:
    entry = server.get_request_handler(_SET_LEVEL)
    if wanted and not entry:
        server.add_request_handler(_SET_LEVEL, types.SetLevelRequestParams, _accept_level)
    elif not wanted and entry and entry.handler is _accept_level:
        del server._request_handlers[_SET_LEVEL]


def _request_of(context: Any) -> tuple[Request, Any] | None:
    # The properties go through pydantic's `__getattr__`, which would double the cost of a line.
    ctx = context.__pydantic_private__["_request_context"]
    request = ctx and session.request_of(ctx.session)
    return (request, ctx.session) if request else None


@cache
def _patch_context() -> None:
    """Go around the methods' deprecation warnings, for the requests that we have taken over."""
    context_class: Any = Context
    stock_log = context_class.log

    @wraps(stock_log)
    async def log(self: Any, level: Any, data: Any, *, logger_name: str | None = None) -> None:
        if ours := _request_of(self):
            request, peer = ours
            send = partial(_notify, peer, request.id)
            await session.log(request, level, data, logger_name, send=send)
        else:
            await stock_log(self, level, data, logger_name=logger_name)

    def at(level: str) -> Any:
        stock = getattr(context_class, level)

        @wraps(stock)
        async def method(self: Any, data: Any, *, logger_name: str | None = None) -> None:
            if _request_of(self):
                await self.log(level, data, logger_name=logger_name)
            else:
                await stock(self, data, logger_name=logger_name)

        return method

    context_class.log = log
    for level in ("debug", "info", "warning", "error"):
        setattr(context_class, level, at(level))
