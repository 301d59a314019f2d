"""A fake OpenAI API on loopback, so that the demo calls no real model and costs nothing."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory
from urllib.request import getproxies

_MODEL = "gpt-4o-mini"


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "It works."}
        tokens = {"prompt_tokens": len(asked) // 4, "completion_tokens": 3}
        answer = {
            **{"id": "demo", "object": "chat.completion", "created": 1, "model": _MODEL},
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {**tokens, "total_tokens": sum(tokens.values())},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def fake_provider() -> Iterator[dict[str, str]]:
    """Serve the fake API. Yield the variables that point a server at it, with a small budget."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Completions) as server,
        TemporaryDirectory(ignore_cleanup_errors=True) as state,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {
                "MCP_OTEL_MODELS": f"fast=openai-chat:{_MODEL}",
                "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
                "OPENAI_API_KEY": "demo",
                "MCP_OTEL_SAMPLING": "fallback",
                "MCP_OTEL_LLM_BUDGET": "0.005/day",
                "XDG_STATE_HOME": state,  # The demo must not write to the user's budget ledger.
                "no_proxy": _with_loopback(getproxies().get("no")),
            }
        finally:
            server.shutdown()


def _with_loopback(bypassed: str | None) -> str:
    """Add loopback to the hosts that are reached without a proxy."""
    return "*" if bypassed == "*" else ",".join(filter(None, (bypassed, "127.0.0.1")))
