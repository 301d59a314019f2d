"""Record the server's log notifications, and pass on those that the host opted in to."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from mcp_otel.calls.call import Call
from mcp_otel.calls.server.outgoing import deprecations, to_client
from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS, level_of_number, parse_level
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean
from mcp_otel.process.runtime import runtime
from mcp_otel.proxy.observing.answers import RpcError
from mcp_otel.proxy.observing.own_ids import OwnIds
from mcp_otel.proxy.observing.peers import Peers
from mcp_otel.proxy.observing.proxied_request import ProxiedRequest, follows_hosts_level
from mcp_otel.proxy.relay.messages import JsonObject, as_line, member
from mcp_otel.proxy.relay.pipes import PipeWriter
from mcp_otel.proxy.relay.relay import RelayedMessage
from mcp_otel.proxy.relay.splice import Merge
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.logs import bridged
from mcp_otel.telemetry.logs.verbosity import lowest_kept

_SET_LEVEL_WAIT_S = 1


async def take_notification(
    message: RelayedMessage, working: list[ProxiedRequest], peers: Peers
) -> None:
    """Record a `notifications/message`, and pass it on if the host is to get it.

    Under the session bridge, that is whatever the proxy did not ask for itself. Otherwise all of
    `working` must have opted in to its level.
    """
    params = member(message.body, "params", dict)
    level, logger, data = _level_name(params), params.get("logger"), params.get("data")
    call = working[0].call if len(working) == 1 else peers.idle()
    # FastMCP wraps a message and its fields as {"msg", "extra"}.
    is_wrapped = isinstance(data, dict) and data.keys() == {"msg", "extra"}
    is_wrapped = is_wrapped and isinstance(data["extra"], dict | None)
    event, extra = (data["msg"], data["extra"]) if is_wrapped else (data, None)
    name = logger if isinstance(logger, str) else None

    if peers.server.settings.bridge == "session":
        if not deprecations.use(call, "logging"):
            is_wanted = LEVELS[level] >= _hosts_level(call, working)
            if is_wanted:
                message.forward(_masking(data))
            outcome = "sent" if is_wanted else "below_level"
            metrics.count(names.BRIDGE_MESSAGES, (*call.peer, outcome))
            bridged.log(level, event, name, extra, call, to_client=False)
        message.drop()
        return

    async def send(_level: str, shown: Any, _logger: str | None) -> None:
        message.forward(None if shown == data else Merge(params=Merge(data=shown)))

    if len(working) > 1:
        call = call.with_listener_of(max(working, key=lambda proxied: proxied.level).call)
    try:
        with suppress(RpcError):  # The request has kept the refusal, and will fail with it.
            await to_client.log(call, level, event, name, extra, wrapped=is_wrapped, send=send)
    finally:
        message.drop()


def filter_notification(message: RelayedMessage, working: list[ProxiedRequest]) -> None:
    """Drop what only the proxy asked for, from a server that records its own messages."""
    level = LEVELS[_level_name(member(message.body, "params", dict))]
    if any(level < proxied.level and not follows_hosts_level(proxied.call) for proxied in working):
        message.drop()


def _level_name(params: JsonObject) -> str:
    return parse_level(params.get("level")) or "info"


def _hosts_level(call: Call, working: list[ProxiedRequest]) -> int:
    """Return the lowest level that the server may have sent without the proxy's asking."""
    session = call.message.session
    if not session:
        return min((proxied.level for proxied in working), default=0)
    # A server may log at a new level before it has answered the request that sets it.
    setting = [each.call.message for each in working if each.call.method == "logging/setLevel"]
    levels = [session.log_level, *(parse_level(each.params.get("level")) for each in setting)]
    return min(LEVELS[level] if level else 0 for level in levels)


def _masking(data: Any) -> Merge | None:
    """Return the change that masks a message's secrets. One that has none is not even shortened."""
    shown = clean(data)
    is_masked = shown != data and json.dumps(shown).count(MASK) != json.dumps(data).count(MASK)
    return Merge(params=Merge(data=shown)) if is_masked else None


class SessionLevel:
    """Sends `logging/setLevel` to a server from before 2026-07-28 when the level must change."""

    def __init__(self, to_server: PipeWriter, own_ids: OwnIds) -> None:
        self._to_server, self._own_ids = to_server, own_ids
        self._level: int | None = None
        self._latest_id: int | str | None = None
        self._is_set = asyncio.Event()

    def ask_for(self, level: int) -> None:
        """Ask for the operator's level, or this one if it is lower."""
        level = min(level, lowest_kept(runtime.settings))
        if level != self._level:
            self._level, self._latest_id = level, self._own_ids.new()
            self._is_set.clear()
            request = {"method": "logging/setLevel", "params": {"level": level_of_number(level)}}
            self._to_server.write(as_line({"id": self._latest_id, **request}))

    async def wait(self) -> None:
        """Wait for the answer, or the server may handle the next request at the old level.

        A server that never answers is waited for only once.
        """
        if self._latest_id in self._own_ids and not self._is_set.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_set.wait(), _SET_LEVEL_WAIT_S)
            self._is_set.set()

    def note_answer(self) -> None:
        """End the wait if the latest `logging/setLevel` has had its answer."""
        if self._latest_id not in self._own_ids:
            self._is_set.set()
