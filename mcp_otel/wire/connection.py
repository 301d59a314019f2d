"""JSON-RPC with one stdio server, noting what a host should never have been sent.

No MCP SDK is used: a client would hide the very faults that this looks for.
"""

import itertools
import json
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from mcp_otel.wire.child import MAX_LINE_BYTES, ServerProcess

_SAMPLES = 3
_SAMPLE_BYTES = 4096
_MAX_ANSWERS = 1000
_METHOD_NOT_FOUND = -32601

JsonObject = dict[str, Any]


class NoAnswer(Exception):
    """A request that got no response. `cause` is `timeout`, `ended` or `overlong`."""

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


class Connection:
    """Starts the server. All of its answers together must come within `timeout_s`."""

    def __init__(self, command: list[str], timeout_s: float) -> None:
        self.junk = Sightings()
        self.unrequested_logs = Sightings()
        self.requested_logs = Sightings()
        self._deadline_s = time.monotonic() + timeout_s
        self._ids = itertools.count(1)
        self._answers = itertools.count(1)
        self._changed = threading.Condition()
        self._pending_id: int | None = None
        self._opted_in = False
        self._response: JsonObject | None = None
        self._stopped_by: str | None = None
        self.process = ServerProcess(command, self._on_line, lambda: self._stop("ended"))

    def request(self, method: str, params: JsonObject, *, opted_in: bool = False) -> JsonObject:
        """Return the response, be it a result or an error, or raise `NoAnswer`."""
        with self._changed:
            self._pending_id, self._opted_in, self._response = next(self._ids), opted_in, None
            self.process.send(_line(id=self._pending_id, method=method, params=params))
            self._changed.wait_for(
                lambda: self._response or self._stopped_by, self._deadline_s - time.monotonic()
            )
            if self._response is None:
                raise NoAnswer(method, self._stopped_by or "timeout")
            return self._response

    def notify(self, method: str) -> None:
        self.process.send(_line(method=method))

    def _stop(self, cause: str) -> None:
        with self._changed:
            self._stopped_by = self._stopped_by or cause
            self._changed.notify_all()

    def _on_line(self, line: bytes) -> bytes | None:
        if len(line) > MAX_LINE_BYTES:
            self._stop("overlong")
        if self._stopped_by == "overlong":
            return None
        message = _parse(line)
        if message is None:
            self.junk.add(line)
            # Text printed without a newline spoils the next message. Reading that message anyway
            # keeps one fault from also being reported as a hang.
            starts = (line.find(b'{"jsonrpc"'), line.find(b'{"'))
            message = next(filter(None, (_parse(line[at:]) for at in starts if at > 0)), None)
        if message is None:
            return None
        if "method" in message and "id" in message:
            return self._answer(message)
        with self._changed:
            if message.get("method") == "notifications/message":
                (self.requested_logs if self._opted_in else self.unrequested_logs).add(line)
            elif "method" not in message and self._is_awaited(message):
                self._response, self._pending_id, self._opted_in = message, None, False
                self._changed.notify_all()
        return None

    def _is_awaited(self, response: JsonObject) -> bool:
        # A server that cannot read a request refuses it under no id, and only one is in flight.
        unaddressed = response.get("id") is None and "error" in response
        return self._pending_id is not None and (
            unaddressed or response.get("id") == self._pending_id
        )

    def _answer(self, request: JsonObject) -> bytes | None:
        if next(self._answers) > _MAX_ANSWERS or not isinstance(request["id"], str | int):
            return None
        if request["method"] == "ping":
            return _line(id=request["id"], result={})
        error = {"code": _METHOD_NOT_FOUND, "message": "mcp-otel check has no client features"}
        return _line(id=request["id"], error=error)


def parse_json(text: str) -> Any:
    """Read JSON as strictly as a host does, raising `ValueError` for NaN or deep nesting too."""
    try:
        return json.loads(text, parse_constant=_not_json)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _line(**members: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n"


def _parse(line: bytes) -> JsonObject | None:
    try:
        message = parse_json(line.decode())
    except ValueError:
        return None
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return None
    is_response = ("result" in message and "id" in message) != ("error" in message)
    return message if is_response or isinstance(message.get("method"), str) else None
