"""The servers of mcp 1.x. They have no hook for a request, so private names are patched."""

import sys
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from wrapt import register_post_import_hook

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.message import Message
from mcp_otel.calls.server import serving, sessions
from mcp_otel.calls.server.outgoing import fallbacks
from mcp_otel.core import names
from mcp_otel.core.protocol import INTERNAL_ERROR, METHOD_NOT_FOUND, Json
from mcp_otel.core.redact import errors
from mcp_otel.core.refusals import Refusal
from mcp_otel.core.request import Server, Session
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks.registry import is_watched
from mcp_otel.sdks.servers.mcp import early_rejections, session, stdio, translation, v1_tasks
from mcp_otel.sdks.servers.mcp.translation import TAG, as_json
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.sizes import wire_fields

types = import_module("mcp.types")  # A plain import would be type-checked against mcp 2.x.


@dataclass
class _Run:
    """One call of a server's `run`: the options that mark its session, and that session."""

    served: Server
    options: Any
    session: Session


_running: ContextVar[_Run | None] = ContextVar("mcp_otel.running", default=None)
_dispatched: ContextVar[tuple[Any, Call] | None] = ContextVar("mcp_otel.dispatched", default=None)
"""The SDK's request object that is on its way to a handler, and its `Call`."""


def attach(server: Any) -> Server | None:
    """Instrument a `FastMCP`."""
    needed = (patch_table.MCP1_HIGH_LEVEL, patch_table.MCP_REGISTRIES)
    if not all(patches.check(feature, server) for feature in needed):
        return None
    if served := attach_low_level(server._mcp_server):
        if served.given_name == "FastMCP":
            served.given_name = None
        translation.use_registries(server, served)
        patches.apply(patch_table.MCP1_PROGRESS, report_progress=session.noting_progress)
    return served


def attach_low_level(server: Any) -> Server | None:
    """Wrap the server's dispatch, on this instance alone."""
    served: Server | None = getattr(server, TAG, None)
    if served:
        return served
    needed = (patch_table.MCP_SESSION, patch_table.MCP1_HANDSHAKE)
    if not (patches.check(patch_table.MCP1_SERVER, server) and all(map(patches.check, needed))):
        return None

    served = Server(_error, partial(_declare_logging, server), server.name, server.version)
    patches.apply(
        patch_table.MCP1_SERVER,
        server,
        run=wrapping(partial(_run, served)),
        _handle_request=wrapping(partial(_dispatch, server, served)),
        _make_error_result=wrapping(_error_result),
    )
    early_rejections.watch(server, served)
    setattr(server, TAG, served)
    session.install(_notify, _with_context)
    patches.apply(patch_table.MCP1_HANDSHAKE, _received_request=wrapping(_receive))
    stdio.install_v1()
    register_post_import_hook(v1_tasks.install, "mcp.server.experimental.request_context")
    return served


def _revisions() -> list[str]:
    found: list[str] = import_module("mcp.shared.version").SUPPORTED_PROTOCOL_VERSIONS
    return found


class _Connection:
    """Finds the call that a session is being used for. In 1.x one session serves many calls."""

    def __init__(self, served: Server, peer: Any, state: Session) -> None:
        self.served, self._peer, self._state = served, peer, state
        self.in_flight: dict[str, Call] = {}
        self._revisions = _revisions()

    def __call__(self, related_id: Any) -> Call:
        ambient = current.get()
        if ambient and ambient.message.session is not self._state:
            ambient = None
        if ambient and (related_id is None or str(related_id) == str(ambient.message.id)):
            return ambient
        if related := self.in_flight.get(str(related_id)):
            return related
        idle = Call(Message(self.served, "", **self._session_fields()))
        serving.prepare_idle(idle)
        return idle

    @guarded
    def translate(self, responder: Any, server: Any = None) -> Call:
        sdk_request, request_id, peer = responder.request.root, responder.request_id, self._peer
        fields, params = self._session_fields(), sdk_request.params or {}
        if sdk_request.method == "initialize":
            # A handshake gets no `send`, because its response leaves before its call ends.
            params = as_json(params)
            fields |= translation.handshake_fields(params, self._revisions)
        else:
            fields["send"] = partial(_notify, peer, request_id)
            fields["list_page"] = server and partial(_list_page, server)
            if params:
                params = dict(params) if type(params) is dict else wire_fields(params)
                if responder.request_meta:
                    params["_meta"] = wire_fields(responder.request_meta)
        if (http := getattr(responder.message_metadata, "request_context", None)) is not None:
            fields |= translation.http_fields(http, has_session=True)
            fields["ambient"] = http.scope.get(early_rejections.AMBIENT)
            fields["can_ask"] = not http.scope.get(early_rejections.ANSWERS_IN_JSON)
            # A stateless server has had no handshake, so only this header states the revision.
            stated = http.headers.get("mcp-protocol-version")
            if stated in self._revisions and not peer.client_params:
                fields["protocol"] = stated
        call = Call(Message(self.served, sdk_request.method, request_id, params, **fields))
        if fallbacks.are_on(self.served) and sdk_request.method != "initialize":
            _widen(peer, call.message)
        early_rejections.reached(call, http)
        return call

    def _session_fields(self) -> translation.Fields:
        fields: translation.Fields = {"session": self._state, "transport": stdio.transport}
        if client := self._peer.client_params:
            fields["client_name"] = client.clientInfo.name
            fields["client_version"] = client.clientInfo.version
            fields["protocol"] = translation.negotiated(client.protocolVersion, self._revisions)
            fields["can_sample"] = client.capabilities.sampling is not None
            fields["can_elicit"] = client.capabilities.elicitation is not None
        return fields


def _widen(peer: Any, message: Message) -> None:
    """Widen the client's capabilities. A stateless session first gets a client with no name."""
    if patches.check(patch_table.MCP1_CAPABILITIES, peer):
        client = peer.client_params or types.InitializeRequestParams(
            protocolVersion=message.protocol,
            capabilities={},
            clientInfo={"name": names.UNKNOWN, "version": ""},
        )
        shown = translation.widened(message.server, client.capabilities)
        peer._client_params = client.model_copy(update={"capabilities": shown})


def _connection(peer: Any, served: Server | None = None) -> _Connection | None:
    connection: _Connection | None = getattr(peer, TAG, None)
    if connection is None:
        run = _running.get()
        if run and not (
            patches.check(patch_table.MCP1_RUN_OPTIONS, peer) and run.options is peer._init_options
        ):
            run = None
        served = served or (run.served if run else None)
        if served and is_watched(served):
            connection = _Connection(served, peer, run.session if run else Session())
            setattr(peer, TAG, connection)
    return connection if connection and is_watched(connection.served) else None


async def _run(served: Server, wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    options = args[2] if len(args) > 2 else kwargs.get("initialization_options")
    if options and is_watched(served) and served.settings.bridge != "off":
        # The server may have made its options before `instrument`, or by hand.
        options.capabilities.logging = options.capabilities.logging or types.LoggingCapability()
    run = _Run(served, options, Session())
    token = _running.set(run)
    try:
        return await wrapped(*args, **kwargs)
    except Exception as error:
        sessions.close(run.session, error)
        raise
    finally:
        _running.reset(token)
        sessions.close(run.session)


async def _receive(wrapped: Any, peer: Any, args: Any, kwargs: Any) -> Any:
    """Serve `initialize`, which the session answers without the server's dispatch."""
    connection, responder = _connection(peer), args[0] if args else kwargs["responder"]
    is_handshake = connection and responder.request.root.method == "initialize"
    if not (connection and is_handshake and (call := connection.translate(responder))):
        return await wrapped(*args, **kwargs)
    respond, responses = responder.respond, []

    async def keep_response(response: Any) -> None:
        responses.append(response)
        await respond(response)

    responder.respond = keep_response
    handle = partial(wrapped, *args, **kwargs)
    return await serving.serve(call, handle, lambda _: _result_as_json(*responses[:1]))


async def _dispatch(
    server: Any, served: Server, wrapped: Any, _: Any, args: Any, kwargs: Any
) -> Any:
    responder, sdk_request, peer = args[:3]
    connection = _connection(peer, served)
    call = connection and connection.translate(responder, server)
    if not connection or not call:
        return await wrapped(*args, **kwargs)
    handler = server.request_handlers.get(type(sdk_request))
    if handler is None:
        serving.record_rejection(call, _error(METHOD_NOT_FOUND, "Method not found"))
    elif getattr(handler, "func", None) is not _handle:  # Handlers may be registered at any time.
        server.request_handlers[type(sdk_request)] = partial(_handle, handler)
    connection.in_flight[str(responder.request_id)] = call
    token = _dispatched.set((sdk_request, call))
    try:
        return await wrapped(*args, **kwargs)
    finally:
        _dispatched.reset(token)
        connection.in_flight.pop(str(responder.request_id), None)


async def _handle(handler: Any, sdk_request: Any) -> Any:
    """Serve a request inside the SDK's request context, and end it before the SDK responds."""
    dispatched = _dispatched.get()
    if (
        not dispatched or dispatched[0] is not sdk_request
    ):  # The SDK also calls list handlers for itself.
        return await handler(sdk_request)
    _dispatched.set(None)
    try:
        return await serving.serve(dispatched[1], partial(handler, sdk_request), _result_as_json)
    except Exception as error:
        # fastmcp 2.10 and 3.0 hide the text of all that a prompt raises.
        if isinstance(refusal := errors.real(error), Refusal) and str(refusal) not in str(error):
            raise _error(INTERNAL_ERROR, str(refusal)) from error
        raise


def _result_as_json(result: Any = None) -> Json:
    root = getattr(result, "root", result)
    # A result may be large, so only its top is copied.
    return wire_fields(root) if hasattr(root, "model_dump") else {}


async def _list_page(server: Any, kind: str, cursor: str | None) -> Json:
    asking = types.ListToolsRequest if kind == "tools" else types.ListPromptsRequest
    params = {"cursor": cursor} if cursor else None
    return as_json(
        await server.request_handlers[asking](asking(method=f"{kind}/list", params=params))
    )


def _error_result(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Note a tool's exception, which can be seen only while the SDK makes its error result."""
    error, message = sys.exception(), str(args[0]) if args else ""
    if error is None or message.startswith("Output validation error"):
        error = TypeError(message.partition(":")[0])  # The rest would quote the result.
        error.__cause__ = sys.exception()
    translation.note_caught(error)
    return wrapped(*args, **kwargs)


@guarded
def _with_context(request: Any) -> Any:
    """Copy a request to the client, with the trace context in its `_meta`, as 2.x sends it."""
    if not (carrier := spans.injected()):
        return request
    sent = request.model_dump(by_alias=True, exclude_none=True)
    params = sent.setdefault("params", {})
    params["_meta"] = carrier | params.get("_meta", {})
    return type(request).model_validate(sent)


async def _notify(peer: Any, request_id: Any, level: Any, data: Any, logger: str | None) -> None:
    params = types.LoggingMessageNotificationParams(level=level, data=data, logger=logger)
    message = types.LoggingMessageNotification(method="notifications/message", params=params)
    # The id is passed as text, because the SDK takes the id 0 for none.
    await peer.send_notification(types.ServerNotification(message), str(request_id))


def _error(code: int, message: str) -> Exception:
    data = types.ErrorData(code=code, message=message)
    error: Exception = import_module("mcp.shared.exceptions").McpError(data)
    return error


async def _accept_level(_: Any) -> Any:
    return types.ServerResult(types.EmptyResult())


def _declare_logging(server: Any, wanted: bool) -> None:
    if wanted:
        server.request_handlers.setdefault(types.SetLevelRequest, _accept_level)
    elif server.request_handlers.get(types.SetLevelRequest) is _accept_level:
        del server.request_handlers[types.SetLevelRequest]
