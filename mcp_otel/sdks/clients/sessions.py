"""What the `ClientSession` of both major versions of `mcp` has in common."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import CONNECTION_CLOSED, Json, code_of
from mcp_otel.core.request import current
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks.clients.transports import transport_of

if TYPE_CHECKING:
    from mcp_otel.calls.client.peers import Peer

_PEER = "_mcp_otel_peer"
_TIMEOUT_CODES = (408, -32001)  # mcp 1.x gives a time-out the first code, and 2.x the second.


def is_traced() -> bool:
    """Whether to record a request that is sent now. A test's own client is not under test."""
    return runtime.settings.enabled and not (runtime.sinks.test_capture and current.get() is None)


@cache
def sending() -> ModuleType:
    """Import the module that records requests, which is not needed until one is sent."""
    from mcp_otel.calls.client import sending

    return sending


def peer_of(session: Any) -> Peer:
    """Return what is known of a session's server."""
    peer: Peer | None = vars(session).get(_PEER)
    if peer is None:
        peer = vars(session)[_PEER] = sending().Peer(_cause_of)
        if info := transport_of(session):
            peer.locate(info.transport, info.url, lambda: getattr(info.http, "session_id", None))
    return peer


def _cause_of(error: BaseException) -> Cause | None:
    """Recognise the errors that the SDK raises itself, when no response comes."""
    kind, code = type(error).__name__, code_of(error)
    if code in _TIMEOUT_CODES and isinstance(error.__context__, TimeoutError):
        return Cause.TIMED_OUT
    if kind in ("ClosedResourceError", "BrokenResourceError"):
        return Cause.CONNECTION_LOST
    is_closed = kind == "ConnectionClosedError" or "Connection closed" in str(error)
    return Cause.CONNECTION_LOST if code == CONNECTION_CLOSED and is_closed else None


async def answer(session: Any, input_key: object, meta: Json, callback: Callable[[], Any]) -> Any:
    """Run the client's callback for a request from the server."""
    from mcp_otel.calls.client import contexts

    return await contexts.answer(peer_of(session), input_key, meta, callback)


async def closing(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    """Wrap a session's `__aexit__`, to record how long the session lasted."""
    if peer := vars(session).get(_PEER):
        peer.close()
    return await wrapped(*args, **kwargs)
