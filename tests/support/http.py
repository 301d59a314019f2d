"""Hosts for Streamable HTTP and for the older SSE transport."""

import http.client
import json
import socket
import threading
from contextlib import suppress

from tests.support.host import DEADLINE_S, MODERN, Host


def events(response):
    for line in response:
        if line.startswith(b"data:") and line[5:].strip():
            yield line[5:].strip().decode()


class HttpHost(Host):
    def __init__(self, port, path="/mcp", headers=None, **options):
        super().__init__(**options)
        self.headers = headers or {}
        self.port, self.path = port, path
        self.session_id = None
        self.sockets = {}

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE_S)

    def transmit(self, message):
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": self.revision,
        }
        if self.session_id:
            headers["Mcp-Session-Id"] = self.session_id
        if self.revision == MODERN and "method" in message:
            headers["Mcp-Method"] = message["method"]
            if name := message["params"].get("name"):
                headers["Mcp-Name"] = name
        connection = self.connect()
        connection.request("POST", self.path, json.dumps(message), headers | self.headers)
        if "method" in message and "id" in message:
            self.sockets[message["id"]] = connection.sock
            threading.Thread(
                target=self._read, args=(connection, message["id"]), daemon=True
            ).start()
        else:
            assert connection.getresponse().status == 202
            connection.close()

    def drop(self, request_id):
        self.sockets[request_id].shutdown(socket.SHUT_RDWR)

    def _read(self, connection, stream):
        with suppress(OSError, http.client.HTTPException), connection.getresponse() as response:
            self.session_id = response.headers["Mcp-Session-Id"] or self.session_id
            kind = response.headers["Content-Type"] or ""
            if "json" in kind:
                self.receive(json.load(response), stream)
            elif "event-stream" in kind:
                for data in events(response):
                    self.receive(json.loads(data), stream)
        connection.close()


class SseHost(HttpHost):
    def __init__(self, port, **options):
        super().__init__(port, **options)
        connection = self.connect()
        connection.request("GET", "/sse")
        self.sockets[None] = connection.sock
        stream = events(connection.getresponse())
        self.path = next(stream)
        threading.Thread(target=self._listen, args=(stream,), daemon=True).start()

    def _listen(self, stream):
        with suppress(OSError, http.client.HTTPException):
            for data in stream:
                self.receive(json.loads(data))
