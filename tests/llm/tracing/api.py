"""A stand-in for the paid APIs of OpenAI, Anthropic and Google, on loopback.

Each answer reports 1,000 input tokens, 400 of them read from the cache, and 100 output tokens.
The model `refused` gets an error that quotes a key, and `hanging` gets no answer.
`hanging-once` is answered when the client tries again.
Once `canned` is set, that is every answer.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-proj-" + "Zq7" * 12
PROMPT = f"What is two and two? My password=hunter2 and key {KEY}"
ANSWER = f"four {KEY}"


def openai_chat(asked):
    common = {"id": "c1", "created": 1, "model": "gpt-4o-2024-08-06"}
    common["service_tier"] = asked.get("service_tier", "default")
    usage = {
        "prompt_tokens": 1000,
        "completion_tokens": 100,
        "total_tokens": 1100,
        "prompt_tokens_details": {"cached_tokens": 400},
    }
    message = {"role": "assistant", "content": ANSWER}
    if not asked.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return common | {"object": "chat.completion", "choices": [choice], "usage": usage}
    chunks = [
        {"choices": [{"index": 0, "delta": message}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    if asked.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return [common | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def openai_response(asked):
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    item = {"type": "message", "id": "m1", "role": "assistant", "status": "completed"}
    begun = {"id": "r1", "object": "response", "created_at": 1, "model": "gpt-4o-2024-08-06"}
    begun |= {"status": "in_progress", "output": []}
    usage = {
        "input_tokens": 1000,
        "output_tokens": 100,
        "total_tokens": 1100,
        "input_tokens_details": {"cached_tokens": 400},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    done = begun | {"status": "completed", "output": [item | {"content": [text]}], "usage": usage}
    if not asked.get("stream"):
        return done
    return [
        {"type": "response.created", "sequence_number": 0, "response": begun},
        {"type": "response.completed", "sequence_number": 1, "response": done},
    ]


def openai_embedding(asked):
    return {
        "object": "list",
        "model": asked["model"],
        "data": [{"object": "embedding", "index": 0, "embedding": [0.5]}],
        "usage": {"prompt_tokens": 1000, "total_tokens": 1000},
    }


def anthropic_message(asked):
    """Anthropic counts cached tokens apart. With a system prompt, 200 are written for an hour."""
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 100}
    if "system" in asked:
        usage |= {"input_tokens": 300, "cache_creation_input_tokens": 300}
        usage["cache_creation"] = {
            "ephemeral_5m_input_tokens": 100,
            "ephemeral_1h_input_tokens": 200,
        }
    message = {"id": "m1", "type": "message", "role": "assistant", "model": asked["model"]}
    if not asked.get("stream"):
        content = [{"type": "text", "text": ANSWER}]
        return message | {"content": content, "stop_reason": "end_turn", "usage": usage}
    start = message | {"content": [], "usage": usage | {"output_tokens": 1}}
    return [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": ANSWER},
        },
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 100},
        },
        {"type": "message_stop"},
    ]


def google_content(asked):
    """Google counts thoughts apart. Given a function, the model first asks for it."""
    part = {"text": ANSWER}
    if "tools" in asked and "functionResponse" not in json.dumps(asked):
        part = {"functionCall": {"name": "add", "args": {"a": 2, "b": 2}}}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "modelVersion": "gemini-2.5-flash",
        "usageMetadata": {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 400,
            "candidatesTokenCount": 70,
            "thoughtsTokenCount": 30,
        },
    }


def google_stream(asked):
    first = {"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}}]}
    return [first, google_content(asked)]


def google_interaction(asked):
    done = {
        "id": "i1",
        "model": asked["model"],
        "status": "completed",
        "steps": [{"type": "model_output", "content": [{"type": "text", "text": ANSWER}]}],
        "usage": {
            "total_input_tokens": 1000,
            "total_cached_tokens": 400,
            "total_output_tokens": 70,
            "total_thought_tokens": 30,
        },
    }
    return (
        [{"event_type": "interaction.completed", "interaction": done}]
        if asked.get("stream")
        else done
    )


ROUTES = {
    "completions": openai_chat,
    "responses": openai_response,
    "embeddings": openai_embedding,
    "messages": anthropic_message,
    "count_tokens": lambda _: {"input_tokens": 1000},
    "generateContent": google_content,
    "streamGenerateContent": google_stream,
    "interactions": google_interaction,
    "batchEmbedContents": lambda _: {
        "embeddings": [{"values": [0.5]}],
        "usageMetadata": {"promptTokenCount": 1000},
    },
}


class Api(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.canned = None
        self.hanging, self.closing = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model = f"{asked.get('model')} {self.path}"
        is_retry = self.headers.get("x-stainless-retry-count", "0") != "0"
        if self.server.canned:
            self._send(200, self.server.canned)
        elif "hanging" in model and not ("once" in model and is_retry):
            self.server.hanging.set()
            self.server.closing.wait()
        elif "refused" in model:
            self._send(401, {"error": {"code": 401, "message": f"{KEY} is not valid"}})
        else:
            self._send(200, ROUTES[re.split("[/:]", self.path.partition("?")[0])[-1]](asked))

    def _send(self, status, answer):
        kind, body = "application/json", json.dumps(answer)
        if isinstance(answer, list):
            kind = "text/event-stream"
            body = "".join(
                (f"event: {event['type']}\n" if "type" in event else "")
                + f"data: {json.dumps(event)}\n\n"
                for event in answer
            )
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
