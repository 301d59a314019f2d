"""What the adapters share: checking an SDK's hooks, and reading its objects."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from wrapt import wrap_function_wrapper

from mcp_otel.core.request import Json, Request, Server, current
from mcp_otel.logs import config

TAG = "_mcp_otel"
"""The attribute under which a low-level server keeps its `Server`, and a session its finder."""


class HookMoved(Exception):
    """The SDK no longer has something that an adapter relies on."""


def require(owner: Any, *paths: str) -> None:
    """Check for attributes, written `a.b`, and their leading parameters, written `a.b(x, y)`."""
    for path in paths:
        dotted, _, wanted = path.rstrip(")").partition("(")
        try:
            found = owner
            for name in dotted.split("."):
                found = getattr(found, name)
            leading = wanted.split(", ") if wanted else []
            actual = (
                [it for it in inspect.signature(found).parameters if it != "self"]
                if leading
                else []
            )
        except (AttributeError, TypeError, ValueError):
            raise HookMoved(f"it has no {dotted}") from None
        # Another library's wrapper may hide the signature.
        if actual[: len(leading)] != leading and not any("args" in it for it in actual):
            raise HookMoved(f"its {dotted} takes other arguments")


def as_json(value: Any) -> Json:
    """Return a pydantic model, or a mapping, as it is on the wire."""
    if isinstance(value, Mapping):
        return value
    dump = getattr(value, "model_dump", None)
    return dump(by_alias=True, mode="json", exclude_none=True) if dump else {}


def is_watched(server: Server) -> bool:
    """Whether to record a request.

    `run` also finds the servers that another one calls in memory, as a mount or a proxy does.
    Their requests are parts of the outer one, which `instrument(outer)` would not record either.
    """
    return config.settings.enabled and (server.is_named_in_code or current.get() is None)


def note_caught(error: BaseException | None) -> None:
    """Remember an exception that the SDK is about to turn into an error result."""
    if request := current.get():
        request.caught = error


def watch_errors(owner: Any, method: str) -> None:
    """Apply `note_caught` to what an async method of `owner` raises."""

    async def call(wrapped: Callable[..., Awaitable[Any]], _: Any, args: Any, kwargs: Any) -> Any:
        try:
            return await wrapped(*args, **kwargs)
        except Exception as error:
            note_caught(error)
            raise

    wrap_function_wrapper(owner, method, call)


def is_registered(owner: Any, kind: str, name: str) -> bool:
    """Look a name up in a high-level server of the official SDK."""
    if kind == "tools":
        return owner._tool_manager.get_tool(name) is not None
    return owner._prompt_manager.get_prompt(name) is not None


def negotiated(asked: object, revisions: Sequence[str]) -> str:
    """Return the revision that the SDK agrees to when a client asks for `asked`."""
    return asked if isinstance(asked, str) and asked in revisions else max(revisions)


def describe_handshake(request: Request, revisions: Sequence[str]) -> None:
    """Fill in the client and revision of an `initialize`, which the session does not know yet."""
    request.protocol = negotiated(request.params.get("protocolVersion"), revisions)
    match request.params.get("clientInfo"):
        case {"name": str(name)}:
            request.client_name = name


def describe_http(request: Request, http: Any) -> None:
    """Fill in the transport and session from the Starlette request."""
    request.transport = "tcp"
    if request.session:
        sse_id = http.query_params.get("session_id") if http.scope.get("query_string") else None
        request.session_id = http.headers.get("mcp-session-id") or sse_id
