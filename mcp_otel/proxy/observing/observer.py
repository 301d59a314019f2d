"""Tell the relay's messages apart, and keep track of the requests that have no response yet."""

from contextlib import suppress
from time import perf_counter
from typing import Any

from mcp_otel.calls.call import Call
from mcp_otel.calls.server import catalog, fallbacks, flight, opt_in, serving, tasks
from mcp_otel.core import protocol
from mcp_otel.core.levels import NEVER
from mcp_otel.core.protocol import Json
from mcp_otel.process import proxy_announcement
from mcp_otel.process.runtime import runtime
from mcp_otel.proxy.observing import answers, log_notifications
from mcp_otel.proxy.observing.answers import RelayedError, ServerExited
from mcp_otel.proxy.observing.calls import ProxiedRequest
from mcp_otel.proxy.observing.output.recorder import OutputRecorder
from mcp_otel.proxy.observing.peers import Peers
from mcp_otel.proxy.observing.questions import Questions
from mcp_otel.proxy.observing.sampling_policy import Policy
from mcp_otel.proxy.relay.launch import ending
from mcp_otel.proxy.relay.messages import JsonObject, as_line, member
from mcp_otel.proxy.relay.relay import Relay, RelayedMessage
from mcp_otel.proxy.relay.splice import Merge
from mcp_otel.telemetry import in_flight

MAX_IN_FLIGHT = 10_000
_IDS = (str, int, float)
_CANCELLED = "notifications/cancelled"
_LIST_CHANGES = {f"notifications/{kind}/list_changed": kind for kind in catalog.KINDS.values()}
_WINDOWS_FAULTS = 2**31


class Observer:
    """The `Observer` of a relay."""

    def __init__(self, relay: Relay, name: str | None, fallback_name: str) -> None:
        self._relay, self._peers = relay, Peers(name, fallback_name)
        self._calls: dict[Any, ProxiedRequest] = {}
        self._awaited: dict[Any, ProxiedRequest] = {}
        self._noted: dict[Any, Call] = {}
        """Requests that are served only once they have ended. The handshake is, as its answer
        names the server. So is all that an instrumented server dies of."""
        self._refused_openings: list[tuple[Call, JsonObject, float]] = []
        self._questions = Questions(relay.to_server)
        self._level, self._output = (
            log_notifications.SessionLevel(relay.to_server),
            OutputRecorder(),
        )
        self._is_instrumented = False
        self._policy = Policy(relay, self._peers)
        self.is_strict = self._policy.is_strict

    async def from_host(self, message: RelayedMessage) -> None:
        body = message.body
        method, has_id = body.get("method"), type(body.get("id")) in _IDS
        if has_id and type(method) is str:
            await self._take_request(message)
        elif has_id and method is None:
            await self._questions.take(message)
        elif method == _CANCELLED:
            self._cancel(message)
        elif method == "notifications/initialized" and self._needs_set_level():
            message.forward()
            self._level.ask_for(NEVER)

    async def from_server(self, message: RelayedMessage) -> None:
        body = message.body
        method, has_id = body.get("method"), type(body.get("id")) in _IDS
        is_response = has_id and method is None
        if self.is_strict and self._policy.is_misspelt(body):
            message.drop()
            self._refuse_unread(body["id"] if has_id else None, is_response="result" in body)
            return
        call = self._awaiting(body["id"]) if is_response else None
        if not call or "error" in body or "params" in body:  # Otherwise the call applies it.
            is_recorded = not self._is_instrumented
            is_question = has_id and is_recorded
            await self._policy.screen(message, is_recorded=is_recorded, is_question=is_question)
        if call:
            await call.take(message)
        elif is_response:
            await self._take_response(message)
        elif type(method) is not str or message.is_settled:
            return
        elif method == _CANCELLED and not has_id:
            await self._take_cancellation(member(body, "params", dict).get("requestId"))
        elif method == proxy_announcement.METHOD:
            message.drop()
            self._step_aside()
        elif self._is_instrumented:
            if method == "notifications/message":
                log_notifications.filter_notification(message, self._working())
        elif has_id:
            call = self._only_call()
            request = call.request if call else self._peers.idle()
            await self._questions.ask(message, request, call.context if call else None)
        elif method == "notifications/message":
            await log_notifications.take_notification(message, self._working(), self._peers)
        elif method in tasks.NOTIFICATIONS:
            message.forward()
            flight.take_task_notification(self._peers.server, member(body, "params", dict))
        elif kind := _LIST_CHANGES.get(method):
            catalog.of(self._peers.server).listed.discard(kind)

    def unread(self, head: bytes, tail: bytes) -> None:
        response = answers.from_edges(head, tail)
        if self.is_strict:
            self._refuse_unread(answers.id_at_edges(head, tail), is_response=response is not None)
        elif response:
            self._noted.pop(response["id"], None)
            if call := self._awaiting(response["id"]):
                call.settle(response)

    def text(self, line: bytes, stream: str) -> None:
        if line.endswith(proxy_announcement.LINE):
            self._step_aside()
        elif self._is_instrumented and _is_own_record(line):
            self._output.remember(line)
        else:
            call, peers = self._only_call(), self._peers
            request = call.request if call else peers.idle() if peers.is_named else None
            self._output.record(line, stream, request)

    def signalled(self) -> None:
        runtime.flush_soon()

    async def ended(self, status: int, *, was_asked: bool) -> None:
        self._output.flush()
        await self._questions.end()
        await self._serve_refused_openings()
        if status == 0:
            for request_id in [*self._calls, *self._noted]:
                await self._end_subscription(request_id)
        death = ServerExited(f"The server {ending(status)}.")
        had_work = bool(self._calls or self._noted)
        if not was_asked:
            for call in list(self._awaited.values()):
                call.settle(death)
                await call.task
            # Otherwise an instrumented server has had the time to record its requests.
            if not (self._is_instrumented and 0 <= status < _WINDOWS_FAULTS):
                for request in self._noted.values():
                    await _serve_ended(request, death)
            if status or had_work:
                self._output.record_exit(status, self._peers.idle())
        elif not self._is_instrumented:
            for request in self._noted.values():
                await _serve_ended(request, _ProcessEnded())

    async def _take_request(self, message: RelayedMessage) -> None:
        request_id, request = message.body["id"], self._peers.request(message.body)
        if self.is_strict:
            self._policy.note_request(request.message.meta)
            request.message.cancel_task = self._policy.cancel_task
        is_full = len(self._calls) + len(self._noted) >= MAX_IN_FLIGHT
        if is_full or request_id in self._calls or request_id in self._noted:
            return
        if self._is_instrumented or request.method in protocol.HANDSHAKE:
            self._noted[request_id] = request
            message.forward(None if self._is_instrumented else _widening(request))
            return
        if request.message.session and self._needs_set_level():
            await self._set_level_for(request)
        call = ProxiedRequest(request, message, self._relay, self._peers, self._awaited)
        self._calls[request_id] = call
        await call.start(lambda: self._calls.pop(request_id))

    async def _take_response(self, message: RelayedMessage) -> None:
        body = message.body
        if self._level.takes(body["id"]) or self._policy.takes(body["id"]):
            message.drop()
        elif (request := self._noted.pop(body["id"], None)) and not self._is_instrumented:
            message.forward()
            if "result" not in body and not self._peers.is_named:  # The host may try the other.
                self._refused_openings[3:] = [(request, body, perf_counter() - request.started_s)]
                return
            if "result" in body:
                self._peers.learn(request, member(body, "result", dict))
            await self._serve_refused_openings()
            await _serve_ended(request, body)

    def _awaiting(self, response_id: Any) -> ProxiedRequest | None:
        """The official clients take a response with the id "7" for one to their request 7."""
        call = self._awaited.get(response_id)
        if not call and type(response_id) is str and response_id not in self._noted:
            with suppress(ValueError):
                return self._awaited.get(int(response_id))
        return call

    def _refuse_unread(self, message_id: Any, *, is_response: bool) -> None:
        """Answer whichever side waits because of a message that was held back."""
        refusal = self._policy.unread_refusal()
        if is_response and (call := self._awaiting(message_id)):
            call.request.refusal = refusal
            call.settle({"result": protocol.UNREAD})
        elif message_id is not None:
            if is_response:
                self._noted.pop(message_id, None)
            waiting = self._relay.to_host if is_response else self._relay.to_server
            waiting.write(as_line({"id": message_id, "error": vars(refusal.error)}))

    async def _take_cancellation(self, request_id: Any) -> None:
        """The server gives up a question of its own, or on 2026-07-28 ends a subscription."""
        self._questions.cancel(request_id)
        if type(request_id) in _IDS:
            await self._end_subscription(request_id)

    async def _end_subscription(self, request_id: Any) -> None:
        call, noted = self._awaiting(request_id), self._noted.get(request_id)
        if call and call.request.method == protocol.LISTEN:
            call.settle({"result": protocol.UNREAD})
            await call.task
        elif noted and noted.method == protocol.LISTEN:
            del self._noted[request_id]

    async def _serve_refused_openings(self) -> None:
        while self._refused_openings:
            request, response, took_s = self._refused_openings.pop(0)
            request.started_s = perf_counter() - took_s
            await _serve_ended(request, response)

    def _cancel(self, message: RelayedMessage) -> None:
        params = member(message.body, "params", dict)
        if type(request_id := params.get("requestId")) not in _IDS:
            return
        self._noted.pop(request_id, None)
        if call := self._calls.get(request_id):
            is_renamed = call.server_id != request_id
            message.forward(Merge(params=Merge(requestId=call.server_id)) if is_renamed else None)
            call.request.cancel_reason = member(params, "reason", str)
            call.task.cancel()
            self._awaited.pop(call.server_id, None)

    def _needs_set_level(self) -> bool:
        return self._peers.takes_set_level and not self._is_instrumented

    async def _set_level_for(self, request: Call) -> None:
        levels = [opt_in.threshold(request), *(call.level for call in self._working())]
        # The host's own `logging/setLevel` is passed on with the operator's level.
        self._level.ask_for(NEVER if request.method == "logging/setLevel" else min(levels))
        if not self._calls:  # A busy server may be waiting for a message that is behind this one.
            await self._level.wait()

    def _working(self) -> list[ProxiedRequest]:
        """The requests that a message from the server may belong to."""
        return [call for call in self._calls.values() if call.request.method != protocol.LISTEN]

    def _only_call(self) -> ProxiedRequest | None:
        calls = self._working()
        return calls[0] if len(calls) == 1 and not self._is_instrumented else None

    def _step_aside(self) -> None:
        self._is_instrumented = True
        for call in self._calls.values():
            in_flight.remove(call.request)  # So it is not recorded when it ends.


class _ProcessEnded(SystemExit):
    """Ends a request as cancelled."""


async def _serve_ended(request: Call, outcome: JsonObject | BaseException) -> None:
    async def handler() -> Json:
        if not isinstance(outcome, BaseException):
            return answers.result_of(outcome)
        if request.confirm_name:
            request.confirm_name()
        raise outcome

    with suppress(RelayedError, ServerExited, _ProcessEnded):
        await serving.serve(request, handler, lambda result: result)


def _widening(request: Call) -> Merge | None:
    """Offer the server what will be answered in the host's place."""
    server, params = request.server, request.message.params
    if request.method != "initialize" or not (params and fallbacks.are_on(server)):
        return None
    declared = params.get("capabilities")
    meta = Merge({protocol.DECLARED_KEY: declared})
    return Merge(params=Merge(capabilities=fallbacks.widened(server, declared), _meta=meta))


def _is_own_record(line: bytes) -> bool:
    return line.startswith(b'{"timestamp"') or runtime.settings.log_format == "console"
