"""`mcp-otel history`: finding requests, and sending them."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from mcp_otel.history.otlp import replay
from mcp_otel.history.time_range import DAY_S
from tests.cli.commands import refusing_endpoint
from tests.history.made import Made


@pytest.fixture
def traces(folder):
    """Two processes whose calls alternate. Returns each call's trace id."""
    with Made(folder) as shop, Made(folder, "docs") as docs:
        return {
            "ancient": shop.call("ancient", ago=9 * DAY_S),
            "find": shop.call("find", ago=900, logs=["Kettle found"], inner=[("SELECT", 0.1, 0.5)]),
            "unsampled": docs.call("unsampled", "failed", "no", ago=800, sampled=False, logs=["a"]),
            "slow": docs.call("slow", ago=700, ms=400_000, logs=["early", "late"]),
            "crash": shop.call("crash", "crashed", "KeyError: 7", ago=600, traceback="frame"),
            "typo": docs.call("typo", "rejected", "bad", ago=500, fields={"tenant": "acme"}),
            "stop": shop.call("stop", "cancelled", "by the client", ago=400),
        }


def found(command, *options):
    return list(map(json.loads, command("history", "--format", "json", *options)[1].splitlines()))


@pytest.mark.parametrize(
    "options, tools",
    [
        ([], "find unsampled slow crash typo stop"),
        (["--failed"], "unsampled crash stop"),
        (["--failed", "--server", "Shop"], "crash stop"),
        (["--tool", "slow"], "slow"),
        (["--slower-than", "500 MS"], "slow"),
        (["--slower-than", "401"], ""),
        (["--grep", "kettle"], "find"),
        (["--grep", "tenant=acme"], "typo"),
        (["--grep", "(["], ""),
        (["--since", "550s"], "typo stop"),
        (["--since", "10d", "--until", "850s"], "ancient find"),
    ],
)
def test_the_filters_find_requests_newest_last(traces, command, options, tools):
    assert [request["tool"] for request in found(command, *options)] == tools.split()


def test_a_trace_is_found_by_its_beginning_however_old(traces, command):
    for typed in (traces["ancient"][:8].upper(), f"00-{traces['ancient']}-{'1' * 16}-01"):
        assert [request["tool"] for request in found(command, "--trace", typed)] == ["ancient"]


def test_a_line_of_json_holds_all_of_a_request(traces, command):
    (crash,), (slow,) = found(command, "--tool", "crash"), found(command, "--tool", "slow")

    assert crash | {"time": 0, "spans": 0, "logs": 0} == {
        **{"time": 0, "server": "shop", "method": "tools/call", "tool": "crash", "spans": 0},
        **{"outcome": "crashed", "reason": "KeyError: 7", "duration_ms": 5, "logs": 0},
        **{"trace_id": traces["crash"], "side": "server", "result_type": None},
    }
    assert crash["logs"][0]["attributes"]["exception.stacktrace"] == "frame\nKeyError: 7"
    assert [log["message"] for log in slow["logs"]] == ["early", "late"]


def test_asking_for_one_trace_shows_its_whole_traceback(folder, command):
    with Made(folder) as shop:
        trace_id = shop.call("crash", "crashed", "KeyError: 7", traceback="\n".join(["frame"] * 40))

    assert command("history")[1].count("> frame") == 7
    assert command("history", "--trace", trace_id)[1].count("> frame") == 40


def test_an_agents_request_is_found_under_its_own_span(folder, command):
    with Made(folder, "agent") as agent:
        agent.send("find", "ok")
        agent.send("refund", "failed")

    assert [(one["tool"], one["side"]) for one in found(command, "--failed")] == [
        ("refund", "client")
    ]


def test_a_request_is_printed_as_a_dated_tree(traces, command):
    out = command("history", "--tool", "find")[1]

    assert re.sub(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}", "TIME", out) == (
        f"TIME shop  trace {traces['find']}\n"
        "└─ tools/call find  5.0 ms  mcp_otel.result.bytes=100\n"
        "   ├─ SELECT  2.0 ms\n"
        "   └─ [info] Kettle found\n\n"
    )


def test_finding_nothing_is_said_on_stderr(traces, command):
    status, out, err = command("history", "--tool", "none")

    assert (status, out) == (0, "")
    assert "Nothing that matches was recorded" in err


def test_spans_and_logs_are_sent_as_they_were(traces, command, collector, monkeypatch):
    monkeypatch.setattr(replay, "BATCH_BYTES", 2000)

    status, out, _ = command("history", "--send", f" {collector.endpoint}/ ")

    assert (status, out.splitlines()) == (
        0,
        [
            f"6 of 6 spans accepted by {collector.endpoint}",
            f"8 of 8 log records accepted by {collector.endpoint}",
        ],
    )
    assert (len(collector.spans), len(collector.logs)) == (6, 8)
    crash = collector.span("tools/call crash")
    assert (crash.trace_id, crash.kind, crash.status) == (traces["crash"], "SERVER", "ERROR")
    assert collector.span("tools/call slow").resource == {"service.name": "docs"}
    assert collector.span("SELECT").parent_id == collector.span("tools/call find").span_id


def test_the_filters_choose_what_is_sent(traces, command, collector):
    command("history", "--send", collector.endpoint, "--tool", "slow")

    assert [span.name for span in collector.spans] == ["tools/call slow"]
    assert [log.body for log in collector.logs] == ["early", "late"]


@pytest.mark.parametrize("is_theirs", [True, False])
def test_credentials_go_only_to_their_own_endpoint(
    traces, command, collector, monkeypatch, is_theirs
):
    with refusing_endpoint() as other:
        monkeypatch.setenv(
            "OTEL_EXPORTER_OTLP_ENDPOINT", collector.endpoint if is_theirs else other
        )
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=secret")

        command("history", "--send", collector.endpoint)

    assert {headers["x-key"] for headers in collector.headers} == {"secret" if is_theirs else None}


@contextmanager
def answering(*answers):
    """An endpoint that gives these answers in turn, and then the last one for good."""
    answers = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, headers, body = answers.pop(0) if answers[1:] else answers[0]
            if status is None:  # It hangs up.
                return
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


PARTLY = ExportTraceServiceResponse(
    partial_success={"rejected_spans": 2, "error_message": "too\x1b old"}
).SerializeToString()
PARTLY_JSON = b'{"partialSuccess": {"rejectedSpans": "2"}}'


@pytest.mark.parametrize(
    "answers, accepted, why",
    [
        ([(200, {"Content-Type": "application/x-protobuf"}, PARTLY)], 4, r"it said: too\x1b old"),
        ([(200, {}, PARTLY)], 4, "it said"),
        ([(200, {"Content-Type": "application/json"}, PARTLY_JSON)], 4, ""),
        ([(200, {"Content-Type": "text/html"}, b"<p>Log in")], 0, "not an OTLP receiver"),
        ([(307, {"Location": "/login"}, b"")], 0, "HTTP 307"),
        ([(401, {}, b"")], 0, "wants credentials"),
        ([(400, {}, b"\x12\x07too old")], 0, "HTTP 400 too old"),
        ([(503, {"Retry-After": "0"}, b"")], 0, "HTTP 503"),
        ([(429, {"Retry-After": "0"}, b""), (200, {}, b"")], 6, ""),
        ([(503, {"Retry-After": "Sun, 06 Nov 1994 08:49:37 GMT"}, b""), (200, {}, b"")], 6, ""),
        ([(None, {}, b""), (200, {}, b"")], 6, ""),
    ],
)
def test_only_what_was_accepted_is_said_to_be(traces, command, answers, accepted, why):
    with answering(*answers) as url:
        status, out, _ = command("history", "--send", url)

    assert out.startswith(f"{accepted} of 6 spans accepted")
    assert why in out
    assert status == (accepted < 6)


def test_an_endpoint_that_is_down_is_a_failure(traces, command):
    with refusing_endpoint() as dead:
        status, out, _ = command("history", "--send", dead.replace("//", "//user:secret@"))

    assert status == 1
    assert "0 of 6 spans accepted" in out
    assert "Connection refused" in out
    assert "secret" not in out
