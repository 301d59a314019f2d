"""Watch the answers of `RequireAuthMiddleware`, which fastmcp uses too. Nothing is changed."""

from functools import partial, wraps
from inspect import ismethod
from typing import Any
from weakref import WeakSet

from wrapt import register_post_import_hook

from mcp_otel.core.names import UNKNOWN
from mcp_otel.core.request import Server
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks.servers.mcp import translation

_IS_WATCHED = "mcp_otel.authentication"
_LINKS = ("app", "session_manager", "_mcp_server", "_lowlevel_server")
"""The attributes that lead from the middleware to its low-level server, in one SDK or another."""
_MAX_STEPS = 50
_FEATURES = {
    "mcp.server.auth.middleware.bearer_auth": patch_table.MCP_AUTHENTICATION,
    "fastmcp.server.auth.middleware": patch_table.FASTMCP_AUTHENTICATION,
}

_servers: WeakSet[Server] = WeakSet()


def watch(served: Server) -> None:
    """Record the requests that are refused on their way to this server."""
    if not _servers:
        for module, feature in _FEATURES.items():
            register_post_import_hook(partial(_patch, feature), module)
    _servers.add(served)


def _patch(feature: patch_table.Feature, _: object) -> None:
    patches.apply(feature, __call__=_watching)


def _watching(stock: Any) -> Any:
    @wraps(stock)  # fastmcp 2 inherits this method, and its patch checks the signature again.
    async def call(middleware: Any, scope: Any, receive: Any, send: Any) -> Any:
        if scope.get(_IS_WATCHED):  # fastmcp's middleware goes on to call the SDK's.
            return await stock(middleware, scope, receive, send)
        scope[_IS_WATCHED] = True

        async def watched_send(message: Any) -> None:
            if message.get("status") in (401, 403):
                _record(middleware, scope, message)
            await send(message)

        return await stock(middleware, scope, receive, watched_send)

    return call


@guarded
def _record(middleware: Any, scope: Any, response: Any) -> None:
    from starlette.requests import Request

    from mcp_otel.calls.server import refusals

    # The transport also answers 403, to a foreign `Origin`, but it makes no challenge.
    is_challenge = any(key.lower() == b"www-authenticate" for key, _ in response.get("headers", ()))
    if is_challenge and runtime.settings.enabled and (served := _server_behind(middleware)):
        http = translation.http_fields(Request(scope), has_session=False)["http"]
        refusals.record(served, http, int(response["status"]))


def _server_behind(middleware: Any) -> Server | None:
    """Return the server that the middleware guards, or None if that one is not instrumented."""
    reached = [middleware]
    for step in reached:
        if hasattr(type(step), "create_initialization_options"):
            return getattr(step, translation.TAG, None)
        if len(reached) < _MAX_STEPS:
            attributes = getattr(step, "__dict__", {})
            reached += [step.__self__] if ismethod(step) else []
            reached += [attributes[name] for name in _LINKS if name in attributes]
            reached += [cell.cell_contents for cell in getattr(step, "__closure__", None) or ()]
    # Nothing leads to the server from SSE's route for messages, or through the application's code.
    return next(iter(_servers)) if len(_servers) == 1 else Server(label=UNKNOWN)
