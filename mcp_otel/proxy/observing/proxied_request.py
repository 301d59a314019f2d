"""A request from the host, served by passing it to the server and waiting for the response."""

import asyncio
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import partial
from typing import Any

from mcp_otel.calls.call import Call
from mcp_otel.calls.server import opt_in, serving, tasks
from mcp_otel.calls.server.outgoing import fallbacks
from mcp_otel.core import protocol
from mcp_otel.core.levels import LEVELS, NEVER, level_of_number, parse_level
from mcp_otel.core.protocol import LOG_LEVEL_KEY, Json
from mcp_otel.process.diagnostics import guarded
from mcp_otel.proxy.observing import answers, trace_context
from mcp_otel.proxy.observing.answers import ProcessEnded, RelayedError, RpcError, ServerExited
from mcp_otel.proxy.observing.peers import Peers
from mcp_otel.proxy.relay import splice
from mcp_otel.proxy.relay.messages import JsonObject, as_line, member
from mcp_otel.proxy.relay.relay import Relay, RelayedMessage, report_fault
from mcp_otel.proxy.relay.splice import Merge
from mcp_otel.telemetry.logs.verbosity import lowest_kept


def follows_hosts_level(call: Call) -> bool:
    """Whether the proxy asks for no logs unless the host has sent `logging/setLevel`.

    Before 2026-07-28 a server that was given no level sends what it likes. Any level of ours would
    change that, and under the session bridge the host is to get the logs that it got without us.
    """
    return call.server.settings.bridge == "session" and call.message.session is not None


class ProxiedRequest:
    """One request that the proxy serves, in an asyncio task of its own.

    `awaited` is shared by all of them. It maps each id that the server must answer to its request.
    """

    def __init__(
        self,
        call: Call,
        relayed: RelayedMessage,
        relay: Relay,
        peers: Peers,
        awaited: "dict[Any, ProxiedRequest]",
    ) -> None:
        self.call, self._relayed = call, relayed
        self._relay, self._peers, self._awaited = relay, peers, awaited
        self.server_id: Any = relayed.body["id"]
        self.context: Context | None = None
        self._response: RelayedMessage | None = None
        self._answer: asyncio.Future[JsonObject] | None = None
        self._preset_ids: Callable[[], None] = lambda: None
        call.amend(send=self._notify)

    @property
    def level(self) -> int:
        """The lowest level that this request has opted in to."""
        return self.call.listener.level if self.call.listener else NEVER

    async def start(self, on_end: Callable[[], object]) -> None:
        """Begin to serve. The request is passed on now, unless a model must answer first."""
        has_rounds = self.call.message.protocol >= protocol.MODERN
        has_rounds = has_rounds and fallbacks.are_on(self.call.server)
        if self.server_id in self._peers.own_ids:  # A request of the proxy's has the host's id.
            self.server_id = self._peers.own_ids.new()
        elif not has_rounds and not self._takes_meta():
            self._relayed.forward(self._additions(Merge()))
        elif not has_rounds and (chosen := trace_context.choose(self.call)):
            self._relayed.forward(self._additions(chosen[1]))
            self._preset_ids = chosen[0]
        self.task = asyncio.create_task(self._serve(has_rounds, on_end))
        await asyncio.sleep(0)
        self._relayed.hold()

    async def take(self, response: RelayedMessage) -> None:
        """Pass the response on, after any log messages, unless it leads to another round."""
        result = response.body.get("result")
        asks = isinstance(result, dict) and not tasks.MAY_ASK.isdisjoint(result)
        # Only the per-request bridge queues log messages, which must precede the response.
        may_have_logs = self.level != NEVER and self.call.server.settings.bridge != "session"
        is_plain = not may_have_logs and self.server_id == self._relayed.body["id"]
        self._response = response
        self._peers.own_ids.takes(self.server_id)
        if is_plain and not (asks or self.call.refusal):
            response.forward()  # The host need not wait for the telemetry.
        self.settle(response.body)
        await asyncio.sleep(0)
        response.hold()

    def settle(self, outcome: JsonObject | ServerExited) -> None:
        """End the wait for the server."""
        if self._answer and not self._answer.done():
            if isinstance(outcome, ServerExited):
                self._answer.set_exception(outcome)
            else:
                self._answer.set_result(outcome)

    async def _serve(self, has_rounds: bool, on_end: Callable[[], object]) -> None:
        call = self.call
        try:
            handler = partial(self._round, call.message.params)
            if has_rounds:
                handler = partial(fallbacks.in_rounds, call, self._round)
            self._preset_ids()
            result = await serving.serve(call, handler, lambda result: result)
            self._respond(result)
        except (RelayedError, ServerExited, ProcessEnded):
            self._respond(None)
        except RpcError as refusal:
            self._refuse(refusal)
        except Exception as error:
            report_fault(error)
            self._relayed.forward()
            self._respond(None)
        finally:
            self._awaited.pop(self.server_id, None)
            on_end()

    async def _round(self, params: Json) -> Json:
        call, is_retry = self.call, self._answer is not None
        self.context, self._response = copy_context(), None
        self._answer = asyncio.get_running_loop().create_future()
        if is_retry or not self._relayed.is_settled:
            self._send(params, is_retry=is_retry)
        self._awaited[self.server_id] = self
        try:
            response = await self._answer
        except ServerExited:
            self._learn_name(is_served=True)
            raise
        finally:
            self._awaited.pop(self.server_id, None)
        self._learn_name(is_served=not answers.lacks_name(response))
        if self._relay.has_host_left and (
            member(response.get("error"), "code", int) == protocol.CONNECTION_CLOSED
        ):
            raise ProcessEnded  # An SDK answers so to what is in flight as its input ends.
        result = answers.result_of(response)
        if result.get("isError") is True:
            call.note_caught(answers.error_behind(call, result))
        if not call.message.is_served_method:
            self._peers.note_served(call.message.method)
        return result

    def _send(self, params: Json, *, is_retry: bool) -> None:
        raw = self._relayed.raw
        if params is not self.call.message.params:
            raw = splice.merged(raw, Merge(params=params))
        if changes := self._additions(trace_context.carrier()):
            raw = splice.merged(raw, changes)
        if is_retry:
            self.server_id = self._peers.own_ids.new()
        if self.server_id != self._relayed.body["id"]:
            raw = splice.merged(raw, Merge(id=self.server_id))
        self._relayed.replace(raw)

    def _takes_meta(self) -> bool:
        is_standard = self.call.method in protocol.CLIENT_METHODS
        return is_standard and trace_context.has_meta(self._relayed.body)

    def _additions(self, meta: Merge) -> Merge | None:
        call, message, changes = self.call, self.call.message, Merge()
        follows_host, kept = follows_hosts_level(call), lowest_kept(call.server.settings)
        if message.method == "logging/setLevel" and (
            level := parse_level(message.params.get("level"))
        ):
            lowest = min(kept, LEVELS[level] if follows_host else NEVER)
            if lowest != LEVELS[level]:
                changes["level"] = level_of_number(lowest)
        if self._takes_meta():
            asked = message.meta.get(LOG_LEVEL_KEY)
            # A level that is not valid is the server's to refuse.
            is_valid = asked is None or parse_level(asked)
            if is_valid and message.method != protocol.LISTEN and not follows_host:
                lowest = min(kept, opt_in.threshold(call))
                meta[LOG_LEVEL_KEY] = level_of_number(lowest)
            if fallbacks.CAPABILITIES_KEY in message.meta and fallbacks.are_on(call.server):
                declared = message.meta[fallbacks.CAPABILITIES_KEY]
                meta[fallbacks.CAPABILITIES_KEY] = fallbacks.widened(call.server, declared)
            changes["_meta"] = meta
        return Merge(params=changes) if changes else None

    @guarded
    def _learn_name(self, *, is_served: bool) -> None:
        """Learn from the answer whether a name is served, where the host has listed no names."""
        call = self.call
        if call.confirm_name and not call.is_unserved:
            if not is_served:
                call.note_unserved()
            elif self._peers.admits(call.message.params["name"]):
                call.confirm_name()

    def _respond(self, result: Json | None) -> None:
        response = self._response
        if response and not response.is_settled:
            raw, given = response.raw, response.body.get("result")
            if result is not None and isinstance(given, dict) and result is not given:
                raw = splice.merged(raw, Merge(result=result))
            if self.server_id != self._relayed.body["id"]:
                raw = answers.with_id_of(self._relayed.raw, raw)
            response.replace(raw)

    def _refuse(self, refusal: RpcError) -> None:
        line = answers.line_for(self._relayed.raw, refusal)
        if self._response:
            self._response.replace(line)
        else:
            self._relayed.drop()
            self._relay.to_host.write(line)

    async def _notify(self, level: str, data: Any, logger: str | None) -> None:
        params = {"level": level, "data": data} | ({"logger": logger} if logger else {})
        self._relay.to_host.write(as_line({"method": "notifications/message", "params": params}))
