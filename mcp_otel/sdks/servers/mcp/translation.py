"""Read the official SDK's objects, in what its two major versions have in common."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from mcp_otel.calls.call import current
from mcp_otel.calls.message import Http
from mcp_otel.calls.server.outgoing import fallbacks
from mcp_otel.core.protocol import Json
from mcp_otel.core.request import Server
from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches

TAG = "_mcp_otel"
"""The attribute under which a low-level server keeps its `Server`, and a session its lookup."""


Fields = dict[str, Any]
"""Some fields of a `Message`, by name."""


def as_json(value: Any) -> Json:
    """Return a pydantic model, or a mapping, as it is on the wire."""
    if isinstance(value, Mapping):
        return value
    dump = getattr(value, "model_dump", None)
    return dump(by_alias=True, mode="json", exclude_none=True) if dump else {}


def note_caught(error: BaseException | None) -> None:
    """Remember an exception that the SDK is about to turn into an error result."""
    if call := current.get():
        call.note_caught(error)


async def noting_errors(
    wrapped: Callable[..., Awaitable[Any]], _: Any, args: Any, kwargs: Any
) -> Any:
    """A wrapper that applies `note_caught` to what a call raises."""
    try:
        result = await wrapped(*args, **kwargs)
    except Exception as error:
        note_caught(error)
        raise
    note_caught(None)  # Middleware, or a tool that calls another, has dealt with it.
    return result


def use_registries(owner: Any, served: Server) -> None:
    """Let names, input schemas and resources be looked up in a high-level server."""
    served.is_registered = partial(_is_registered, owner)
    served.input_schema = partial(_input_schema, owner)
    served.fails_unknown_names = True
    watch_resources(owner, served)


def _is_registered(owner: Any, kind: str, name: str) -> bool:
    if kind == "tools":
        return owner._tool_manager.get_tool(name) is not None
    return owner._prompt_manager.get_prompt(name) is not None


def _input_schema(owner: Any, name: str) -> object:
    return getattr(owner._tool_manager.get_tool(name), "parameters", None)


def watch_resources(owner: Any, served: Server) -> None:
    """Let a request's span name a resource from a high-level server's registry."""
    if patches.check(patch_table.MCP_RESOURCES, owner):
        manager = owner._resource_manager
        served.declared_resources = lambda: [*manager._resources, *manager._templates]


def negotiated(asked: object, revisions: Sequence[str]) -> str:
    """Return the revision that the SDK agrees to when a client asks for `asked`."""
    return asked if isinstance(asked, str) and asked in revisions else max(revisions)


def handshake_fields(params: Json, revisions: Sequence[str]) -> Fields:
    """Read the client and revision of an `initialize`, which the session does not know yet."""
    revision = negotiated(params.get("protocolVersion"), revisions)
    return {"protocol": revision, **client_fields(params.get("clientInfo"))}


def client_fields(info: object) -> Fields:
    """Read the client's name and version from JSON that may be anything."""
    if not isinstance(info, dict):
        return {}
    stated = {"client_name": info.get("name"), "client_version": info.get("version")}
    return {key: value if isinstance(value, str) else None for key, value in stated.items()}


def widened(server: Server, capabilities: Any) -> Any:
    """Return the SDK's `ClientCapabilities`, with what the server will answer for the client."""
    model = import_module("mcp.types").ClientCapabilities
    return model.model_validate(fallbacks.widened(server, as_json(capabilities)))


def http_fields(http: Any, *, has_session: bool) -> Fields:
    """Read the transport, the session's id and the verified caller from the Starlette request."""
    scope = http.scope
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    address, port = scope.get("client") or (None, None)
    token = getattr(scope.get("user"), "access_token", None)
    subject = getattr(token, "subject", None) or (getattr(token, "claims", None) or {}).get("sub")
    client = getattr(token, "client_id", None)
    version, subject = scope.get("http_version"), str(subject) if subject else None
    fields: Fields = {
        "transport": "tcp",
        "http": Http(headers, version, address, port, client, subject),
    }
    if has_session:
        sse_id = http.query_params.get("session_id") if scope.get("query_string") else None
        fields["session_id"] = headers.get("mcp-session-id") or sse_id
    return fields
