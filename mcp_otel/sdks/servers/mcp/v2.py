"""mcp 2.x: `MCPServer` and the low-level `Server`. The hook is the public middleware list."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial, wraps
from importlib import import_module
from typing import Any

import mcp_types as types
from mcp import MCPError

from mcp_otel.calls.call import Call
from mcp_otel.calls.message import Message
from mcp_otel.calls.server import serving, sessions
from mcp_otel.calls.server.outgoing import fallbacks, to_client
from mcp_otel.core import names
from mcp_otel.core.protocol import INTERNAL_ERROR, MODERN, Json
from mcp_otel.core.redact import errors
from mcp_otel.core.refusals import Refusal
from mcp_otel.core.request import Server, Session
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks.registry import is_watched
from mcp_otel.sdks.servers.mcp import early_rejections, session, stdio, translation
from mcp_otel.sdks.servers.mcp.translation import TAG, as_json

_SET_LEVEL = "logging/setLevel"


def attach(server: Any) -> Server | None:
    """Instrument an `MCPServer`."""
    needed = (patch_table.MCP2_HIGH_LEVEL, patch_table.MCP_REGISTRIES)
    is_supported = (
        all(patches.check(feature, server) for feature in needed)
        and patches.check(patch_table.MCP2_CONTEXT)
        and patches.check(
            patch_table.MCP2_CONTEXT_STATE, import_module("mcp.server.mcpserver").Context()
        )
    )
    served = attach_low_level(server._lowlevel_server) if is_supported else None
    if served:
        if served.given_name == "mcp-server":
            served.given_name = None
        translation.use_registries(server, served)
        noting = wrapping(translation.noting_errors)
        patches.apply(patch_table.MCP2_HIGH_LEVEL, server, call_tool=noting)
        levels = {
            level: partial(_logging_at, level) for level in ("debug", "info", "warning", "error")
        }
        patches.apply(patch_table.MCP2_CONTEXT, log=_logging, **levels)
    return served


def attach_low_level(server: Any) -> Server | None:
    """Put our middleware outermost, in place of the SDK's own span."""
    served: Server | None = getattr(server, TAG, None)
    if served:
        return served
    if not (patches.check(patch_table.MCP2_SERVER, server) and session.install(_notify)):
        return None

    served = Server(MCPError, partial(_declare_logging, server), server.name, server.version)
    sdk_span = import_module("mcp.server._otel").OpenTelemetryMiddleware
    stock = next((entry for entry in server.middleware if type(entry) is sdk_span), None)
    ours = _Middleware(server, served, stock)
    server.middleware[:] = [ours, *(entry for entry in server.middleware if entry is not stock)]
    setattr(server, TAG, served)
    early_rejections.watch(server, served)
    stdio.install_v2()
    return served


class _Middleware:
    def __init__(self, server: Any, served: Server, stock: Any) -> None:
        self._server, self._served, self._stock = server, served, stock
        self._methods = import_module("mcp_types.methods").SPEC_CLIENT_METHODS
        self._notifications = import_module("mcp_types.methods").SPEC_CLIENT_NOTIFICATION_METHODS
        self._revisions = import_module("mcp_types.version").HANDSHAKE_PROTOCOL_VERSIONS
        self._has_connections: bool | None = None

    async def __call__(self, ctx: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        call = self._translate(ctx) if is_watched(self._served) else None
        if call is None:
            return await (self._stock(ctx, call_next) if self._stock else call_next(ctx))
        if ctx.request_id is None:  # A notification.
            serving.prepare_idle(call)
            return await self._pass_notification(ctx, call_next)
        call_next = partial(_showing_refusals, call_next)
        handler: Callable[[], Awaitable[Any]] = partial(call_next, ctx)
        if fallbacks.are_on(self._served) and ctx.protocol_version >= MODERN:
            handler = partial(fallbacks.in_rounds, call, partial(_call_with, call_next, ctx))
        result = await serving.serve(call, handler, as_json)
        # A low-level server may have written its capabilities by hand.
        declares = ctx.method == "initialize" and self._served.settings.bridge != "off"
        if declares and isinstance(result, dict):
            result.get("capabilities", {}).setdefault("logging", {})
        return result

    async def _pass_notification(self, ctx: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        """Keep the SDK's own span, but let no name that the client made up into it."""
        is_known = ctx.method in self._notifications or self._server.get_notification_handler(
            ctx.method
        )
        method = ctx.method if is_known else names.OTHER
        if not self._stock or method in self._served.settings.untraced:
            return await call_next(ctx)
        return await self._stock(replace(ctx, method=method, params=None), lambda _: call_next(ctx))

    @guarded
    def _translate(self, ctx: Any) -> Call:
        peer, method, params = ctx.session, ctx.method, ctx.params or {}
        if self._has_connections is None:
            self._has_connections = patches.check(patch_table.MCP2_CONNECTION, peer)
        connection = peer._connection if self._has_connections else None
        state = None
        if connection and ctx.protocol_version < MODERN:
            state = connection.state.get(TAG) or _open_session(connection)
        client, capabilities = peer.client_params, peer.client_capabilities
        message = Message(
            self._served,
            method,
            ctx.request_id,
            params,
            ctx.protocol_version,
            client_name=client and client.client_info.name,
            client_version=client and client.client_info.version,
            can_sample=capabilities is not None and capabilities.sampling is not None,
            can_elicit=capabilities is not None and capabilities.elicitation is not None,
            can_ask=peer.can_send_request,
            session=state,
            transport=stdio.transport,
            is_served_method=method in self._methods
            or bool(self._server.get_request_handler(method)),
            send=partial(_notify, peer, ctx.request_id),
            list_page=partial(self._list_page, ctx),
            cancel_task=partial(self._cancel_task, ctx),
        )
        if method == "initialize":
            message = message._replace(**translation.handshake_fields(params, self._revisions))
        elif connection and fallbacks.are_on(self._served):
            _widen(self._served, peer)
        if ctx.request is not None:
            fields = translation.http_fields(ctx.request, has_session=state is not None)
            if connection and connection.session_id:
                fields["session_id"] = connection.session_id
            message = message._replace(**fields)
        call = Call(message)
        early_rejections.reached(call, ctx.request)
        setattr(peer, TAG, lambda _: call)
        return call

    async def _cancel_task(self, ctx: Any, task_id: str) -> None:
        if entry := self._server.get_request_handler("tasks/cancel"):
            params = {"taskId": task_id, "_meta": (ctx.params or {}).get("_meta") or {}}
            cancelling = replace(ctx, method="tasks/cancel", params=params)
            await entry.handler(cancelling, entry.params_type.model_validate(params))

    async def _list_page(self, ctx: Any, kind: str, cursor: str | None) -> Json:
        entry = self._server.get_request_handler(f"{kind}/list")
        params = {"cursor": cursor} if cursor else {}
        listing = replace(ctx, method=f"{kind}/list", params=params)
        return as_json(await entry.handler(listing, entry.params_type.model_validate(params)))


async def _showing_refusals(call_next: Callable[[Any], Awaitable[Any]], ctx: Any) -> Any:
    """Pass on a refusal's text, which the SDK hides if a prompt or low-level handler raises it."""
    try:
        return await call_next(ctx)
    except MCPError:
        raise
    except Exception as error:
        if not isinstance(refusal := errors.real(error), Refusal):
            raise
        if ctx.method != "tools/call":
            raise MCPError(INTERNAL_ERROR, str(refusal)) from refusal
        translation.note_caught(error)
        result = {"content": [{"type": "text", "text": str(refusal)}], "isError": True}
        return result | ({"resultType": "complete"} if ctx.protocol_version >= MODERN else {})


async def _call_with(call_next: Callable[[Any], Awaitable[Any]], ctx: Any, params: Json) -> Json:
    return as_json(await call_next(replace(ctx, params=params) if params else ctx))


def _widen(served: Server, peer: Any) -> None:
    if patches.check(patch_table.MCP2_CAPABILITIES, peer):
        shown = translation.widened(served, peer.client_capabilities)
        if client := peer.client_params:
            peer._connection.client_params = client.model_copy(update={"capabilities": shown})
        peer._connection.client_capabilities = shown


def _open_session(connection: Any) -> Session:
    state = connection.state[TAG] = Session()
    connection.exit_stack.callback(sessions.close, state)
    return state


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


def _call_of(context: Any) -> Call | None:
    # The properties go through pydantic's `__getattr__`, which would double the cost of a line.
    ctx = context.__pydantic_private__["_request_context"]
    return session.call_of(ctx.session) if ctx else None


# `_logging` and `_logging_at` skip the SDK's deprecation warning for an instrumented request.


def _logging(stock: Any) -> Any:
    @wraps(stock)
    async def log(self: Any, level: Any, data: Any, *, logger_name: str | None = None) -> None:
        if call := _call_of(self):
            await to_client.log(call, level, data, logger_name)
        else:
            await stock(self, level, data, logger_name=logger_name)

    return log


_OUR_LOG = _logging(_accept_level).__code__


def _logging_at(level: str, stock: Any) -> Any:
    @wraps(stock)
    async def method(self: Any, data: Any, *, logger_name: str | None = None) -> None:
        if not (call := _call_of(self)):
            await stock(self, data, logger_name=logger_name)
        elif getattr(self.log, "__code__", None) is _OUR_LOG:  # `log` is not overridden.
            await to_client.log(call, level, data, logger_name)
        else:
            await self.log(level, data, logger_name=logger_name)

    return method
