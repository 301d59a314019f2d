"""A provider's refusal may echo the prompt, so only its status and type are recorded."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

TOOLS = """
import anthropic, openai
from google import genai

URL = os.environ["ECHO"]
options = {"base_url": URL, "api_key": "none", "max_retries": 0}
clients = openai.OpenAI(**options), anthropic.Anthropic(**options)
google = genai.Client(api_key="none", http_options={"base_url": URL})

def ask_openai(model, text):
    clients[0].chat.completions.create(model=model, messages=[{"role": "user", "content": text}])

@mcp.tool()
def with_openai(model: str, text: str):
    ask_openai(model, text)

@mcp.tool()
def with_anthropic(model: str, text: str):
    messages = [{"role": "user", "content": text}]
    clients[1].messages.create(model=model, max_tokens=9, messages=messages)

@mcp.tool()
def with_google(model: str, text: str):
    google.models.generate_content(model=model, contents=text)

@mcp.tool()
def with_llm_call(model: str, text: str):
    with mcp_otel.llm_call("openai", model):
        ask_openai(model, text)

@mcp.tool()
async def with_generate(model: str, text: str):
    await mcp_otel.generate(text, profile=model)

@mcp.tool()
def logs_it(model: str, text: str):
    try:
        ask_openai(model, text)
    except openai.APIError as error:
        log.exception("the model refused")
        if model != "plain":
            log.warning(f"the model refused: {error}")
"""
WAYS = ("with_openai", "with_anthropic", "with_google", "with_llm_call", "with_generate")
MODELS = ("fastapi", "typed", "plain")


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if "plain" in asked + self.path:
            body = f"cannot process\n{asked}"
        elif "typed" in asked + self.path:
            body = json.dumps({"error": {"type": "invalid_request_error", "message": asked}})
        else:
            body = json.dumps({"detail": [{"type": "missing", "input": json.loads(asked)}]})
        self.send_response(422)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_a_refusal_keeps_its_status_and_type_and_not_the_prompt(server, collector):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as echo:
        threading.Thread(target=echo.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{echo.server_port}"
        env = {"ECHO": url, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "NO_PROXY": "*"}
        profiles = ",".join(f"{model}=openai-chat:{model}" for model in MODELS)
        with server(TOOLS, MCP_OTEL_MODELS=profiles, **env) as host:
            for tool in (*WAYS, "logs_it"):
                for model in MODELS:
                    host.call(tool, model=model, text="zqmarker")
        echo.shutdown()

    assert [each for each in collector.spans + collector.logs if "zqmarker" in repr(each)] == []
    for tool in WAYS:
        reasons = [span.description for span in collector.named(f"tools/call {tool}")]
        assert ["HTTP 422" in reason for reason in reasons] == [True] * 3, reasons
        assert "invalid_request_error" in reasons[1]
