"""Record the server's log notifications, and pass on those that the host opted in to."""

import asyncio
from contextlib import suppress
from typing import Any

from mcp_otel.calls.server import to_client
from mcp_otel.core.levels import LEVELS, level_of_number, parse_level
from mcp_otel.process.runtime import runtime
from mcp_otel.proxy.observing.answers import RpcError
from mcp_otel.proxy.observing.peers import Peers
from mcp_otel.proxy.observing.proxied_request import ProxiedRequest, own_id
from mcp_otel.proxy.relay.messages import as_line, member
from mcp_otel.proxy.relay.pipes import PipeWriter
from mcp_otel.proxy.relay.relay import RelayedMessage
from mcp_otel.proxy.relay.splice import Merge

_SET_LEVEL_WAIT_S = 1


async def take_notification(
    message: RelayedMessage, working: list[ProxiedRequest], peers: Peers
) -> None:
    """Record a `notifications/message`, and pass it on if all of `working` asked for its level."""
    params = member(message.body, "params", dict)
    level, logger, data = params.get("level"), params.get("logger"), params.get("data")
    call = working[0].call if len(working) == 1 else peers.idle()
    if len(working) > 1:
        call = call.with_listener_of(max(working, key=lambda proxied: proxied.level).call)

    async def send(_level: str, shown: Any, _logger: str | None) -> None:
        message.forward(None if shown == data else Merge(params=Merge(data=shown)))

    # FastMCP wraps a message and its fields as {"msg", "extra"}.
    is_wrapped = isinstance(data, dict) and data.keys() == {"msg", "extra"}
    is_wrapped = is_wrapped and isinstance(data["extra"], dict | None)
    event, extra = (data["msg"], data["extra"]) if is_wrapped else (data, None)
    name = logger if isinstance(logger, str) else None
    try:
        with suppress(RpcError):  # The request has kept the refusal, and will fail with it.
            await to_client.log(call, level, event, name, extra, wrapped=is_wrapped, send=send)
    finally:
        message.drop()


def filter_notification(message: RelayedMessage, working: list[ProxiedRequest]) -> None:
    """Drop what only the proxy asked for, from a server that records its own messages."""
    level = LEVELS[parse_level(member(message.body, "params", dict).get("level")) or "info"]
    if any(level < proxied.level for proxied in working):
        message.drop()


class SessionLevel:
    """Sends `logging/setLevel` to a server from before 2026-07-28 when the level must change."""

    def __init__(self, to_server: PipeWriter) -> None:
        self._to_server = to_server
        self._level: int | None = None
        self._unanswered: set[str] = set()
        self._is_set = asyncio.Event()

    def ask_for(self, level: int) -> None:
        """Ask for the operator's level, or this one if it is lower."""
        level = min(level, runtime.threshold)
        if level != self._level:
            self._level, request_id = level, own_id()
            self._unanswered.add(request_id)
            self._is_set.clear()
            request = {"method": "logging/setLevel", "params": {"level": level_of_number(level)}}
            self._to_server.write(as_line({"id": request_id, **request}))

    async def wait(self) -> None:
        """Wait for the answer, or the server may handle the next request at the old level.

        A server that never answers is waited for only once.
        """
        if self._unanswered and not self._is_set.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_set.wait(), _SET_LEVEL_WAIT_S)
            self._is_set.set()

    def takes(self, response_id: Any) -> bool:
        """Whether a response answers the proxy's own `logging/setLevel`."""
        if response_id not in self._unanswered:
            return False
        self._unanswered.remove(response_id)
        if not self._unanswered:
            self._is_set.set()
        return True
