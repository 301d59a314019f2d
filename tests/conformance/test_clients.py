"""Agents and gateways, with each SDK's own client."""

import subprocess

import pytest

from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.host import LEGACY, MODERN
from tests.support.process import SERVERS, environment

pytestmark = [pytest.mark.slow, pytest.mark.only(where=lambda row: row.flavour != "low")]
DURATION = "mcp.client.operation.duration"


@pytest.fixture
def agent(row, collector):
    def agent(revision, plan, run=False, **env):
        command = [row.python, SERVERS / "agent.py", row.flavour, revision, plan]
        if run:
            command = [row.python, "-m", "mcp_otel", "run", "--", *command]
        env = environment(
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint, UNMODIFIED="1" if run else "", **env
        )
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=110)
        assert done.returncode == 0, done.stderr[-3000:]
        assert INTERNAL_ERROR not in done.stderr, done.stderr[-3000:]
        assert "is not supported" not in done.stderr
        return done

    return agent


def of(collector, service):
    return [span for span in collector.spans if span.resource["service.name"] == service]


def lineage(collector, span):
    by_id = {each.span_id: each for each in collector.spans}
    while span:
        yield span.resource["service.name"], span.kind, span.name
        span = by_id[span.parent_id] if span.parent_id else None


def test_each_request_has_one_client_span_that_says_how_it_ended(agent, row, revision, collector):
    done = agent(revision, "calls")

    sent = [span for span in of(collector, "agent") if span.name != "model"]
    assert {(span.kind, span.scope) for span in sent} == {("CLIENT", "mcp_otel")}
    ids = [span.attributes["jsonrpc.request.id"] for span in sent]
    assert len(set(ids)) == len(ids)
    by_id = {span.span_id: span for span in sent}
    served = [span for span in of(collector, "main") if span.kind == "SERVER"]
    assert {"tools/list", "tools/call chatty"} <= {span.name for span in served}
    for span in served:
        if request_id := span.attributes.get("jsonrpc.request.id"):
            assert by_id[span.parent_id].attributes["jsonrpc.request.id"] == request_id

    by_name = {span.name: span for span in sent}
    chatty = by_name["tools/call chatty"].attributes
    assert (chatty.pop("mcp.protocol.version") == MODERN) == (revision == MODERN)
    assert chatty == {
        "mcp.method.name": "tools/call",
        "gen_ai.tool.name": "chatty",
        "gen_ai.operation.name": "execute_tool",
        "jsonrpc.request.id": chatty["jsonrpc.request.id"],
        "mcp_otel.peer.name": "main",
        "network.transport": "pipe",
        "mcp_otel.outcome": "ok",
    }
    crash, made_up = by_name["tools/call crash"], by_name["tools/call"]
    assert (crash.status, crash.attributes["error.type"]) == ("ERROR", "tool_error")
    assert "division" not in crash.description
    assert made_up.attributes["mcp_otel.unserved.name"] == "made_up"
    assert crash.attributes["mcp_otel.cause"] == "uncaptured_error_result"
    assert made_up.attributes["mcp_otel.cause"] == "unknown_name"
    read = by_name["resources/read"].attributes
    assert read["mcp.resource.uri"] == "_OTHER"  # This client has not listed the templates.
    assert read["error.type"] == read["rpc.status_code"]

    sampling = "in_rounds" if revision == MODERN else "sample"
    assert {
        (point.attributes["gen_ai.tool.name"], point.attributes["mcp_otel.outcome"], point.value)
        for point in collector.points
        if point.name == DURATION and "gen_ai.tool.name" in point.attributes
    } == {
        ("chatty", "ok", 1),
        (sampling, "ok", 1),
        ("crash", "failed", 1),
        ("_OTHER", "rejected", 1),
        ("hang", "cancelled", 1),
    }
    assert collector.total(DURATION, {"gen_ai.prompt.name": "greeting"}) == 1
    assert collector.total("mcp.client.session.duration") == (revision != MODERN)

    rounds = [span for span in sent if span.name == f"tools/call {sampling}"]
    assert {span.trace_id for span in rounds} == {collector.span("model").trace_id}
    numbers = [span.attributes.get("mcp_otel.round") for span in rounds]
    assert numbers == ([1, 2] if revision == MODERN else [None])
    assert len([log for log in collector.logs if "warning upstream" in str(log.body)]) == 1
    if row.flavour == "fast" and revision == MODERN:  # Its client opts in, and logs what it gets.
        assert "Received WARNING from server" in done.stderr


def test_agent_gateway_and_server_are_one_trace(agent, row, revision, collector):
    # Each major version has a row for its oldest release and one for its newest.
    run = "==" in row.requirement or (row.requirement == "installed" and revision == LEGACY)
    done = agent(revision, "gateway_calls", run)

    assert done.stdout == '"done"\n'
    (innermost,) = [span for span in of(collector, "main") if span.name == "tools/call chatty"]
    assert list(lineage(collector, innermost)) == [
        ("main", "SERVER", "tools/call chatty"),
        ("gateway", "CLIENT", "tools/call chatty"),
        ("gateway", "SERVER", "tools/call chatty"),
        ("agent", "CLIENT", "tools/call chatty"),
        ("agent", "INTERNAL", "turn"),
    ]
    sent = [span for span in collector.spans if span.kind == "CLIENT"]
    assert {span.attributes["network.transport"] for span in sent} == {"pipe"}
    assert len(collector.named("tools/call chatty")) == 4
    (log,) = [log for log in collector.logs if "warning upstream" in str(log.body)]
    if row.flavour == "fast" and revision == MODERN:
        assert "Received WARNING from server" in done.stderr
    assert (log.trace_id, log.resource["service.name"]) == (innermost.trace_id, "main")
    assert (
        collector.total(
            "mcp_otel.log.records",
            {
                "mcp_otel.server.name": "gateway",
                "gen_ai.tool.name": "chatty",
                "mcp_otel.log.level": "warning",
            },
        )
        == 0
    )


def test_over_http_the_span_names_the_address_and_the_session(agent, http, revision, collector):
    server = http("stateful")

    agent(
        revision, "over_http", URL=f"http://ann:hunter2@127.0.0.1:{server.port}/main{server.path}"
    )

    collector.wait_for(lambda: len(collector.named("tools/call chatty")) == 2)
    sent, served = sorted(collector.named("tools/call chatty"), key=lambda span: span.kind)
    assert served.parent_id == sent.span_id
    assert sent.attributes.get("mcp.session.id") == served.attributes.get("mcp.session.id")
    address = [
        sent.attributes[key] for key in ("network.transport", "server.address", "server.port")
    ]
    assert address == ["tcp", "127.0.0.1", server.port]
    assert "hunter2" not in repr(of(collector, "agent"))


def test_over_sse_the_span_names_the_address(agent, http, collector):
    server = http("sse")

    agent(LEGACY, "over_http", URL=f"http://127.0.0.1:{server.port}/sse")

    assert {span.attributes["server.port"] for span in of(collector, "agent")} == {server.port}
