"""Apply the sampling policy to the server's messages that belong to no call or question.

Those are notifications, responses that match no request, and everything from an instrumented
server. Any server can claim to be instrumented, so that claim does not lift the policy.
"""

from typing import Any

from mcp_otel.calls.server import lifecycle, tasks
from mcp_otel.calls.server.outgoing import task_questions
from mcp_otel.core.protocol import INTERNAL_ERROR, SAMPLING
from mcp_otel.process.diagnostics import warn_once
from mcp_otel.proxy.observing import answers
from mcp_otel.proxy.observing.answers import RpcError
from mcp_otel.proxy.observing.peers import Peers
from mcp_otel.proxy.relay import splice
from mcp_otel.proxy.relay.messages import META, JsonObject, as_line, member
from mcp_otel.proxy.relay.relay import Relay, RelayedMessage
from mcp_otel.proxy.relay.splice import Merge

_CHECKED_KEYS = {key.casefold(): key for key in ("method", "params", *tasks.MAY_ASK)}
_UNREAD_MESSAGE = (
    "The proxy held back a message from the server that was too large, too deeply nested or too "
    "oddly spelt to check against the sampling policy."
)


class Policy:
    """Screens the server's messages. `is_strict` is true if the settings can refuse a request."""

    def __init__(self, relay: Relay, peers: Peers) -> None:
        self._relay, self._peers = relay, peers
        self._client_meta: JsonObject = {}
        settings = peers.server.settings
        self.is_strict = bool(
            settings.sampling in ("deny", "provider")
            or settings.sampling_limit
            or settings.on_deprecated == "error"
        )

    def note_request(self, meta: Any) -> None:
        """Keep the host's latest description of itself, which our own requests must carry."""
        keys = (f"{META}{key}" for key in ("protocolVersion", "clientInfo", "clientCapabilities"))
        self._client_meta = {key: meta[key] for key in keys if key in meta} or self._client_meta

    async def cancel_task(self, task_id: str) -> None:
        """Tell the server that the host will never answer this task."""
        request_id = self._peers.own_ids.new()
        params = {"taskId": task_id} | ({"_meta": self._client_meta} if self._client_meta else {})
        request = {"id": request_id, "method": "tasks/cancel", "params": params}
        self._relay.to_server.write(as_line(request))

    async def screen(
        self, message: RelayedMessage, *, is_recorded: bool, is_question: bool
    ) -> None:
        """Drop or replace a message that the policy refuses.

        With `is_question`, the message's own method is left for `Questions` to check.
        """
        body = message.body
        if body.get("method") == SAMPLING and not is_question:
            refusal = await self._refusal({"inputRequests": [body]}, is_recorded)
            if refusal:
                message.drop()
                if "id" in body:
                    self._relay.to_server.write(answers.line_for(message.raw, refusal))
                return
        if refusal := await self._refusal(member(body, "result", dict), is_recorded):
            self._refuse_response(message, refusal)
        elif refusal := await self._refusal(params := member(body, "params", dict), is_recorded):
            if "taskId" in params and "id" not in body:
                failed = dict(task_questions.as_failed(params, refusal))
                message.replace(splice.merged(message.raw, Merge(params=failed)))
            else:
                message.drop()

    def is_misspelt(self, body: JsonObject) -> bool:
        """Whether a key differs only in case from one that we check. Go's JSON would accept it."""
        parts = (body.get("result"), body.get("params"))
        states = [state for part in parts for _, state in task_questions.states_in(part)]
        questions = [
            each for state in states for each in task_questions.questions_in(state).values()
        ]
        keys = (key for each in (body, *states, *questions) for key in each)
        return any(_CHECKED_KEYS.get(key.casefold(), key) != key for key in keys)

    def unread_refusal(self) -> RpcError:
        """Tell the operator that a message was held back, and return the error that answers it."""
        warn_once(_UNREAD_MESSAGE)
        return RpcError(INTERNAL_ERROR, _UNREAD_MESSAGE)

    async def _refusal(self, shown: JsonObject, is_recorded: bool) -> Any:
        if tasks.MAY_ASK.isdisjoint(shown):
            return None
        idle = self._peers.idle()
        refusal, refused_tasks = lifecycle.screen(idle, shown, is_recorded=is_recorded)
        for task_id in refused_tasks:
            await self.cancel_task(task_id)
        return refusal

    def _refuse_response(self, message: RelayedMessage, refusal: RpcError) -> None:
        message.drop()
        if "id" in message.body:
            message.replace(answers.line_for(message.raw, refusal))
