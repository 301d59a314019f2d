"""Find out which transport leads to a session's server.

A session is given two streams that do not say where they lead. So each transport leaves a note as
it opens, for the next session that the same task makes.
"""

from contextvars import ContextVar
from types import ModuleType
from typing import Any, NamedTuple

from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping

_TRANSPORT = "_mcp_otel_transport"
_MAX_OPENED = 16


class TransportInfo(NamedTuple):
    """How a session is connected. `http` is the SDK's transport, which learns the session's id."""

    transport: str
    url: str | None = None
    http: Any = None


_opened: ContextVar[tuple[TransportInfo, ...]] = ContextVar("mcp_otel.opened", default=())


def transport_of(session: Any) -> TransportInfo | None:
    """Return how a session is connected, if that is known."""
    info: TransportInfo | None = vars(session).get(_TRANSPORT)
    return info


@guarded
def watch_sessions(_: ModuleType) -> None:
    """Patch `mcp.client.session`."""
    patches.apply(patch_table.CLIENT_TRANSPORT, __init__=wrapping(_make_session))


@guarded
def watch_stdio(_: ModuleType) -> None:
    """Patch `mcp.client.stdio`."""
    patches.apply(patch_table.CLIENT_STDIO, _create_platform_compatible_process=wrapping(_spawn))


@guarded
def watch_http(_: ModuleType) -> None:
    """Patch `mcp.client.streamable_http`."""
    patches.apply(patch_table.CLIENT_HTTP, __init__=wrapping(_make_http))


@guarded
def watch_sse(_: ModuleType) -> None:
    """Patch `mcp.client.sse`, which calls this function once as it connects."""
    patches.apply(patch_table.CLIENT_SSE, remove_request_params=wrapping(_connect_sse))


def _make_session(wrapped: Any, session: Any, args: Any, kwargs: Any) -> None:
    wrapped(*args, **kwargs)
    opened = _opened.get()
    # If several transports are open, any of them could be this session's.
    is_unambiguous = len(set(opened)) == 1
    _opened.set(opened[1:] if is_unambiguous else ())
    if is_unambiguous:
        vars(session)[_TRANSPORT] = opened[0]


async def _spawn(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    process = await wrapped(*args, **kwargs)
    _note(TransportInfo("pipe"))
    return process


def _make_http(wrapped: Any, http: Any, args: Any, kwargs: Any) -> None:
    wrapped(*args, **kwargs)
    _note(TransportInfo("tcp", getattr(http, "url", None), http))


def _connect_sse(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    url = wrapped(*args, **kwargs)
    _note(TransportInfo("tcp", url))
    return url


def _note(info: TransportInfo) -> None:
    _opened.set((*_opened.get(), info)[-_MAX_OPENED:])
