"""How each request ended, why, and how big it was."""

import signal
import time

import pytest

from mcp_otel.core import names
from tests.support.host import LEGACY, MODERN
from tests.support.http import HttpHost

DURATION = names.OPERATION_DURATION.name
WITHOUT_ERROR_RESULTS = ("mcp==1.10.0", "fastmcp==2.10.0", "fastmcp<3", "fastmcp==3.0.0")


def closing_records(host):
    return {
        record[names.REQUEST_ID]: record for record in host.records if names.DURATION_MS in record
    }


def spans_by_request(collector):
    served = (span for span in collector.spans if span.kind == "SERVER")
    return {span.attributes.get(names.REQUEST_ID): span for span in served}


@pytest.mark.smoke
def test_span_point_and_record_agree_on_the_outcome(stdio, collector, row, revision):
    asked = {}
    with stdio(revision=revision, MCP_OTEL_REQUEST_LOG="all") as host:

        def ask(outcome, cause, level, reason, method, **params):
            asked[str(host.request(method, params).message["id"])] = outcome, cause, level, reason

        def call(*expected, tool, **arguments):
            ask(*expected, "tools/call", name=tool, arguments=arguments)

        call("ok", None, "info", None, tool="release")
        call("failed", "deliberate_error", "warning", "the ledger is closed", tool="on_purpose")
        call("crashed", "exception", "error", "ZeroDivisionError: division by zero", tool="crash")
        call("failed", "deliberate_error", "warning", "the ledger is closed", tool="in_a_group")
        call("crashed", "exception", "error", "KeyError: 'first'", tool="in_a_group", n=1)
        call("crashed", "exception", "error", "OSError: second", tool="in_a_group", n=2)
        call("rejected", "bad_request", "info", "Log in first", tool="login_first")
        ask("rejected", "bad_arguments", "info", "", "tools/call", arguments={})
        if row.flavour != "low" or not row.modern:  # That one takes any arguments.
            call("rejected", "bad_arguments", "info", "", tool="release", n="a-private-word")
        if row.flavour != "low":  # And any name.
            call("rejected", "unknown_name", "info", "", tool="relaese")
            ask("rejected", "unknown_name", "info", "", "resources/read", uri="nowhere://at-all")
            ask("rejected", "unknown_name", "info", "", "prompts/get", name="greting")
            ask("rejected", "bad_arguments", "info", "", "resources/read", uri="pages://first")
            call("crashed", "exception", "error", "Circular reference", tool="unserializable")
        hanging = host.start("hang", level="info")
        host.wait_for(lambda: host.logs)
        host.notify("notifications/cancelled", {"requestId": hanging, "reason": "took too long"})
        asked[str(hanging)] = "cancelled", "cancelled_by_client", "info", "took too long"
        collector.wait_for(lambda: collector.named("tools/call hang"))
        if row.modern:  # mcp 1.x dies of it.
            stray = host.start("awaits_a_cancelled_task")
            asked[str(stray)] = "crashed", "exception", "error", "CancelledError"
            collector.wait_for(lambda: collector.named("tools/call awaits_a_cancelled_task"))
        host.stop(signal.SIGTERM)

    records, spans = closing_records(host), spans_by_request(collector)
    for request, (outcome, cause, level, reason) in asked.items():
        record, span = records[request], spans[request]
        assert (record[names.OUTCOME], record["level"]) == (outcome, level), str(record)
        assert span.attributes[names.OUTCOME] == outcome
        assert span.attributes.get(names.CAUSE) == record.get(names.CAUSE) == cause, str(record)
        assert ("exception.stacktrace" in record) == (outcome == "crashed")
        assert (span.description or span.attributes.get("reason")) == record.get("reason")
        assert "reason" not in record if reason is None else reason in record["reason"]
    expected = [outcome for outcome, *_ in asked.values()] + ["ok"]  # And the handshake.
    assert collector.totals_by(DURATION, names.OUTCOME) == {
        outcome: expected.count(outcome) for outcome in expected
    }
    assert sum(record["level"] == "error" for record in host.records) == expected.count("crashed")
    assert "a-private-word" not in host.stderr
    assert b"a-private-word" not in collector.raw


@pytest.mark.only(where=lambda row: row.requirement not in WITHOUT_ERROR_RESULTS)
@pytest.mark.parametrize(
    "capture, reason",
    [("false", "MCP_OTEL_CAPTURE_CONTENT=errors"), (" Errors ", "quota used up, token=[REDACTED]")],
)
def test_the_text_of_an_error_result_needs_capture(stdio, collector, capture, reason):
    with stdio(MCP_OTEL_CAPTURE_CONTENT=capture) as host:
        assert host.call("error_result", text="an-argument").result["isError"]
        host.call("release")

    (record,) = closing_records(host).values()
    assert (record[names.OUTCOME], record["level"]) == ("failed", "warning")
    assert reason in record["reason"]
    assert record[names.CAUSE] == ("uncaptured_" if capture == "false" else "") + "error_result"
    assert collector.span("tools/call error_result").description == record["reason"]
    assert (b"quota" in collector.raw) == (capture != "false")
    assert b"an-argument" not in collector.raw
    assert names.TOOL_RESULT not in collector.span("tools/call release").attributes


@pytest.mark.only(where=lambda row: row.modern)
def test_what_the_sdk_turns_away_over_http_is_recorded(http, collector):
    server = http("stateful")
    host = HttpHost(server.port, f"/main{server.path}", revision=MODERN).handshake()
    host.headers = {"Mcp-Name": "another"}
    assert host.call("release").error["code"] == -32020
    future = {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    host.headers = {"MCP-Protocol-Version": "2099-01-01"}
    assert host.call("release", meta=future).error["code"] == -32022
    server.stop(signal.SIGTERM)

    rejected = [s for s in collector.spans if s.attributes.get(names.OUTCOME) == "rejected"]
    assert [span.attributes[names.RPC_STATUS] for span in rejected] == ["-32020", "-32022"]
    assert collector.total(DURATION, {names.OUTCOME: "rejected"}) == 2
    assert len(server.logged("request rejected")) == 2
    assert "2099" not in str([point.attributes for point in collector.points])


@pytest.mark.only(where=lambda row: row.modern)
def test_a_wrong_revision_on_stdio_is_recorded(stdio, collector):
    with stdio(revision=MODERN) as host:
        future = {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
        assert host.call("release", meta=future).error["code"] == -32022

    assert collector.total(DURATION, {names.OUTCOME: "rejected", names.RPC_STATUS: "-32022"}) == 1
    assert len(host.logged("request rejected")) == 1


def test_sizes_loops_unused_tools_and_keep_alives(stdio, collector):
    with stdio(MCP_OTEL_UNTRACED=" ping ") as host:
        listed = host.request("tools/list").result["tools"]
        for size in (50_000, 50_000, 50_000, 10, 50_000):
            host.call("big", n=size)
        host.request("ping")

    calls = [span.attributes for span in collector.named("tools/call big")]
    assert [call.get(names.REPEATS) for call in calls] == [None, 2, 3, None, None]
    assert collector.totals_by(names.REPEATED_CALLS.name, names.TOOL) == {"big": 2}
    sizes = [call[names.RESULT_BYTES] for call in calls]
    assert sizes[3] < 300 < 50_000 < sizes[0] < 101_000  # Some SDKs send the text twice.
    assert 30 < calls[0][names.REQUEST_BYTES] < 100
    assert len({call[names.CALLER] for call in calls}) == 1
    size_points = [point for point in collector.points if point.name == names.RESULT_SIZE.name]
    assert sum(p.sum for p in size_points if p.attributes.get(names.TOOL) == "big") == sum(sizes)
    assert collector.span("tools/list").attributes[names.RESULT_BYTES] > 50 * len(listed)
    assert collector.totals_by(names.LISTED_TOOLS.name, names.TOOL).keys() == {
        tool["name"] for tool in listed
    }
    assert not collector.named("ping")
    assert collector.total(DURATION, {names.METHOD: "ping"}) == 1
    assert collector.total(names.SESSION_DURATION.name, {names.PROTOCOL: LEGACY}) == 1


def test_a_hung_call_shows_before_it_ends(stdio, collector):
    with stdio(OTEL_METRIC_EXPORT_INTERVAL="100") as host:
        host.start("hang")
        collector.wait_for(
            lambda: collector.total(names.IN_FLIGHT.name, {names.TOOL: "hang"}) > 0.2
        )
        assert not collector.named("tools/call hang")
        host.stop(signal.SIGTERM)


def test_waiting_for_a_person_is_not_the_tools_latency(stdio, collector, row, revision):
    actions, thinks_s = iter(["accept", "decline", "cancel"]), 0.7

    def answer():
        time.sleep(thinks_s)
        action = next(actions)
        return {"action": action} | ({"content": {"name": "Ann Lee"}} if action == "accept" else {})

    host = stdio(revision=revision, MCP_OTEL_REQUEST_LOG="all")
    host.elicitation = answer
    with host:
        for way in ("" if row.flavour == "low" else "ctx.elicit", "", ""):
            arguments = {"n": int(revision == MODERN), "text": way}
            params = {"name": "ask_a_person", "arguments": arguments}
            result = host.request("tools/call", params).result
            if revision == MODERN:
                params |= {key: result[key] for key in ("requestState",) if key in result}
                host.request("tools/call", params | {"inputResponses": {"who": answer()}})

    questions = collector.named("elicitation/create")
    outcomes = [span.attributes[names.ELICITATION_OUTCOME] for span in questions]
    assert outcomes == ["accepted", "declined", "cancelled"]
    waited_s = sum(span.end_ns - span.start_ns for span in questions) / 1e9
    assert waited_s >= 3 * thinks_s
    calls = collector.named("tools/call ask_a_person")
    assert {span.parent_id for span in questions} <= {span.span_id for span in calls}
    points = [p for p in collector.points if p.name == DURATION and names.TOOL in p.attributes]
    assert sum(point.value for point in points) == 3
    lasted_s = (calls[-1].end_ns - calls[0].start_ns) / 1e9
    assert sum(point.sum for point in points) <= lasted_s - 3 * thinks_s
    assert b"Ann Lee" not in collector.raw
    assert "Ann Lee" not in host.stderr


def test_an_elicitation_that_the_client_cannot_take_is_unsupported(stdio, collector, revision):
    with stdio(revision=revision) as host:
        host.call("ask_a_person")

    question = collector.span("elicitation/create")
    assert question.attributes[names.ELICITATION_OUTCOME] == "unsupported"
