"""JSON-RPC with one server, noting what a host should never have been sent.

No MCP SDK is used: a client would hide the very faults that this looks for.
"""

import itertools
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from mcp_otel.wire.child import MAX_LINE_BYTES, ServerProcess
from mcp_otel.wire.messages import JsonObject, as_line, parse_message

_SAMPLES = 3
_SAMPLE_BYTES = 4096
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
class Sightings:
    """How many lines of one kind came, and the start of the first few."""

    count: int = 0
    samples: list[str] = field(default_factory=list)

    def add(self, line: bytes) -> None:
        self.count += 1
        if len(self.samples) < _SAMPLES:
            text = line[:_SAMPLE_BYTES].rstrip(b"\r\n").decode(errors="backslashreplace")
            self.samples.append(text if text.strip() else "(an empty line)")


class Connection(ABC):
    """One request at a time. All of the server's answers together must come within `timeout_s`."""

    def __init__(self, timeout_s: float) -> None:
        self.junk = Sightings()
        self.unrequested_logs = Sightings()
        self.requested_logs = Sightings()
        self.asked: set[str] = set()
        """The methods of the server's own requests."""
        self._deadline_s = time.monotonic() + timeout_s
        self._ids = itertools.count(1)
        self._answers = itertools.count(1)
        self._changed = threading.Condition()
        self._pending_id: int | None = None
        self._opted_in = False
        self._response: JsonObject | None = None
        self._stopped_by: str | None = None

    def request(self, method: str, params: JsonObject, *, opted_in: bool = False) -> JsonObject:
        """Return the response, be it a result or an error, or raise `NoAnswer`."""
        with self._changed:
            self._pending_id, self._opted_in, self._response = next(self._ids), opted_in, None
            self._send({"id": self._pending_id, "method": method, "params": params})
            self._changed.wait_for(lambda: self._response or self._stopped_by, self._left_s())
            if self._response is None:
                raise NoAnswer(method, self._stopped_by or "timeout")
            return self._response

    def notify(self, method: str) -> None:
        self._send({"method": method})

    @abstractmethod
    def end(self) -> None:
        """Let go of the server."""

    @abstractmethod
    def _send(self, message: JsonObject) -> None:
        """Send a message. For a request, return without waiting."""

    def _left_s(self) -> float:
        return max(0.001, self._deadline_s - time.monotonic())

    def _stop(self, cause: str) -> None:
        with self._changed:
            self._stopped_by = self._stopped_by or cause
            self._changed.notify_all()

    def _receive(self, line: bytes) -> JsonObject | None:
        """Take in one message, and return the reply to it if it is a request."""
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
            elif "method" not in message and self._is_awaited(message):
                self._settle(message)
        return None

    def _settle(self, response: JsonObject) -> None:
        with self._changed:
            self._response, self._pending_id, self._opted_in = response, None, False
            self._changed.notify_all()

    def _is_awaited(self, response: JsonObject) -> bool:
        # A server that cannot read a request refuses it under no id, and only one is in flight.
        unaddressed = response.get("id") is None and "error" in response
        return self._pending_id is not None and (
            unaddressed or response.get("id") == self._pending_id
        )

    def _answer(self, request: JsonObject) -> JsonObject | None:
        if next(self._answers) > _MAX_ANSWERS or not isinstance(request["id"], str | int):
            return None
        method = str(request["method"])
        self.asked = self.asked | {method}
        return {"id": request["id"], **_ANSWERS.get(method, _DECLINED)}


class StdioConnection(Connection):
    """Starts the server, with `variables` on top of our environment."""

    def __init__(self, command: list[str], variables: dict[str, str], timeout_s: float) -> None:
        super().__init__(timeout_s)
        self.process = ServerProcess(command, variables, self._on_line, lambda: self._stop("ended"))

    def end(self) -> None:
        self.process.end()

    def _send(self, message: JsonObject) -> None:
        self.process.send(as_line(message))

    def _on_line(self, line: bytes) -> bytes | None:
        reply = self._receive(line)
        return as_line(reply) if reply else None
