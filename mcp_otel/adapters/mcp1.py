"""mcp 1.x: `FastMCP` and the low-level `Server`. It has no request hook, so these are private."""

import sys
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from typing import Any

from mcp.server.session import ServerSession
from opentelemetry import context
from wrapt import register_post_import_hook, wrap_function_wrapper

from mcp_otel.adapters import hooks, session, stdio
from mcp_otel.adapters.hooks import TAG, as_json, require
from mcp_otel.core.request import Json, Request, Server, Session, current
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.server import serving
from mcp_otel.telemetry.outcome import METHOD_NOT_FOUND

# By name, because the type checker sees mcp 2.x.
types = import_module("mcp.types")
_exceptions = import_module("mcp.shared.exceptions")
_REVISIONS: list[str] = import_module("mcp.shared.version").SUPPORTED_PROTOCOL_VERSIONS

_running: ContextVar[tuple[Server, Any] | None] = ContextVar("mcp_otel.running", default=None)
"""The server whose `run` this task is under, and the options that mark its session."""
_arrived: ContextVar[tuple[Any, Request] | None] = ContextVar("mcp_otel.arrived", default=None)
"""The typed request that is on its way to a handler, and our translation of it."""


def attach(server: Any) -> Server:
    """Instrument a `FastMCP` or a low-level `Server`."""
    if hasattr(server, "create_initialization_options"):
        return attach_low_level(server)
    require(server, "_mcp_server", "_tool_manager.get_tool", "_prompt_manager.get_prompt")
    served = attach_low_level(server._mcp_server)
    if served.given_name == "FastMCP":
        served.given_name = None
    served.is_registered = partial(hooks.is_registered, server)
    return served


def attach_low_level(server: Any) -> Server:
    """Wrap the server's dispatch, on this instance alone."""
    served: Server | None = getattr(server, TAG, None)
    if served:
        return served
    require(server, "request_handlers.get", "_make_error_result", "run(read_stream, write_stream)")
    require(server, "_handle_request(message, req, session)")
    require(ServerSession, "_received_request(responder)")
    session.check()
    stdio.check()

    served = Server(_error, partial(_declare_logging, server), server.name)
    wrap_function_wrapper(server, "run", partial(_run, served))
    wrap_function_wrapper(server, "_handle_request", partial(_dispatch, server, served))
    wrap_function_wrapper(server, "_make_error_result", _error_result)
    setattr(server, TAG, served)
    _patch_process()
    return served


@cache
def _patch_process() -> None:
    session.install(_notify)
    stdio.install()
    wrap_function_wrapper(ServerSession, "_received_request", _receive)
    for module, method in (
        ("mcp.server.streamable_http", "StreamableHTTPServerTransport.handle_request"),
        ("mcp.server.sse", "SseServerTransport.handle_post_message"),
    ):
        keep = partial(guarded(wrap_function_wrapper), name=method, wrapper=_keep_http_context)
        register_post_import_hook(keep, module)


class _Connection:
    """Finds the request that a session, which here serves many, is being used for."""

    def __init__(self, served: Server, peer: Any) -> None:
        self.served, self._peer, self._state = served, peer, Session()
        self.in_flight: dict[str, Request] = {}

    def __call__(self, related_id: Any) -> Request:
        ambient = current.get()
        if ambient and ambient.session is not self._state:
            ambient = None
        if ambient and (related_id is None or str(related_id) == str(ambient.id)):
            return ambient
        if related := self.in_flight.get(str(related_id)):
            return related
        idle = self.request("")
        serving.prepare_idle(idle)
        return idle

    def request(self, method: str, request_id: Any = None) -> Request:
        request = Request(
            self.served, method, request_id, session=self._state, transport=stdio.transport
        )
        if client := self._peer.client_params:
            request.client_name = client.clientInfo.name
            request.can_sample = client.capabilities.sampling is not None
            request.protocol = hooks.negotiated(client.protocolVersion, _REVISIONS)
        return request

    @guarded
    def translate(self, responder: Any) -> Request:
        typed = responder.request.root
        request = self.request(typed.method, responder.request_id)
        request.send = partial(_notify, self._peer, request.id)
        if typed.method == "initialize":
            request.params = as_json(typed.params)
            hooks.describe_handshake(request, _REVISIONS)
        elif typed.params:
            meta = getattr(responder.request_meta, "model_extra", None)
            request.params = {**vars(typed.params), "_meta": meta}
        if (http := getattr(responder.message_metadata, "request_context", None)) is not None:
            hooks.describe_http(request, http)
            request.ambient = http.scope.get(TAG)
            stated = http.headers.get("mcp-protocol-version")  # All that a stateless server has.
            if stated in _REVISIONS and not self._peer.client_params:
                request.protocol = stated
        return request


def _connection(peer: Any, served: Server | None = None) -> _Connection | None:
    connection: _Connection | None = getattr(peer, TAG, None)
    if connection is None:
        running = _running.get()
        if not served and running and running[1] is getattr(peer, "_init_options", None):
            served = running[0]
        if served and hooks.is_watched(served):
            connection = _Connection(served, peer)
            setattr(peer, TAG, connection)
    return connection if connection and hooks.is_watched(connection.served) else None


async def _run(served: Server, wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    options = args[2] if len(args) > 2 else kwargs.get("initialization_options")
    if options and hooks.is_watched(served) and served.settings.bridge != "off":
        # The server may have made its options before `instrument`, or by hand.
        options.capabilities.logging = options.capabilities.logging or types.LoggingCapability()
    token = _running.set((served, options))
    try:
        return await wrapped(*args, **kwargs)
    finally:
        _running.reset(token)


async def _receive(wrapped: Any, peer: Any, args: Any, kwargs: Any) -> Any:
    """The session answers `initialize` itself."""
    connection, responder = _connection(peer), args[0] if args else kwargs["responder"]
    is_handshake = connection and responder.request.root.method == "initialize"
    if connection and is_handshake and (request := connection.translate(responder)):
        request.send = None  # The response has left by the time we could send.
        return await serving.serve(request, partial(wrapped, *args, **kwargs), as_json)
    return await wrapped(*args, **kwargs)


async def _dispatch(
    server: Any, served: Server, wrapped: Any, _: Any, args: Any, kwargs: Any
) -> Any:
    responder, typed, peer = args[:3]
    connection = _connection(peer, served)
    request = connection and connection.translate(responder)
    if not connection or not request:
        return await wrapped(*args, **kwargs)
    handler = server.request_handlers.get(type(typed))
    if handler is None:
        serving.record_rejection(request, _error(METHOD_NOT_FOUND, "Method not found"))
    elif getattr(handler, "func", None) is not _handle:  # Handlers may be registered at any time.
        server.request_handlers[type(typed)] = partial(_handle, handler)
    request.list_page = partial(_list_page, server)
    connection.in_flight[str(request.id)] = request
    token = _arrived.set((typed, request))
    try:
        return await wrapped(*args, **kwargs)
    finally:
        _arrived.reset(token)
        connection.in_flight.pop(str(request.id), None)


async def _handle(handler: Any, typed: Any) -> Any:
    """Runs inside the SDK's request context, and ends before the SDK responds."""
    arrived = _arrived.get()
    if not arrived or arrived[0] is not typed:  # The SDK also calls list handlers for itself.
        return await handler(typed)
    _arrived.set(None)
    return await serving.serve(arrived[1], partial(handler, typed), _result_as_json)


def _result_as_json(result: Any) -> Json:
    root = getattr(result, "root", result)
    is_list = isinstance(root, types.ListToolsResult | types.ListPromptsResult)
    return as_json(root) if is_list else vars(root)  # A result may be large; do not copy it.


async def _list_page(server: Any, kind: str, cursor: str | None) -> Json:
    asking = types.ListToolsRequest if kind == "tools" else types.ListPromptsRequest
    params = {"cursor": cursor} if cursor else None
    return as_json(
        await server.request_handlers[asking](asking(method=f"{kind}/list", params=params))
    )


def _error_result(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """The SDK calls this while it handles a tool's exception, which it shows nowhere else."""
    hooks.note_caught(sys.exception())
    return wrapped(*args, **kwargs)


def _keep_http_context(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Handlers run in the session's task, whose context is that of the HTTP request it began in."""
    (args[0] if args else kwargs["scope"])[TAG] = context.get_current()
    return wrapped(*args, **kwargs)


async def _notify(peer: Any, request_id: Any, level: Any, data: Any, logger: str | None) -> None:
    params = types.LoggingMessageNotificationParams(level=level, data=data, logger=logger)
    message = types.LoggingMessageNotification(method="notifications/message", params=params)
    # As text, because the SDK takes the id 0 for none.
    await peer.send_notification(types.ServerNotification(message), str(request_id))


def _error(code: int, message: str) -> Exception:
    error: Exception = _exceptions.McpError(types.ErrorData(code=code, message=message))
    return error


async def _accept_level(_: Any) -> Any:
    return types.ServerResult(types.EmptyResult())


def _declare_logging(server: Any, wanted: bool) -> None:
    if wanted:
        server.request_handlers.setdefault(types.SetLevelRequest, _accept_level)
    elif server.request_handlers.get(types.SetLevelRequest) is _accept_level:
        del server.request_handlers[types.SetLevelRequest]
