"""Tell the relay's messages apart, and keep track of the requests that have no response yet."""

from contextlib import suppress
from time import perf_counter
from typing import Any

from mcp_otel.calls import name_lists
from mcp_otel.calls.call import Call
from mcp_otel.calls.server import lifecycle, opt_in, serving, tasks
from mcp_otel.calls.server.outgoing import fallbacks
from mcp_otel.calls.server.tools import catalog
from mcp_otel.core import names, protocol
from mcp_otel.core.levels import NEVER
from mcp_otel.core.protocol import Json
from mcp_otel.process import proxy_announcement
from mcp_otel.process.runtime import runtime
from mcp_otel.proxy.observing import answers, log_notifications
from mcp_otel.proxy.observing.answers import ProcessEnded, RelayedError, ServerExited
from mcp_otel.proxy.observing.output.recorder import OutputRecorder
from mcp_otel.proxy.observing.own_ids import OwnIds
from mcp_otel.proxy.observing.peers import Peers
from mcp_otel.proxy.observing.proxied_request import ProxiedRequest
from mcp_otel.proxy.observing.questions import Questions
from mcp_otel.proxy.observing.sampling_policy import Policy
from mcp_otel.proxy.observing.server_start import ServerStart
from mcp_otel.proxy.relay.messages import JsonObject, as_line, member
from mcp_otel.proxy.relay.relay import Relay, RelayedMessage
from mcp_otel.proxy.relay.splice import Merge
from mcp_otel.telemetry import in_flight

MAX_IN_FLIGHT = 10_000
_ID_TYPES = (str, int, float)
_LIST_CHANGES = {f"notifications/{kind}/list_changed": kind for kind in name_lists.KINDS.values()}
_FIRST_WINDOWS_CRASH_STATUS = 2**31


class Observer:
    """Sees every message that the relay passes, and records the requests among them."""

    def __init__(
        self, relay: Relay, name: str | None, fallback_name: str, launched_s: float
    ) -> None:
        self._relay = relay
        self._proxied: dict[Any, ProxiedRequest] = {}
        """The requests that are being recorded, by the host's id."""
        self._awaited: dict[Any, ProxiedRequest] = {}
        """The requests that wait for the server's response, by the id that the server got."""
        self._deferred: dict[Any, Call] = {}
        """The requests that are recorded only once they have ended. One kind is the handshake,
        whose answer names the server. The other is any request to an instrumented server, which
        the proxy records only if that server dies before it can."""
        self._own_ids = OwnIds(self._proxied, self._deferred)
        self._peers = Peers(name, fallback_name, self._own_ids)
        self._refused_handshakes: list[tuple[Call, JsonObject, float]] = []
        self._questions = Questions(relay.to_server)
        self._session_level = log_notifications.SessionLevel(relay.to_server, self._own_ids)
        self._output = OutputRecorder()
        self._start = ServerStart(
            self._peers.server, name is not None, launched_s, self._output.last_said
        )
        self._is_instrumented = False
        self._policy = Policy(relay, self._peers)
        self.is_strict = self._policy.is_strict

    async def from_host(self, message: RelayedMessage) -> None:
        body = message.body
        method, has_id = body.get("method"), type(body.get("id")) in _ID_TYPES
        if has_id and type(method) is str:
            self._start.take_request()
            await self._take_request(message)
        elif has_id and method is None:
            await self._questions.take(message)
        elif method == protocol.CANCELLATION:
            self._cancel(message)
        elif method == "notifications/initialized" and self._needs_set_level():
            message.forward()
            self._session_level.ask_for(NEVER)

    async def from_server(self, message: RelayedMessage) -> None:
        body = message.body
        method, has_id = body.get("method"), type(body.get("id")) in _ID_TYPES
        is_response = has_id and method is None
        if not message.raw.isascii():
            self._output.check_encoding(message.raw, self._idle_if_named)
        if self.is_strict and self._policy.is_misspelt(body):
            message.drop()
            self._refuse_unread(body["id"] if has_id else None, is_response="result" in body)
            return
        proxied = self._awaiting(body["id"]) if is_response else None
        # A result that a call waits for is screened as that call takes it.
        if not proxied or "error" in body or "params" in body:
            is_recorded = not self._is_instrumented
            is_question = has_id and is_recorded
            await self._policy.screen(message, is_recorded=is_recorded, is_question=is_question)
        if proxied:
            await proxied.take(message)
        elif is_response:
            await self._take_response(message)
        if is_response:
            self._start.take_response(
                is_result="result" in body, is_instrumented=self._is_instrumented
            )
        elif type(method) is not str or message.is_settled:
            return
        elif method == protocol.CANCELLATION and not has_id:
            await self._take_cancellation(member(body, "params", dict).get("requestId"))
        elif method == proxy_announcement.METHOD:
            message.drop()
            self._leave_recording_to_server()
        elif self._is_instrumented:
            if method == "notifications/message":
                log_notifications.filter_notification(message, self._working())
        elif has_id:
            proxied = self._only_working()
            call = proxied.call if proxied else self._peers.idle()
            await self._questions.ask(message, call, proxied.context if proxied else None)
        elif method == "notifications/message":
            await log_notifications.take_notification(message, self._working(), self._peers)
        elif method == protocol.PROGRESS:
            self._take_progress(member(body, "params", dict).get("progressToken"))
        elif method in tasks.NOTIFICATIONS:
            message.forward()
            lifecycle.take_task_notification(self._peers.server, member(body, "params", dict))
        elif kind := _LIST_CHANGES.get(method):
            catalog.of(self._peers.server).listed.discard(kind)

    def unread(self, head: bytes, tail: bytes) -> None:
        response = answers.from_edges(head, tail)
        if self.is_strict:
            self._refuse_unread(answers.id_at_edges(head, tail), is_response=response is not None)
        elif response:
            self._deferred.pop(response["id"], None)
            if proxied := self._awaiting(response["id"]):
                proxied.settle(response)

    def text(self, line: bytes, stream: str) -> None:
        self._start.take_line()
        if line.endswith(proxy_announcement.LINE):
            self._leave_recording_to_server()
        elif self._is_instrumented and _is_instrumented_record(line):
            self._output.remember(line)
        else:
            working = [] if self._is_instrumented else [each.call for each in self._working()]
            self._output.record(line, stream, working, self._idle_if_named())

    def signalled(self) -> None:
        self._output.flush()
        runtime.flush_soon()

    async def ended(self, status: int, *, was_asked: bool) -> None:
        self._output.close()
        await self._questions.end()
        await self._record_refused_handshakes()
        if status == 0:
            for request_id in [*self._proxied, *self._deferred]:
                await self._end_subscription(request_id)
        death = ServerExited(status)
        had_work = bool(self._proxied or self._deferred)
        has_host_left, cut_short = self._relay.has_host_left, len(self._awaited)
        fields = self._start.end(
            status, was_asked=was_asked, has_host_left=has_host_left, had_work=had_work
        )
        if not self._start.is_over:
            for call in [*self._deferred.values(), *(each.call for each in self._awaited.values())]:
                call.note_failed_start()
        if not was_asked:
            for proxied in list(self._awaited.values()):
                proxied.settle(death)
                await proxied.task
            # An instrumented server records its own open requests, unless it was killed.
            if not (self._is_instrumented and 0 <= status < _FIRST_WINDOWS_CRASH_STATUS):
                cut_short += len(self._deferred)
                for call in self._deferred.values():
                    await _record_ended(call, death)
            if fields:
                fields |= {names.CUT_SHORT: cut_short} if cut_short else {}
                self._output.record_exit(status, self._peers.idle(), fields)
        elif not self._is_instrumented:
            for call in self._deferred.values():
                await _record_ended(call, ProcessEnded())

    async def _take_request(self, message: RelayedMessage) -> None:
        request_id, call = message.body["id"], self._peers.request(message.body)
        if self.is_strict:
            self._policy.note_request(call.message.meta)
            call.amend(cancel_task=self._policy.cancel_task)
        is_full = len(self._proxied) + len(self._deferred) >= MAX_IN_FLIGHT
        if is_full or request_id in self._proxied or request_id in self._deferred:
            return
        is_deferred = self._is_instrumented or call.method in protocol.HANDSHAKE
        # A request with an id that the proxy is using needs another, so it cannot be deferred.
        if is_deferred and request_id not in self._own_ids:
            self._deferred[request_id] = call
            message.forward(None if self._is_instrumented else _widening(call))
            return
        if call.message.session and self._needs_set_level():
            await self._set_level_for(call)
        call.finish_with(self._output.finish)
        proxied = ProxiedRequest(call, message, self._relay, self._peers, self._awaited)
        self._proxied[request_id] = proxied
        await proxied.start(lambda: self._proxied.pop(request_id))

    async def _take_response(self, message: RelayedMessage) -> None:
        body = message.body
        if self._own_ids.takes(body["id"]):
            message.drop()
            self._session_level.note_answer()
        elif (call := self._deferred.pop(body["id"], None)) and not self._is_instrumented:
            message.forward()
            if "result" not in body and not self._peers.is_named:  # The host may try again.
                self._refused_handshakes[3:] = [(call, body, perf_counter() - call.started_s)]
                return
            if "result" in body:
                self._peers.learn(call, member(body, "result", dict))
            await self._record_refused_handshakes()
            await _record_ended(call, body)

    def _awaiting(self, response_id: Any) -> ProxiedRequest | None:
        """Return the request that a response answers. As in the official clients, "7" matches 7."""
        proxied = self._awaited.get(response_id)
        if not proxied and type(response_id) is str and response_id not in self._deferred:
            with suppress(ValueError):
                return self._awaited.get(int(response_id))
        return proxied

    def _refuse_unread(self, message_id: Any, *, is_response: bool) -> None:
        """Answer whichever side waits because of a message that was held back."""
        refusal = self._policy.unread_refusal()
        if is_response and (proxied := self._awaiting(message_id)):
            proxied.call.refuse(refusal)
            proxied.settle({"result": protocol.UNREAD})
        elif message_id is not None:
            if is_response:
                self._deferred.pop(message_id, None)
            waiting = self._relay.to_host if is_response else self._relay.to_server
            waiting.write(as_line({"id": message_id, "error": vars(refusal.error)}))

    async def _take_cancellation(self, request_id: Any) -> None:
        """End the question, or on 2026-07-28 the subscription, that the server has cancelled."""
        self._questions.cancel(request_id)
        if type(request_id) in _ID_TYPES:
            await self._end_subscription(request_id)

    async def _end_subscription(self, request_id: Any) -> None:
        proxied, deferred = self._awaiting(request_id), self._deferred.get(request_id)
        if proxied and proxied.call.method == protocol.LISTEN:
            proxied.settle({"result": protocol.UNREAD})
            await proxied.task
        elif deferred and deferred.method == protocol.LISTEN:
            del self._deferred[request_id]

    async def _record_refused_handshakes(self) -> None:
        while self._refused_handshakes:
            call, response, took_s = self._refused_handshakes.pop(0)
            call.backdate(took_s)
            await _record_ended(call, response)

    def _cancel(self, message: RelayedMessage) -> None:
        params = member(message.body, "params", dict)
        if type(request_id := params.get("requestId")) not in _ID_TYPES:
            return
        self._deferred.pop(request_id, None)
        if proxied := self._proxied.get(request_id):
            is_renamed = proxied.server_id != request_id
            message.forward(
                Merge(params=Merge(requestId=proxied.server_id)) if is_renamed else None
            )
            proxied.call.note_cancellation(params.get("reason"))
            proxied.task.cancel()
            self._awaited.pop(proxied.server_id, None)

    def _take_progress(self, token: object) -> None:
        for proxied in self._proxied.values() if token is not None else ():
            if proxied.call.message.meta.get("progressToken") == token:
                proxied.call.note_progress()

    def _needs_set_level(self) -> bool:
        is_left_to_host = self._peers.server.settings.bridge == "session"
        return self._peers.takes_set_level and not (is_left_to_host or self._is_instrumented)

    async def _set_level_for(self, call: Call) -> None:
        levels = [opt_in.threshold(call), *(proxied.level for proxied in self._working())]
        # The host's own `logging/setLevel` is passed on with the operator's level.
        self._session_level.ask_for(NEVER if call.method == "logging/setLevel" else min(levels))
        if not self._proxied:  # A busy server may be waiting for a message that is behind this one.
            await self._session_level.wait()

    def _working(self) -> list[ProxiedRequest]:
        """Return the requests that a message from the server may belong to."""
        return [
            proxied for proxied in self._proxied.values() if proxied.call.method != protocol.LISTEN
        ]

    def _idle_if_named(self) -> Call | None:
        return self._peers.idle() if self._peers.is_named else None

    def _only_working(self) -> ProxiedRequest | None:
        working = self._working()
        return working[0] if len(working) == 1 and not self._is_instrumented else None

    def _leave_recording_to_server(self) -> None:
        self._is_instrumented = True
        for proxied in self._proxied.values():
            in_flight.remove(proxied.call)  # The request is then not recorded when it ends.


async def _record_ended(call: Call, outcome: JsonObject | BaseException) -> None:
    async def handler() -> Json:
        if not isinstance(outcome, BaseException):
            return answers.result_of(outcome)
        if call.confirm_name:
            call.confirm_name()
        raise outcome

    with suppress(RelayedError, ServerExited, ProcessEnded):
        await serving.serve(call, handler, lambda result: result)


def _widening(call: Call) -> Merge | None:
    """Offer the server what will be answered in the host's place."""
    server, params = call.server, call.message.params
    if call.method != "initialize" or not (params and fallbacks.are_on(server)):
        return None
    declared = params.get("capabilities")
    meta = Merge({protocol.DECLARED_KEY: declared})
    return Merge(params=Merge(capabilities=fallbacks.widened(server, declared), _meta=meta))


def _is_instrumented_record(line: bytes) -> bool:
    """Whether an instrumented server has recorded this line of its stderr itself."""
    return line.startswith(b'{"timestamp"') or runtime.settings.log_format == "console"
