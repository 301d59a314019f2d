"""An OTLP/HTTP receiver that hands each decoded export request to a callback."""

import json
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, Self, TypeAlias

from google.protobuf.message import Message

from mcp_otel.history.otlp.body import JSON, HttpError, parse_body, read_body
from mcp_otel.telemetry.export.otlp.messages import PROTOBUF, REQUESTS

MAX_CONNECTIONS = 64
READ_TIMEOUT_S = 10
_LINGER_S = 2
_SIGNALS = {f"/v1/{signal}": signal for signal in REQUESTS}


class Receiver(socketserver.ThreadingTCPServer):
    """An OTLP/HTTP server that listens once it is built, and serves inside a `with` block.

    `accept` is called for one request at a time, before the sender is answered, and may raise
    `HttpError`. `report` is called once for each reason for a refusal.
    """

    Accept: TypeAlias = Callable[[Message], None]

    daemon_threads = True
    request_queue_size = 128
    # On Windows this option would let two receivers bind the same port without an error.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, host: str, port: int, accept: Accept, report: Callable[[str], None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        address, port = self.socket.getsockname()[:2]
        self.endpoint = f"http://[{address}]:{port}" if ":" in host else f"http://{address}:{port}"
        self.accept = accept
        self.decode_lock = threading.Lock()
        self._report = report
        self._reported: set[str] = set()
        self._slots = threading.Semaphore(MAX_CONNECTIONS)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def report_refusal(self, status: int, reason: str) -> None:
        if reason not in self._reported:
            self._reported.add(reason)
            self._report(f"refused a request with {status}: {reason}. Repeats are not reported.")

    def verify_request(self, request: Any, client_address: Any) -> bool:
        if self._slots.acquire(blocking=False):
            return True
        self.report_refusal(503, f"{MAX_CONNECTIONS} connections are open")
        with suppress(OSError):
            request.sendall(b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n")
        return False

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # A sender that exits resets its connections.
                super().finish_request(request, client_address)
                _linger(request)
        finally:
            self._slots.release()


def _linger(connection: socket.socket) -> None:
    """Read and discard remaining input. Closing with unread data would reset the response."""
    connection.shutdown(socket.SHUT_WR)
    connection.settimeout(_LINGER_S)
    deadline = time.monotonic() + _LINGER_S
    while connection.recv(2**16) and time.monotonic() < deadline:
        pass


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    protocol_version = default_request_version = "HTTP/1.1"
    timeout = READ_TIMEOUT_S

    def handle(self) -> None:
        opening = self.connection.recv(4, socket.MSG_PEEK)
        if opening == b"PRI ":
            self.server.report_refusal(505, "it is gRPC; use the protocol http/protobuf")
            self.wfile.write(b"HTTP/1.1 505 HTTP Version Not Supported\r\n\r\n")
        elif opening.startswith(b"\x16\x03"):
            self.server.report_refusal(400, "it is TLS; use http:// in the endpoint")
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        else:
            self.handle_one_request()

    def do_POST(self) -> None:
        try:
            self._receive()
        except HttpError as error:
            self._refuse(error.status, error.reason)
        except TimeoutError:
            self._refuse(408, f"the body stopped for {READ_TIMEOUT_S} s")
        else:
            is_json = self.headers.get_content_type() == JSON
            self._answer(200, *((JSON, b"{}") if is_json else (PROTOBUF, b"")))

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Refuse what the base class rejects. Its own error page would quote the sender's text."""
        status = {501: 405, 505: 400}.get(code, code)
        self._refuse(status, "it is not a well-formed HTTP/1 POST")

    def log_message(self, format: str, *args: Any) -> None:
        """Keep no access log."""

    def _receive(self) -> None:
        signal = _SIGNALS.get(self.path.partition("?")[0])
        if signal is None:
            raise HttpError(404, f"the path is none of {', '.join(_SIGNALS)}")
        body = read_body(self.headers, self.rfile)
        # Bodies are decoded one at a time, because a decoded request is many times larger.
        with self.server.decode_lock:
            self.server.accept(parse_body(signal, self.headers, body))

    def _refuse(self, status: int, reason: str) -> None:
        self.server.report_refusal(status, reason)
        self._answer(status, JSON, json.dumps({"message": reason}).encode())

    def _answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        # An idle keep-alive connection would hold a thread.
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
