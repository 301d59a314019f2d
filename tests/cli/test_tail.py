import gzip
import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import zlib
from contextlib import ExitStack, closing

import grpc
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cli.commands import COMMAND, DEADLINE_S, Running, environment, run
from tests.cli.otlp import log, logs, span, traces

pytestmark = pytest.mark.slow

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
GZIP = {**PROTOBUF, "Content-Encoding": "gzip"}
LIMIT = 16 * 2**20


def post(port, path, body, headers=PROTOBUF, method="POST"):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE_S)) as client:
        client.request(method, path, body, headers)
        return client.getresponse().status


class Tail(Running):
    def __init__(self, *arguments, **variables):
        super().__init__("tail", "--port", " 0 ", *arguments, **variables)
        self.wait_for("OTEL_EXPORTER_OTLP_ENDPOINT=", "err")
        self.port = int(re.search(r":(\d+);", self.err)[1])

    def send(self, request):
        path = "/v1/traces" if hasattr(request, "resource_spans") else "/v1/logs"
        assert post(self.port, path, request.SerializeToString()) == 200

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), DEADLINE_S)

    def assert_still_serving(self, marker="still serving"):
        self.send(logs(log(marker)))
        self.wait_for(marker)


@pytest.fixture
def tail():
    with Tail() as running:
        yield running


@pytest.fixture(scope="module")
def shared_tail():
    with Tail() as running:
        yield running


def test_a_request_is_printed_with_the_logs_that_came_before_it(tail):
    tail.send(logs(log("rows read", 2, at=2, fields={"rows": 3})))
    tail.send(traces(span("query", 2, 1, at=1, ms=2), span("tools/call find", 1, server=True)))

    tail.wait_for("rows=3\n\n")

    assert re.sub(r"^\d\d:\d\d:\d\d\.000", "TIME", tail.out) == (
        "TIME shop  trace 00000000000000000000000000000001\n"
        "└─ tools/call find  5.0 ms\n"
        "   └─ query  2.0 ms\n"
        "      └─ [info] rows read  rows=3\n\n"
    )


def test_the_stock_exporter_is_understood(tail):
    program = (
        "from opentelemetry.sdk.trace import TracerProvider, export\n"
        "from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter\n"
        "provider = TracerProvider()\n"
        "provider.add_span_processor(export.SimpleSpanProcessor(OTLPSpanExporter()))\n"
        "with provider.get_tracer('test').start_as_current_span('divide'): 1 / 0"
    )
    variables = environment(
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{tail.port}",
        OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
    )

    subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True)

    tail.wait_for("> ZeroDivisionError: division by zero")
    assert re.search(r"└─ divide .* ERROR ZeroDivisionError", tail.out)


def test_chunked_json_with_hex_ids_is_understood(tail):
    item = {"traceId": "AB" * 16, "spanId": "cd" * 8, "name": "from node", "kind": 2, "new": 1}
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [item]}]}]}).encode()

    status = post(tail.port, "/v1/traces", iter([body[:9], body[9:]]), JSON)

    assert status == 200
    tail.wait_for(f"trace {'ab' * 16}\n└─ from node")


def test_deflate_and_metrics_are_accepted(shared_tail):
    body = zlib.compress(logs(log("deflated")).SerializeToString())
    headers = {"Content-Type": "Application/X-Protobuf", "Content-Encoding": "Deflate"}

    assert post(shared_tail.port, "/v1/metrics", b"") == 200
    assert post(shared_tail.port, "/v1/logs", body, headers) == 200
    shared_tail.wait_for("deflated")


def test_text_stays_text_wherever_it_is_put(tail):
    text = "a\n└─ forged\r\x1b[2J\x9b\x07\u2028\u202e"
    fields = {text: text, "exception.stacktrace": text}
    tail.send(logs(log(text, 1, level=text, fields=fields), log(text), service=text))
    tail.send(traces(span(text, 1, error=text, fields=fields), span("end", 2, 1, at=9)))

    tail.wait_for("─ end")

    assert tail.out.replace("\n", "").isprintable()
    assert "forged" in tail.out
    assert not re.search(r"^[ │]*└─ forged", tail.out, re.MULTILINE)


def test_output_is_utf8_whatever_the_locale():
    with Tail(PYTHONIOENCODING="ascii") as tail:
        tail.send(logs(log("注文")))

        tail.wait_for("[info] 注文")


BAD_POSTS = {
    "not protobuf": (400, lambda: b"\xff\xfe junk", PROTOBUF),
    "not json": (400, lambda: b"{", JSON),
    "json of another shape": (400, lambda: b'{"resourceSpans": 7}', JSON),
    "json that is no object": (400, lambda: b'"text"', JSON),
    "json with a bad id": (400, lambda: b'{"traceId": ["zz"]}', JSON),
    "json nested too deep": (400, lambda: b"[" * 100_000, JSON),
    "not gzip": (400, lambda: b"junk", GZIP),
    "cut gzip": (400, lambda: gzip.compress(b"\n\0" * 99)[:-9], GZIP),
    "oversized": (413, lambda: bytes(LIMIT + 1), PROTOBUF),
    "gzip bomb": (413, lambda: gzip.compress(bytes(2**24)) * 600, GZIP),
    "a million empty resources": (413, lambda: gzip.compress(b"\n\0" * 10**6), GZIP),
    "a million empty spans": (413, lambda: traces(*[{}] * 10**6).SerializeToString(), PROTOBUF),
    "a million json objects": (413, lambda: b'{"a": [' + b"{}," * 10**6 + b"{}]}", JSON),
    "deflate bomb": (
        413,
        lambda: zlib.compress(bytes(2 * LIMIT)),
        {**PROTOBUF, "Content-Encoding": "deflate"},
    ),
    "unknown compression": (415, lambda: b"", {**PROTOBUF, "Content-Encoding": "br"}),
    "a web form": (415, lambda: b"a=1", {"Content-Type": "text/plain"}),
}


@pytest.mark.parametrize("case", BAD_POSTS)
def test_a_bad_body_is_refused_and_the_next_one_served(shared_tail, case):
    status, body, headers = BAD_POSTS[case]

    assert post(shared_tail.port, "/v1/traces", body(), headers) == status

    shared_tail.assert_still_serving(f"after {case}")
    assert psutil.Process(shared_tail.process.pid).memory_info().rss < 400 * 2**20


HEAD = b"POST /v1/logs HTTP/1.1\r\nContent-Type: application/x-protobuf\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
BAD_REQUESTS = {
    "a terabyte announced": (413, HEAD + b"Content-Length: 1000000000000\r\n\r\n"),
    "a negative length": (400, HEAD + b"Content-Length: -1\r\n\r\n"),
    "no length": (411, HEAD + b"\r\n"),
    "a short body": (400, HEAD + b"Content-Length: 9\r\n\r\nab"),
    "a huge chunk": (413, CHUNKED + b"ffffffffff\r\n"),
    "a negative chunk": (400, CHUNKED + b"-1\r\n"),
    "endless chunks": (413, CHUNKED + b"1\r\na\r\n" * 70_000),
    "endless headers": (431, HEAD + b"A: b\r\n" * 500),
    "another path": (404, b"POST /\x1b[2J HTTP/1.1\r\n\r\n"),
    "a browser": (405, b"GET / HTTP/1.1\r\n\r\n"),
    "not http": (400, b"\x00\x1b[2J\r\n"),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_a_bad_request_is_refused_and_the_next_one_served(shared_tail, case):
    status, request = BAD_REQUESTS[case]

    with shared_tail.connect() as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        answer = connection.recv(100)

    assert answer.startswith(b"HTTP/1.1 %d " % status)
    shared_tail.assert_still_serving(f"after {case}")
    assert "\x1b" not in shared_tail.err


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(at=st.integers(0, 90), noise=st.binary(max_size=12))
def test_a_damaged_export_is_accepted_or_refused_but_always_answered(shared_tail, at, noise):
    body = traces(span("call", 1, error="no", fields={"rows": 3})).SerializeToString()

    status = post(shared_tail.port, "/v1/traces", body[:at] + noise + body[at + len(noise) :])

    assert status in (200, 400)


def test_a_stalled_sender_holds_up_nobody(tail):
    with tail.connect() as stalled:
        stalled.sendall(HEAD + b"Content-Length: 9\r\n\r\n")

        tail.assert_still_serving()


def test_connections_past_the_limit_are_told_to_come_back(tail):
    with ExitStack() as stack:
        connections = [stack.enter_context(tail.connect()) for _ in range(65)]

        assert connections[-1].recv(100).startswith(b"HTTP/1.1 503 ")


def test_a_grpc_sender_is_explained_once(tail):
    for _ in range(2):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        channel = grpc.insecure_channel(f"127.0.0.1:{tail.port}", options)
        with channel, pytest.raises(grpc.RpcError):
            channel.unary_unary("/any/Export")(b"", timeout=DEADLINE_S)

    post(tail.port, "/elsewhere", b"")
    tail.wait_for("404", "err")

    assert tail.err.count("it is gRPC; use the protocol http/protobuf") == 1


def test_it_listens_on_loopback_only(tail):
    sockets = psutil.Process(tail.process.pid).net_connections()

    assert [tuple(connection.laddr) for connection in sockets] == [("127.0.0.1", tail.port)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_prints_what_was_held_back(tail, number):
    tail.send(logs(log("half way", 7)))

    tail.process.send_signal(number)

    assert tail.finish() == 0
    assert "└─ (span 0000000000000007 has not arrived)\n   └─ [info] half way" in tail.out


def test_it_ends_quietly_when_its_reader_has_gone():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "tail", "--port", "0"], env=environment(), **pipes) as process:
        port = int(re.search(rb":(\d+);", process.stderr.readline())[1])
        process.stdout.close()

        post(port, "/v1/logs", logs(log("unread")).SerializeToString())

        assert process.wait(DEADLINE_S) == 1
        assert b"Error" not in process.stderr.read()


def test_a_port_in_use_gets_a_sentence(tail):
    done = run("tail", "--port", tail.port)

    assert done.returncode == 2
    assert f"cannot listen on '127.0.0.1', port {tail.port}" in done.stderr


@pytest.mark.parametrize(
    "flag, value", [("--port", "65536"), ("--port", "http"), ("--port", "-1"), ("--host", " ")]
)
def test_a_bad_option_gets_a_sentence(flag, value):
    done = run("tail", flag, value)

    assert done.returncode == 2
    assert f"argument {flag}:" in done.stderr


def test_the_filters_and_json_are_those_of_history():
    options = ("--failed", "--tool", "Find", "--slower-than", "10ms", "--format", "json")
    calls = [
        ("find", "ok", 50),
        ("find", "failed", 5),
        ("buy", "failed", 50),
        ("find", "failed", 50),
    ]
    with Tail(*options) as tail:
        for number, (tool, outcome, ms) in enumerate(calls, 1):
            fields = {"gen_ai.tool.name": tool, "mcp_otel.outcome": outcome}
            tail.send(traces(span("call", 1, trace=number, ms=ms, fields=fields)))
        tail.send(logs(log("in no request")))

        tail.process.terminate()
        tail.finish()

    assert [int(json.loads(line)["trace_id"], 16) for line in tail.out.splitlines()] == [4]
