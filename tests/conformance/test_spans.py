"""Spans and metrics."""

import signal

from mcp_otel.core import names

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
DURATION = names.OPERATION_DURATION.name


def test_each_request_has_one_server_span(row, stdio, collector, revision):
    with stdio(revision=revision) as host:
        caller = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "acme=1"}
        host.call("release", text="an-argument", meta=caller)
        host.request("tools/list")
        host.request("prompts/get", {"name": "greeting"})
        host.request("resources/read", {"uri": "notes://birds"})

    spans = (span for span in collector.spans if span.name != "notifications/initialized")
    assert [(span.kind, span.name) for span in spans if "docket" not in span.scope][1:] == [
        ("SERVER", "tools/call release"),
        ("SERVER", "tools/list"),
        ("SERVER", "prompts/get greeting"),
        ("SERVER", "resources/read"),
    ]
    assert collector.named("initialize") + collector.named("server/discover")
    call = collector.span("tools/call release")
    assert (call.trace_id, call.parent_id, call.trace_state) == (TRACE, PARENT, "acme=1")
    assert (call.status, call.resource["service.name"]) == ("UNSET", "main")
    varying = ("fastmcp.", names.CALLER, names.REQUEST_BYTES, names.RESULT_BYTES)
    assert {k: v for k, v in call.attributes.items() if not k.startswith(varying)} == {
        "mcp_otel.outcome": "ok",
        "mcp_otel.client.version": "1",
        "mcp.method.name": "tools/call",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "release",
        "jsonrpc.request.id": "1",
        "mcp.protocol.version": revision,
        "network.transport": "pipe",
        "mcp_otel.server.name": "main",
        "mcp_otel.client.name": "test-host",
    }
    assert collector.span("prompts/get greeting").attributes[names.PROMPT] == "greeting"
    template = names.OTHER if row.flavour == "low" else "notes://{topic}"
    assert collector.span("resources/read").attributes[names.RESOURCE_URI] == template
    assert collector.total(DURATION) == 5
    (point,) = [
        measured
        for measured in collector.points
        if measured.name == DURATION and names.TOOL in measured.attributes
    ]
    assert (point.unit, point.delta, point.exemplars) == ("s", False, [call.span_id])
    assert point.bounds == [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]


def test_a_crash_gets_one_record_and_the_real_exception(stdio, collector, revision):
    with stdio(revision=revision) as host:
        called = host.call("crash").message
        host.request("resources/read", {"uri": "notes://broken"})

    failures = [
        record for record in host.records if record["level"] != "info" or "exception.type" in record
    ]
    assert [
        (record["level"], record[names.METHOD], record["exception.type"]) for record in failures
    ] == [
        ("error", "tools/call", "ZeroDivisionError"),
        ("error", "resources/read", "ZeroDivisionError"),
    ]
    assert "return str(1 / n)" in failures[0]["exception.stacktrace"]
    span = collector.span("tools/call crash")
    error_type = "tool_error" if "result" in called else "ZeroDivisionError"
    assert (span.status, span.attributes[names.ERROR_TYPE]) == ("ERROR", error_type)
    assert [details["exception.type"] for _, details in span.events] == ["ZeroDivisionError"]
    assert collector.total(DURATION, {names.TOOL: "crash", names.ERROR_TYPE: error_type}) == 1
    assert collector.total(names.HANDLED_FAILURES.name) == 0


def test_a_cancellation_a_callers_mistake_and_a_handled_failure_are_told_apart(
    stdio, collector, revision
):
    with stdio(revision=revision) as host:
        host.call("handled")
        asked = {"ref": {"type": "ref/prompt", "name": "x"}, "argument": {"name": "a", "value": ""}}
        assert host.request("completion/complete", asked).error["code"] == -32601
        hanging = host.start("hang", level="info")
        host.wait_for(lambda: host.logs)
        host.notify("notifications/cancelled", {"requestId": hanging})
        collector.wait_for(lambda: collector.named("tools/call hang"))
        host.stop(signal.SIGTERM)

    assert collector.span("tools/call hang").attributes[names.ERROR_TYPE] == "cancelled"
    mistake = collector.span("completion/complete")
    assert (mistake.status, mistake.attributes[names.STATUS_CODE]) == ("UNSET", "-32601")
    assert names.ERROR_TYPE not in mistake.attributes
    assert collector.span("tools/call handled").status == "UNSET"
    assert collector.totals_by(names.HANDLED_FAILURES.name, names.TOOL) == {"handled": 1}


def test_made_up_names_become_no_span_name_or_label(stdio, collector, revision):
    with stdio(revision=revision) as host:
        for index in range(30):
            host.call(f"made-up-{index}")
            host.request("prompts/get", {"name": f"made-up-{index}"})
            host.request(f"made-up/{index}")
        host.call("release")

    assert not [span.name for span in collector.spans if "made-up" in span.name]
    assert "made-up" not in str([point.attributes for point in collector.points])
    assert collector.totals_by(DURATION, names.TOOL).keys() == {None, "_OTHER", "release"}
    assert collector.named("tools/call")[0].attributes[names.UNSERVED_NAME] == "made-up-0"
    assert not [record for record in host.records if record["level"] == "error"]


def test_content_is_captured_when_asked_for_and_redacted(stdio, collector):
    with stdio(MCP_OTEL_CAPTURE_CONTENT="yes") as host:
        host.call("release", text="api_key=abc123 stays-visible")

    attributes = collector.span("tools/call release").attributes
    assert attributes[names.TOOL_ARGUMENTS] == '{"text":"api_key=[REDACTED] stays-visible"}'
    assert '"done"' in attributes[names.TOOL_RESULT]


def test_sigterm_loses_nothing_not_even_the_call_that_hangs(stdio, collector):
    with stdio() as host:
        for _ in range(20):
            host.call("chatty")
        host.start("hang", level="info")
        host.wait_for(lambda: host.logs)
        assert host.stop(signal.SIGTERM) == -signal.SIGTERM

    assert len(collector.named("tools/call chatty")) == 20
    assert len([log for log in collector.logs if log.body == "warning"]) == 20
    assert collector.total(DURATION, {names.TOOL: "chatty"}) == 20
    assert collector.span("tools/call hang").attributes[names.ERROR_TYPE] == "cancelled"
