import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cli.commands import environment, refusing_endpoint, run
from tests.cli.test_check_server import OFFICIAL, failures, opt_in_verdicts

pytestmark = pytest.mark.slow

KEY = ("--header", " X-Key : open sesame ")
FORECAST = ("--timeout", 90, "--tool", "forecast", "--arguments", '{"city": "Tromsø"}')


@pytest.fixture
def official():
    processes = []

    def start(*words):
        command = [*OFFICIAL, "http", *words]
        processes.append(subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE))
        return f"http://127.0.0.1:{int(processes[-1].stdout.readline())}"

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def website():
    servers = []

    def start(status, headers, body=b""):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_stock_server_gets_the_same_verdicts_as_on_stdio(official):
    address = official()

    done = run("check", f"{address}/mcp/", *KEY, *FORECAST)  # This path redirects to /mcp.

    assert opt_in_verdicts(done) == [("FAIL", "without"), ("ok", "with")]
    asks = run("check", *KEY, "--timeout", 90, "--tool", "confirm", f"{address}/mcp")
    assert re.match("confirm breaks on 2026-07-28", *failures(asks))
    assert "HTTP 401. It wants other credentials" in failures(run("check", f"{address}/mcp"))[0]
    assert "HTTP 404. Is this the path" in run("check", address, *KEY).stdout


@pytest.mark.parametrize("answers", ["events", "json"])
def test_an_instrumented_server_passes(official, answers):
    done = run("check", f"{official('instrument', answers)}/mcp", *KEY, *FORECAST)

    assert failures(done) == []
    assert done.stdout.count("ok    forecast succeeded") == 2


def test_headers_do_not_follow_a_redirect_to_another_origin(website, collector):
    done = run("check", website(307, {"Location": f"{collector.endpoint}/mcp?k=sesame"}), *KEY)

    assert f"HTTP 307, to {collector.endpoint}/mcp." in failures(done)[0]
    assert collector.headers == []


def test_a_credential_that_the_server_quotes_back_is_masked(website):
    error = {"jsonrpc": "2.0", "id": "x", "error": {"code": 1, "message": "sesame or sesame2?"}}

    done = run("check", website(400, {}, json.dumps(error).encode()) + "?k=sesame2", *KEY)

    assert "error 1, [REDACTED] or [REDACTED]?" in done.stdout


@pytest.mark.parametrize(
    "kind, body, verdict",
    [
        ("text/html", b"<p>", "a web page answered"),
        ("text/event-stream", b": hi\r\n\r\ndata: hello\r\n\r\n", "junk on HTTP: 1 line"),
        ("application/json", b"", "ended without a JSON-RPC response"),
    ],
)
def test_what_is_not_an_mcp_server_is_named(website, kind, body, verdict):
    assert verdict in "".join(failures(run("check", website(200, {"Content-Type": kind}, body))))


def test_a_closed_port_is_named():
    with refusing_endpoint() as dead:
        assert "nothing listens on port" in failures(run("check", dead))[0]
