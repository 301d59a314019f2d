"""Records and stdout."""

import re

import pytest

from mcp_otel.core import names

EVERY_WAY = {
    "from ctx": "db",
    "from get_logger": "app",
    "with fields": "app",
    "from ops": "ops",
    "from stdlib": "lib",
    "from structlog": "structlog",
}
NOISE = [
    "printed before serving",
    "flushed print",
    "buffered print",
    "child process",
    "C library",
    "unconfigured structlog",
    "stdout handler",
]


@pytest.mark.parametrize("run", [False, True], ids=["instrument", "run"])
def test_every_way_to_log_gives_one_record_in_each_output(stdio, collector, revision, run):
    with stdio(revision=revision, run=run) as host:
        host.call("every_way")

    span = collector.span("tools/call every_way")
    records = [record for record in host.records if record.get(names.TOOL)]
    assert [record["event"] for record in records] == [*EVERY_WAY, {"direct": 1}]
    assert [record["logger"] for record in records] == [*EVERY_WAY.values(), "ctx"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", records[2].pop("timestamp"))
    assert records[2] == {
        "level": "info",
        "event": "with fields",
        "logger": "app",
        "rows": 3,
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "mcp_otel.server.name": "main",
        "mcp_otel.caller": span.attributes[names.CALLER],
        "mcp.method.name": "tools/call",
        "gen_ai.tool.name": "every_way",
        "jsonrpc.request.id": "1",
    }
    exported = [log for log in collector.logs if log.span_id == span.span_id]
    assert [log.body for log in exported] == [*EVERY_WAY, {"direct": 1}]
    assert (exported[0].level, exported[0].severity) == ("notice", 10)
    assert exported[2].attributes["rows"] == 3
    assert collector.total(names.LOG_RECORDS.name, {names.TOOL: "every_way"}) == 7
    assert host.stderr.count("from ctx") == host.stderr.count("from stdlib") == 1
    assert "MCPDeprecationWarning" not in host.stderr


def test_a_request_that_succeeds_adds_no_line(stdio):
    with stdio() as host:
        host.call("release")
        host.request("tools/list")

    assert [
        record
        for record in host.records
        if names.METHOD in record or record["logger"].startswith("mcp")
    ] == []


def test_debug_does_not_make_the_sdk_print_arguments(stdio, collector):
    with stdio(MCP_OTEL_LOG_LEVEL=" Debug ") as host:
        host.call("chatty")
        host.call("release", text="an-argument")
        host.call("release", n="an-argument")

    assert host.logged("debug")
    assert "an-argument" not in host.stderr
    assert b"an-argument" not in collector.raw


@pytest.mark.parametrize("layout, run", [("one", False), ("one", True), ("inside", False)])
def test_stdout_carries_the_protocol_only(stdio, layout, run):
    with stdio(layout, run) as host:
        assert host.call("noisy").text == "done"

    assert host.junk == []
    expected = NOISE[1:] if layout == "inside" else NOISE
    # The tool waits for its child, and the record of a blocked loop quotes that line of source.
    said = "\n".join(line for line in host.lines if names.LOOP_BLOCKED_EVENT not in line)
    assert {text: said.count(text) for text in expected} == dict.fromkeys(expected, 1)


def test_calls_are_answered_when_nobody_reads_stderr(stdio):
    with stdio(stderr="unread", OTEL_EXPORTER_OTLP_ENDPOINT="") as host:
        assert host.call("shout", n=3000).text == "done"
        assert host.call("noisy").text == "done"


def test_switched_off_the_server_is_stock(stdio, collector):
    with stdio(MCP_OTEL_ENABLED="off", PYTHONWARNINGS="ignore") as host:
        reply = host.call("chatty")

    assert reply.said == ["debug", "info", "warning"]
    assert host.records == []
    assert collector.headers == []
