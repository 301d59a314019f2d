"""An MCP host that speaks raw JSON-RPC, so that tests see exactly what is on the wire."""

import itertools
import threading
from dataclasses import dataclass

LEGACY, MODERN = "2025-06-18", "2026-07-28"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
DEADLINE_S = 60
NO_LONG_WAIT_S = 8
"""An exit on a loaded machine. A single time-out of an exporter or of stderr would take 10 s."""
ANSWER = {
    "role": "assistant",
    "content": {"type": "text", "text": "four"},
    "model": "acme-large-2",
    "stopReason": "endTurn",
}


@dataclass
class Reply:
    message: dict
    logs: list
    """The log notifications that came between the request and its response."""

    @property
    def result(self):
        assert "result" in self.message, self.message
        return self.message["result"]

    @property
    def error(self):
        assert "error" in self.message, self.message
        return self.message["error"]

    @property
    def text(self):
        return self.result["content"][0]["text"]

    @property
    def said(self):
        """The messages in `logs`, however the SDK wraps them."""
        data = [params["data"] for params in self.logs]
        return [
            entry["msg"] if isinstance(entry, dict) and "msg" in entry else entry for entry in data
        ]


class Host:
    """A transport gives `transmit`, and calls `receive` with the id of the stream if it has one."""

    def __init__(self, revision=LEGACY, name="test-host", sampling=None):
        self.revision, self.name = revision, name
        self.elicitation = None
        """Set before the handshake: a function that returns the answer to an elicitation."""
        self.sampling = sampling
        """What to answer a sampling request with: {"result": ...} or {"error": ...}."""
        self.received = []
        self.asked = []
        self.gone = False
        self._responses, self._sent_at = {}, {}
        self._ids = itertools.count()
        self._changed = threading.Condition()

    def transmit(self, message):
        raise NotImplementedError

    def receive(self, message, stream=None):
        with self._changed:
            if "method" not in message:
                self._responses[message["id"]] = len(self.received)
            self.received.append((stream, message))
            self._changed.notify_all()
        if "method" in message and "id" in message:
            self.asked.append(message)
            is_for_a_person = message["method"] == "elicitation/create" and self.elicitation
            answer = {
                "sampling/createMessage": self.sampling,
                "elicitation/create": is_for_a_person and {"result": self.elicitation()},
                "roots/list": {"result": {"roots": []}},
                "ping": {"result": {}},
            }[message["method"]] or {"error": {"code": -32600, "message": "not supported"}}
            self.transmit({"jsonrpc": "2.0", "id": message["id"], **answer})

    def hang_up(self):
        with self._changed:
            self.gone = True
            self._changed.notify_all()

    def wait_for(self, condition):
        with self._changed:
            self._changed.wait_for(lambda: condition() or self.gone, DEADLINE_S)
            assert condition(), self.why_silent()

    def why_silent(self):
        return "the server never said it"

    @property
    def logs(self):
        return [
            message["params"]
            for _, message in self.received
            if message.get("method") == "notifications/message"
        ]

    def _about(self):
        capabilities = {"roots": {}} | ({"sampling": {}} if self.sampling else {})
        capabilities |= {"elicitation": {}} if self.elicitation else {}
        return {
            "protocolVersion": self.revision,
            "capabilities": capabilities,
            "clientInfo": {"name": self.name, "version": "1"},
        }

    def handshake(self):
        if self.revision == MODERN:
            self.capabilities = self.request("server/discover").result["capabilities"]
        else:
            self.capabilities = self.request("initialize", self._about()).result["capabilities"]
            self.notify("notifications/initialized")
        return self

    def notify(self, method, params=None):
        self.transmit({"jsonrpc": "2.0", "method": method, "params": params or {}})

    def send(self, method, params=None, *, level=None, meta=None):
        meta = dict(meta or {}) | ({LOG_LEVEL: level} if level else {})
        if self.revision == MODERN:
            about = self._about()
            about["clientCapabilities"] = about.pop("capabilities")
            meta = {f"io.modelcontextprotocol/{key}": value for key, value in about.items()} | meta
        request_id = next(self._ids)
        self._sent_at[request_id] = len(self.received)
        params = (params or {}) | ({"_meta": meta} if meta else {})
        self.transmit({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        return request_id

    def reply(self, request_id):
        self.wait_for(lambda: request_id in self._responses)
        end = self._responses[request_id]
        logs = [
            message["params"]
            for stream, message in self.received[self._sent_at[request_id] : end]
            if message.get("method") == "notifications/message" and stream in (None, request_id)
        ]
        return Reply(self.received[end][1], logs)

    def request(self, method, params=None, **options):
        return self.reply(self.send(method, params, **options))

    def start(self, tool, /, *, level=None, meta=None, **arguments):
        params = {"name": tool, "arguments": arguments}
        return self.send("tools/call", params, level=level, meta=meta)

    def call(self, tool, /, **options):
        return self.reply(self.start(tool, **options))
