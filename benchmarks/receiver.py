"""Counts the tool spans and log lines that reach loopback, as OTLP or as Sentry envelopes."""

import gzip
import json
import threading
from collections import Counter, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.collector import REQUESTS


class Receiver:
    """It decodes only when asked, so that it takes little CPU from the server being measured."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        bodies: deque[tuple[str, bool, bytes]] = deque()
        self._bodies = bodies

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                bodies.append((self.path, self.headers["Content-Encoding"] == "gzip", body))
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None  # type: ignore[method-assign]  # Servers get killed.
        self.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def counts(self) -> tuple[int, int]:
        """Return how many tool spans and log lines have arrived."""
        while self._bodies:
            path, zipped, body = self._bodies.popleft()
            read = _sentry_names if "envelope" in path else _otlp_names
            self._counts.update(
                name[:4] for name in read(path, gzip.decompress(body) if zipped else body)
            )
        return self._counts["tool"], self._counts["row "]


def _otlp_names(path: str, body: bytes) -> list[str]:
    signal = path.rpartition("/")[2]
    batch = REQUESTS[signal].FromString(body)
    if signal == "traces":  # Logfire sends its log lines as spans.
        return [s.name for r in batch.resource_spans for c in r.scope_spans for s in c.spans]
    if signal == "logs":
        scopes = [scope for resource in batch.resource_logs for scope in resource.scope_logs]
        return [record.body.string_value for scope in scopes for record in scope.log_records]
    return []


def _sentry_names(_: str, body: bytes) -> list[str]:
    items = [item for line in body.splitlines() for item in json.loads(line).get("items", ())]
    return [item.get("body") or item.get("name", "") for item in items]
