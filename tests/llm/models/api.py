"""The stand-in for the paid APIs, which here keeps what it is asked and follows a script."""

import json
import re
import socket

from tests.llm.tracing import api

KEY = "plain-words-that-no-pattern-knows"
GPT, RESPONSES = "openai-chat:gpt-4o", "openai:gpt-4o"
CLAUDE, GEMINI = "anthropic:claude-haiku-4-5", "google:gemini-2.5-flash"
HANG = object()


class Api(api.Api):
    """`script` has the next replies: a status, a body, or `HANG`. After them it answers."""

    def __init__(self):
        self.asked, self.script = [], []
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.socket.listen(socket.SOMAXCONN)

    @property
    def models(self):
        return [asked["model"] for asked in self.asked]

    @property
    def environment(self):
        keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), KEY)
        return keys | {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
        }


class _Handler(api._Handler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        *_, model, route = re.split("[/:]", self.path.partition("?")[0])
        self.server.asked.append({"model": model} | asked)
        reply = self.server.script.pop(0) if self.server.script else None
        if reply is HANG:
            self.server.hanging.set()
            self.server.closing.wait()
        elif isinstance(reply, int):
            self._send(reply, {"error": {"code": reply, "message": f"no luck with {KEY}"}})
        else:
            self._send(200, reply or api.ROUTES[route](asked))


def chat(finish_reason="stop", **message):
    """A reply of OpenAI's chat API with this message."""
    choice = {"index": 0, "message": {"role": "assistant", **message}}
    return api.openai_chat({}) | {"choices": [choice | {"finish_reason": finish_reason}]}
