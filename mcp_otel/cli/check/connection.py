"""A JSON-RPC client for `check`, which records what a server should not have sent to a host.

It uses no MCP SDK, because an SDK's client would hide the faults that `check` looks for.
"""

import itertools
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mcp_otel.cli.check.child import MAX_LINE_BYTES, ServerProcess
from mcp_otel.cli.check.parsing import parse_message
from mcp_otel.proxy.relay.messages import JsonObject, as_line

EMPTY_LINE = "(an empty line)"
_MAX_SAMPLES = 3
_MAX_SAMPLE_BYTES = 4096
_MAX_ANSWERS = 1000
_DECLINED = {"error": {"code": -32601, "message": "mcp-otel check has no client features"}}
_ANSWERS: dict[str, JsonObject] = {
    "ping": {"result": {}},
    "elicitation/create": {"result": {"action": "decline"}},
}


class NoAnswer(Exception):
    """A request that got no response. `cause` is `timeout`, `ended`, `overlong` or a sentence."""

    def __init__(self, method: str, cause: str) -> None:
        super().__init__(method, cause)
        self.method, self.cause = method, cause


@dataclass
class LineSamples:
    """A count of the lines of one kind, and the start of the first few."""

    limit: int = _MAX_SAMPLES
    count: int = 0
    samples: list[str] = field(default_factory=list)

    def add(self, line: bytes) -> None:
        self.count += 1
        if len(self.samples) < self.limit:
            text = line[:_MAX_SAMPLE_BYTES].rstrip(b"\r\n").decode(errors="backslashreplace")
            self.samples.append(text if text.strip() else EMPTY_LINE)


class Connection(ABC):
    """Sends one request at a time. `timeout_s` limits the whole connection, not each request."""

    def __init__(self, timeout_s: float) -> None:
        self.junk = LineSamples()
        self.unrequested_logs = LineSamples()
        self.requested_logs = LineSamples()
        self.server_requests: set[str] = set()
        """The methods of the requests that the server sent to us."""
        self._deadline_s = time.monotonic() + timeout_s
        self._ids = itertools.count(1)
        self._answers = itertools.count(1)
        self._changed = threading.Condition()
        self._pending_id: int | None = None
        self._opted_in = False
        self._response: JsonObject | None = None
        self._stopped_by: str | None = None

    def request(self, method: str, params: JsonObject, *, opted_in: bool = False) -> JsonObject:
        """Return the response, whether it is a result or an error, or raise `NoAnswer`."""
        with self._changed:
            self._pending_id, self._opted_in, self._response = next(self._ids), opted_in, None
            self._send({"id": self._pending_id, "method": method, "params": params})
            self._changed.wait_for(lambda: self._response or self._stopped_by, self._remaining_s())
            if self._response is None:
                raise NoAnswer(method, self._stopped_by or "timeout")
            return self._response

    def notify(self, method: str) -> None:
        self._send({"method": method})

    def interrupt(self) -> None:
        """Stop waiting for answers. Any thread may call this."""
        self._stop("it was interrupted")

    @abstractmethod
    def end(self) -> None:
        """End the session or the server's process."""

    @abstractmethod
    def _send(self, message: JsonObject) -> None:
        """Send a message. For a request, return without waiting."""

    def _remaining_s(self) -> float:
        return max(0.001, self._deadline_s - time.monotonic())

    def _stop(self, cause: str) -> None:
        with self._changed:
            self._stopped_by = self._stopped_by or cause
            self._changed.notify_all()

    def _receive(self, line: bytes) -> JsonObject | None:
        """Handle one message from the server. If it is a request, return the reply to send."""
        if len(line) > MAX_LINE_BYTES:
            self._stop("overlong")
        if self._stopped_by == "overlong":
            return None
        message = parse_message(line)
        if message is None:
            self.junk.add(line)
            # Text printed without a newline spoils the next message. Reading that message anyway
            # keeps one fault from also being reported as a hang.
            starts = (line.find(b'{"jsonrpc"'), line.find(b'{"'))
            message = next(
                filter(None, (parse_message(line[at:]) for at in starts if at > 0)), None
            )
        if message is None:
            return None
        if "method" in message and "id" in message:
            return self._answer(message)
        with self._changed:
            if message.get("method") == "notifications/message":
                (self.requested_logs if self._opted_in else self.unrequested_logs).add(line)
            elif "method" not in message and self._answers_pending_request(message):
                self._set_response(message)
        return None

    def _set_response(self, response: JsonObject) -> None:
        with self._changed:
            self._response, self._pending_id, self._opted_in = response, None, False
            self._changed.notify_all()

    def _answers_pending_request(self, response: JsonObject) -> bool:
        # An error without an id answers a request that the server could not parse. Only one request
        # is in flight, so the error belongs to that one.
        unaddressed = response.get("id") is None and "error" in response
        return self._pending_id is not None and (
            unaddressed or response.get("id") == self._pending_id
        )

    def _answer(self, request: JsonObject) -> JsonObject | None:
        if next(self._answers) > _MAX_ANSWERS or not isinstance(request["id"], str | int):
            return None
        method = str(request["method"])
        self.server_requests = self.server_requests | {method}
        return {"id": request["id"], **_ANSWERS.get(method, _DECLINED)}


class StdioConnection(Connection):
    """A connection to a server that it starts."""

    def __init__(
        self,
        command: list[str],
        env: Mapping[str, str],
        timeout_s: float,
        cwd: Path | None = None,
        junk_samples: int = _MAX_SAMPLES,
    ) -> None:
        super().__init__(timeout_s)
        self.junk.limit = junk_samples
        self.process = ServerProcess(command, env, cwd, self._on_line, lambda: self._stop("ended"))

    def end(self) -> None:
        self.process.end()

    def _send(self, message: JsonObject) -> None:
        self.process.send(as_line(message))

    def _on_line(self, line: bytes) -> bytes | None:
        reply = self._receive(line)
        return as_line(reply) if reply else None
