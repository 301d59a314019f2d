"""Watch what happens to a request before our hook: the SDK may turn it away, or cancel it.

The SDK has no hook for either, so this reads the messages on a connection, and the body and the
answer of an HTTP request. It changes neither.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import orjson
from opentelemetry import context
from wrapt import register_post_import_hook

from mcp_otel.calls.call import Call, being_served
from mcp_otel.calls.message import Message
from mcp_otel.calls.server import binding, lifecycle, serving
from mcp_otel.core import protocol
from mcp_otel.core.limits import drop_oldest
from mcp_otel.core.request import Server
from mcp_otel.process import keyed_hash, patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks.registry import is_watched
from mcp_otel.sdks.servers.mcp import authentication, stdio, translation
from mcp_otel.sdks.servers.mcp.translation import TAG

REACHED = "mcp_otel.reached"
"""The key that is set in an ASGI scope once its request has reached our hook."""
AMBIENT = "mcp_otel.ambient"
ANSWERS_IN_JSON = "mcp_otel.answers_in_json"
MAX_KEPT_BODY = 1 << 20
MAX_WAITING = 1024

_waiting: WeakKeyDictionary[Server, dict[Any, tuple[object, Any]]] = WeakKeyDictionary()
"""The connection and the message of each request that has not reached our hook yet, by its id."""


def watch(server: Any, served: Server) -> None:
    """Watch a low-level server's connections, and its HTTP requests once it may have any."""
    patches.apply(patch_table.MCP_STREAMS, server, run=wrapping(partial(_run, served)))
    register_post_import_hook(_watch_http, "mcp.server.streamable_http_manager")
    register_post_import_hook(_watch_sse, "mcp.server.sse")
    authentication.watch(served)


def reached(call: Call, http: Any = None) -> None:
    """Take note that a request has reached our hook. `http` is its Starlette request, if any."""
    if waiting := _waiting.get(call.server):
        waiting.pop(call.message.id, None)
    if http is not None:
        http.scope[REACHED] = True
        binding.adopt(call, http.scope)


def _watch_http(module: Any) -> None:
    # In a version with the private method, the mounted app may bypass the public one.
    if hasattr(getattr(module, "StreamableHTTPSessionManager", None), "_handle_request"):
        patches.apply(patch_table.MCP_PRIVATE_HTTP, _handle_request=wrapping(_handle))
    else:
        patches.apply(patch_table.MCP_HTTP, handle_request=wrapping(_handle))


def _watch_sse(_: Any) -> None:
    def post(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
        _save_context(args[0] if args else kwargs["scope"])
        return wrapped(*args, **kwargs)

    patches.apply(patch_table.MCP_SSE, handle_post_message=wrapping(post))


async def _run(served: Server, run: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Run a low-level server with both of its streams watched."""
    if len(args) >= 2 and is_watched(served):
        watcher = _WatchedConnection(served)
        args = (
            _WatchedStream(args[0], watcher.read),
            _WatchedStream(args[1], watcher.written),
            *args[2:],
        )
    return await run(*args, **kwargs)


async def _handle(handle: Any, manager: Any, args: Any, kwargs: Any) -> Any:
    """Handle one Streamable HTTP request, and record it if the SDK turns it away."""
    served = getattr(manager.app, TAG, None)
    if len(args) != 3 or not served or not is_watched(served) or args[0].get("method") != "POST":
        return await handle(*args, **kwargs)
    post = _WatchedPost(served, *args)
    post.scope[ANSWERS_IN_JSON] = getattr(manager, "json_response", False)
    if getattr(post.scope.get("user"), "access_token", None):
        await keyed_hash.ready()  # The caller may be a hash of who the token is for.
    try:
        return await handle(post.scope, post.receive, post.send)
    finally:
        post.finish()


def _save_context(scope: dict[str, Any]) -> None:
    """Keep an HTTP request's context, as its handler may run in that of the session's first one."""
    scope[AMBIENT] = context.get_current()
    binding.keep_ahead(scope)


class _WatchedStream:
    """One of a connection's two streams, which shows each message to `observe`."""

    def __init__(self, stream: Any, observe: Callable[[Any], None]) -> None:
        self._stream, self._observe = stream, observe

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def __aenter__(self) -> "_WatchedStream":
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> Any:
        return await self._stream.__aexit__(*details)

    def __aiter__(self) -> "_WatchedStream":
        self._items = aiter(self._stream)
        return self

    async def __anext__(self) -> Any:
        self._observe(item := await anext(self._items))
        return item

    async def send(self, item: Any) -> None:
        self._observe(item)
        await self._stream.send(item)


class _WatchedConnection:
    def __init__(self, served: Server) -> None:
        self._served, self._waiting = served, _waiting.setdefault(served, {})

    @guarded
    def read(self, item: Any) -> None:
        fields = _fields_of(item)
        method = fields.get("method")
        if method == protocol.CANCELLATION:
            http = getattr(item.metadata, "request_context", None)
            session_id = http and (
                http.headers.get("mcp-session-id") or http.query_params.get("session_id")
            )
            _note_cancellation(self._served, fields.get("params"), session_id)
        elif method and "id" in fields:
            self._waiting[fields["id"]] = self, item
            drop_oldest(self._waiting, MAX_WAITING)

    @guarded
    def written(self, item: Any) -> None:
        if not self._waiting or "method" in (fields := _fields_of(item)):
            return
        connection, asked = self._waiting.get(fields.get("id"), (None, None))
        if connection is self:
            del self._waiting[fields["id"]]
            if error := fields.get("error"):
                http = getattr(asked.metadata, "request_context", None)
                _record(self._served, _fields_of(asked), error.code, error.message, http)


class _WatchedPost:
    def __init__(self, served: Server, scope: dict[str, Any], receive: Any, send: Any) -> None:
        self._served, self.scope, self._receive, self._send = served, scope, receive, send
        self._body, self._answer, self._status = bytearray(), bytearray(), 0
        _save_context(scope)

    async def receive(self) -> Any:
        message = await self._receive()
        if len(self._body) < MAX_KEPT_BODY:
            self._body += message.get("body", b"")[:MAX_KEPT_BODY]
            if not message.get("more_body") and b"cancelled" in self._body:
                self._check_for_cancellation()
        return message

    async def send(self, message: Any) -> None:
        self._status = message.get("status", self._status)
        if self._status >= 400 and len(self._answer) < MAX_KEPT_BODY:
            self._answer += message.get("body", b"")
        await self._send(message)

    @guarded
    def finish(self) -> None:
        if not 400 <= self._status < 500 or self.scope.get(REACHED):
            return
        asked, error = _json_object(self._body), _json_object(self._answer).get("error")
        if isinstance(error, dict) and ("id" in asked or "method" not in asked):
            code = error.get("code", protocol.INVALID_REQUEST)
            _record(self._served, asked, code, error.get("message", ""), self._request())

    @guarded
    def _check_for_cancellation(self) -> None:
        sent = _json_object(self._body)
        session_id = self._request().headers.get("mcp-session-id")
        if sent.get("method") == protocol.CANCELLATION and session_id:
            _note_cancellation(self._served, sent.get("params"), session_id)

    def _request(self) -> Any:
        from starlette.requests import Request as HttpRequest

        return HttpRequest(self.scope)


def _fields_of(item: Any) -> dict[str, Any]:
    message = getattr(item, "message", None)  # The stream also carries exceptions.
    fields: dict[str, Any] = getattr(message, "__dict__", {})
    return vars(fields["root"]) if "root" in fields else fields


def _json_object(data: bytearray) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(found := orjson.loads(data), dict):
            return found
    return {}


def _note_cancellation(served: Server, params: object, session_id: str | None) -> None:
    if not isinstance(params, dict):
        return
    for call in being_served():
        message = call.message
        is_same = message.id == params.get("requestId") and message.session_id == session_id
        # Without a session, an id on HTTP may be any caller's.
        if call.server is served and is_same and (session_id or not message.http):
            lifecycle.take_cancellation(call, params.get("reason"))


def _record(served: Server, asked: dict[str, Any], code: int, text: str, http: Any) -> None:
    method, params, request_id = asked.get("method"), asked.get("params"), asked.get("id")
    message = Message(
        served,
        method if isinstance(method, str) else "",
        request_id if isinstance(request_id, str | int) else None,
        params if isinstance(params, dict) else {},
        transport=stdio.transport,
        is_served_method=isinstance(method, str) and method in protocol.CLIENT_METHODS,
    )
    call = Call(message)
    call.amend(**translation.client_fields(message.meta.get("io.modelcontextprotocol/clientInfo")))
    if http is not None:
        fields = translation.http_fields(http, has_session=False)
        call.amend(ambient=http.scope.get(AMBIENT), **fields)
        binding.adopt(call, http.scope)
    serving.record_rejection(call, served.error(code, text))
