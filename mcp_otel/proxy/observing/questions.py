"""Handle the server's requests to the host: check and record each, then relay or answer it."""

import asyncio
from contextvars import Context
from typing import Any

from mcp_otel.calls.call import Call
from mcp_otel.calls.server.outgoing import to_client
from mcp_otel.core.protocol import ELICITATION, SAMPLING, Json
from mcp_otel.proxy.observing import answers, trace_context
from mcp_otel.proxy.observing.answers import RelayedError, RpcError
from mcp_otel.proxy.relay.messages import JsonObject, member
from mcp_otel.proxy.relay.pipes import PipeWriter
from mcp_otel.proxy.relay.relay import RelayedMessage, report_fault
from mcp_otel.proxy.relay.splice import Merge

MAX_OPEN_QUESTIONS = 1024


class Questions:
    """The server's requests that the host has not answered yet, by their ids."""

    def __init__(self, to_server: PipeWriter) -> None:
        self._to_server = to_server
        self._answers: dict[Any, asyncio.Future[JsonObject]] = {}
        self._tasks: dict[asyncio.Task[None], Any] = {}

    async def ask(self, message: RelayedMessage, call: Call, context: Context | None) -> None:
        """Pass a request of the server's on, or answer it, as part of the host's given call."""
        if len(self._tasks) >= MAX_OPEN_QUESTIONS:
            next(iter(self._tasks)).cancel()
        task = asyncio.create_task(self._ask(message, call), context=context and context.copy())
        self._tasks[task] = message.body["id"]
        task.add_done_callback(self._tasks.pop)
        await asyncio.sleep(0)
        message.hold()

    async def take(self, response: RelayedMessage) -> None:
        """Pass the host's response on."""
        response.forward()
        answer = self._answers.pop(response.body["id"], None)
        if answer and not answer.done():
            answer.set_result(response.body)
            await asyncio.sleep(0)

    def cancel(self, request_id: Any) -> None:
        """Stop waiting for the answer to a request that the server has cancelled."""
        for task in [task for task, asked in self._tasks.items() if asked == request_id]:
            task.cancel()

    async def end(self) -> None:
        """Cancel every open request, because the server has exited."""
        for task in self._tasks:
            task.cancel()
        await asyncio.sleep(0)

    async def _ask(self, message: RelayedMessage, call: Call) -> None:
        body = message.body
        method, params = body["method"], member(body, "params", dict)

        async def send() -> Json:
            has_span = method in (SAMPLING, ELICITATION)
            meta = trace_context.carrier() if has_span and trace_context.has_meta(body) else None
            message.forward(Merge(params=Merge(_meta=meta)) if meta else None)
            answer = self._answers[body["id"]] = asyncio.get_running_loop().create_future()
            try:
                return answers.result_of(await answer)
            finally:
                self._answers.pop(body["id"], None)

        outcome: Json | RpcError
        try:
            outcome = await to_client.ask(call, method, params, send, lambda result: result)
        except RelayedError:
            return
        except RpcError as refusal:
            outcome = refusal
        except Exception as error:
            report_fault(error)
            message.forward()
            return
        if not message.is_settled:
            message.drop()
            self._to_server.write(answers.line_for(message.raw, outcome))
