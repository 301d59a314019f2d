"""What the `ClientSession` of both major versions of `mcp` has in common."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

from mcp_otel.core.protocol import Json
from mcp_otel.core.request import current
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks.clients.transports import way_of

if TYPE_CHECKING:
    from mcp_otel.calls.client.peers import Peer

_PEER = "_mcp_otel_peer"


def is_traced() -> bool:
    """Whether to record a request that is sent now. A test's own client is not under test."""
    return runtime.settings.enabled and not (runtime.sinks.test_capture and current.get() is None)


@cache
def calls() -> ModuleType:
    """Import `client.calls`."""
    from mcp_otel.calls.client import calls

    return calls


def peer_of(session: Any) -> Peer:
    """Return what is known of a session's server."""
    peer: Peer | None = vars(session).get(_PEER)
    if peer is None:
        peer = vars(session)[_PEER] = calls().Peer()
        if way := way_of(session):
            peer.locate(way.transport, way.url, lambda: getattr(way.http, "session_id", None))
    return peer


async def answer(session: Any, input_key: object, meta: Json, callback: Callable[[], Any]) -> Any:
    """Run the client's callback for a request from the server."""
    from mcp_otel.calls.client import contexts

    return await contexts.answer(peer_of(session), input_key, meta, callback)


async def closing(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    """A wrapper for `__aexit__`."""
    if peer := vars(session).get(_PEER):
        peer.close()
    return await wrapped(*args, **kwargs)
