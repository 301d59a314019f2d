"""Conversations, loops, the details of a failure, and requests that authentication refuses."""

import http.client
import json
import os
import signal
import socket
import sys

import pytest

from mcp_otel.core import names
from tests.history.made import report_of
from tests.support.process import SERVERS, Process

SCRIPT = SERVERS / "talking.py"
DETAILS = {"MCP_OTEL_CAPTURE_CONTENT": "failures", "MCP_OTEL_DEBUG_ON_FAILURE": "true"}
CLAIMS = {
    "from-code": {"vscode.conversationId": "from-code", "threadId": "not this"},
    "from-codex": {"threadId": " from-codex "},
    "v1/from-chat": {"openai/session": "v1/from-chat"},
    "as baggage": {"baggage": "team=a,gen_ai.conversation.id=as%20baggage"},
    None: {"threadId": {"not": "text"}, "openai/session": ""},
}


@pytest.fixture
def talking(row, launch, tmp_path):
    def talking(*launcher, **options):
        command = [*launcher, row.python, SCRIPT, row.flavour, "shop"]
        return launch(command, MCP_OTEL_HISTORY=str(tmp_path), **options)

    return talking


def assert_claims_and_loops_are_recognised(host, collector, folder):
    with host:
        for text, n in (("fine-argument", 1), ("order 7", 0)):
            host.call("detailed", text=text, n=n, meta={"threadId": "details"})
        for meta in CLAIMS.values():
            host.call("same", meta=meta)
        for _ in range(4):
            host.call("next_page", meta={"threadId": "paging"})
            host.call("handled_lines", meta={"threadId": "paging"})
            for text in "ab":
                host.call("handled_lines", text=text, meta={"threadId": "stuck"})

    spans = collector.named("tools/call same")
    assert [span.attributes.get(names.CONVERSATION) for span in spans] == list(CLAIMS)
    assert not any(names.CONVERSATION in point.attributes for point in collector.points)
    repeats = [
        (span.attributes[names.CONVERSATION], span.attributes[names.REPEATS])
        for span in collector.spans
        if names.REPEATS in span.attributes
    ]
    assert repeats == [("stuck", 3), ("stuck", 4), ("stuck", 4)]
    report = report_of(folder)
    (loop,) = report.loops
    assert (loop.tool, loop.repeated_calls, loop.period) == ("handled_lines", 3, 2)
    calls = {found.id: found.calls for found in report.conversations}
    assert calls.items() >= {"from-code": 1, "paging": 8, "stuck": 8}.items()
    (without_id,) = (each for each in report.conversations if each.grouped_by != "conversation_id")
    assert (without_id.grouped_by, without_id.calls) == ("host_process", 1)
    assert f"-{os.getpid()}-" in without_id.id


def test_a_hosts_id_names_the_conversation_and_its_loops(talking, collector, revision, tmp_path):
    host = talking(revision=revision)
    assert_claims_and_loops_are_recognised(host, collector, tmp_path)

    assert [line.get(names.CONVERSATION) for line in host.logged("working")] == list(CLAIMS)
    assert host.logged("request failed")[0][names.CONVERSATION] == "details"
    assert b"order 7" not in collector.raw
    assert b"from get_logger" not in collector.raw


def test_a_failure_alone_has_details_and_a_backend_gets_the_id(talking, collector):
    with talking(**DETAILS) as host:
        host.call("detailed", text="fine-argument", n=1)
        host.call("detailed", text="order 7 token=abcdef123456", n=0)
        own_handler_got = host.call("handled_lines").text
        host.call("call_backend", meta={"threadId": "passed on"})

    fine, crashed = collector.named("tools/call detailed")
    assert json.loads(crashed.attributes[names.TOOL_ARGUMENTS]) == {
        "text": "order 7 token=[REDACTED]",
        "n": 0,
    }
    held = [log for log in collector.logs if log.level == "debug"]
    assert [log.body for log in held] == ["from ctx", "from get_logger", "from stdlib"]
    assert {log.span_id for log in held} == {crashed.span_id}
    assert (
        crashed.attributes[names.HELD_LINES],
        fine.attributes.get(names.HELD_LINES),
    ) == (
        3,
        None,
    )
    assert (
        host.logged("from stdlib")[0]["timestamp"] <= host.logged("shown at once")[1]["timestamp"]
    )
    assert own_handler_got == ""
    assert not any(
        text in collector.raw for text in (b"fine-argument", b"hunter2", b"abcdef123456")
    )
    sent_and_served = collector.named("tools/call same")
    assert {(span.kind, span.attributes[names.CONVERSATION]) for span in sent_and_served} == {
        ("CLIENT", "passed on"),
        ("SERVER", "passed on"),
    }


@pytest.mark.only(where=lambda row: row.flavour == "high")
def test_the_proxy_sees_the_same_on_the_wire(talking, collector, revision, tmp_path):
    shell = ("/bin/sh", "-c", '"$@"; exit', "launcher")
    proxy = (*shell, sys.executable, "-m", "mcp_otel", "proxy", "--")
    host = talking(*proxy, revision=revision, UNMODIFIED="1", **DETAILS)
    assert_claims_and_loops_are_recognised(host, collector, tmp_path)

    _, failed = collector.named("tools/call detailed")
    assert json.loads(failed.attributes[names.TOOL_ARGUMENTS]) == {"text": "order 7", "n": 0}
    assert [log.span_id for log in collector.logs if log.body == "from ctx"] == [failed.span_id]
    assert b"fine-argument" not in collector.raw


def test_refusals_are_exported_by_a_server_that_never_serves(row, adopt, collector, tmp_path):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint, "MCP_OTEL_HISTORY": str(tmp_path)}
    env["OTEL_METRIC_EXPORT_INTERVAL"] = "200"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        server = adopt(Process([row.python, SCRIPT, row.flavour, "shop", fd], env, pass_fds=[fd]))
    has_slash = row.flavour == "fast" or row.requirement == "mcp==1.10.0"

    def post(token=None):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        headers = {"Authorization": f"bearer {token}"} if token else {}
        connection.request("POST", "/shop/mcp" + "/" * has_slash, "{}", headers)
        status = connection.getresponse().status
        connection.close()
        return status

    statuses = [post(), post("secret-narrow"), *(post("secret-wrong") for _ in range(30))]
    collector.wait_for(lambda: collector.total(names.AUTH_REFUSALS.name) >= 32)
    server.stop(signal.SIGTERM)

    assert statuses == [401, 403, *[401] * 30]
    expected = {"invalid_token": 30, "insufficient_scope": 1, "no_token": 1}
    assert collector.totals_by(names.AUTH_REFUSALS.name, names.AUTH_REASON) == expected
    assert collector.totals_by(names.AUTH_REFUSALS.name, names.SERVER) == {"shop": 32}
    discovery, narrow, *wrong = server.logged("authentication refused")
    assert (discovery["level"], discovery[names.AUTH_REASON]) == ("info", "no_token")
    assert (narrow[names.HTTP_STATUS], narrow[names.AUTH_CLIENT]) == (403, "narrow-app")
    assert 10 <= len(wrong) < 20
    assert b"secret-" not in collector.raw
    report = report_of(tmp_path)
    assert {refusal.reason: refusal.count for refusal in report.refusals} == expected
    assert report.servers[0].notes[0].summary == "its authentication refused 30 requests"
