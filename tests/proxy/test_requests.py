"""Outcomes, names and policy behind the proxy."""

import pytest

from mcp_otel.core import names
from tests.proxy.proxied import PROXY, PUPPET, do, outcomes
from tests.support.host import ANSWER, LEGACY, MODERN

pytestmark = pytest.mark.slow

QUESTION = {"messages": [{"role": "user", "content": {"type": "text", "text": "2+2?"}}]}
SAMPLE = ["ask", "sampling/createMessage", {**QUESTION, "maxTokens": 9}]


def error(code, message="no"):
    return ["answer", {"error": {"code": code, "message": message, "data": [1]}}]


def is_error(text):
    return ["answer", {"result": {"content": [{"type": "text", "text": text}], "isError": True}}]


def test_each_ending_has_its_outcome(puppet, collector):
    endings = [
        (["sleep", 0], "ok"),
        (is_error("quota used up"), "failed"),
        (is_error("MCP error -32602: Input validation error: city is required"), "rejected"),
        (is_error('validating "arguments": validating root: required'), "rejected"),
        (error(-32602), "rejected"),
        (error(-32000), "failed"),
        (error(-32603), "crashed"),
        (["answer", {"error": "odd"}], "crashed"),
        (["answer", {"result": None}], "ok"),
        (["answer", {"result": {"_meta": 3}}], "ok"),
    ]
    with puppet() as host:
        replies = [do(host, step) for step, _ in endings]
        held = host.start("do", steps=[["hold"]])
        host.notify("notifications/cancelled", {"requestId": held, "reason": "too slow"})
        do(host, ["release"])

    assert replies[5].error == {"code": -32000, "message": "no", "data": [1]}
    assert host.reply(held).result == {"content": []}
    assert outcomes(collector) == [*(outcome for _, outcome in endings), "cancelled", "ok"]
    [cancelled] = host.logged("request cancelled")
    assert "too slow" in cancelled["reason"]
    spans = {span.attributes[names.REQUEST_ID]: span.span_id for span in collector.spans}
    assert all(log.span_id == spans[log.attributes[names.REQUEST_ID]] for log in collector.logs)
    assert b"quota" not in collector.raw
    assert not any("exception.stacktrace" in log.attributes for log in collector.logs)


def test_only_what_the_server_serves_becomes_a_label(puppet, collector, journal):
    with puppet() as host:
        host.call("made-up")
        host.request("made/up")
        do(host)

    assert [span.name for span in collector.spans[1:]] == ["tools/call", "_OTHER", "tools/call do"]
    tools = collector.totals_by(names.OPERATION_DURATION.name, names.TOOL)
    assert tools == {None: 2, "_OTHER": 1, "do": 1}
    assert "tools/list" not in [line["method"] for line in journal()]


def test_the_hosts_trace_goes_on_to_the_server(puppet, collector):
    trace_id, parent_id = "ab" * 16, "cd" * 8
    meta = {"traceparent": f"00-{trace_id}-{parent_id}-01", "baggage": "a=b", "mine": 1}

    with puppet() as host:
        seen = do(host, meta=meta).result["_meta"]

    span = collector.span("tools/call do")
    assert (span.trace_id, span.parent_id) == (trace_id, parent_id)
    assert seen.items() >= (meta | {"traceparent": f"00-{trace_id}-{span.span_id}-01"}).items()
    assert span.attributes[names.CLIENT] == "test-host"
    assert span.attributes[names.PROTOCOL] == LEGACY


def test_the_server_is_told_which_calls_are_sampled(puppet, collector):
    sampler = {"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.5"}

    with puppet(**sampler) as host:
        replies = [do(host, meta={"progressToken": 1}) for _ in range(40)]

    told = [reply.result["_meta"]["traceparent"].split("-") for reply in replies]
    sampled = {(trace_id, span_id) for _, trace_id, span_id, flags in told if int(flags, 16) & 1}
    assert sampled == {(span.trace_id, span.span_id) for span in collector.named("tools/call do")}
    assert 0 < len(sampled) < 40


def test_without_a_name_the_server_is_called_what_it_calls_itself(launch, collector, tmp_path):
    with launch([*PROXY, "--", *PUPPET], cwd=tmp_path) as host:
        do(host)

    assert {span.attributes[names.SERVER] for span in collector.spans} == {"puppet"}


def test_sampling_is_audited_and_passes_unchanged(puppet, collector):
    with puppet(sampling={"result": ANSWER}) as host:
        reply = do(host, SAMPLE)

    assert reply.result["answer"] == {"jsonrpc": "2.0", "id": "s1", "result": ANSWER}
    assert host.asked[0]["params"].items() >= SAMPLE[2].items()
    sampling = collector.span("chat")
    assert sampling.parent_id == collector.span("tools/call do").span_id
    assert collector.totals_by(names.DEPRECATED_USES.name, names.FEATURE) == {"sampling": 1}


def test_a_denied_request_never_reaches_the_host(puppet):
    questions = {"malformed": 7, "a": {"method": SAMPLE[1]}}
    rounds = {"resultType": "input_required", "inputRequests": questions}

    with puppet(sampling={"result": ANSWER}, MCP_OTEL_SAMPLING="deny") as host:
        direct, in_rounds = do(host, SAMPLE), do(host, ["answer", {"result": rounds}])

    assert host.asked == []
    assert "MCP_OTEL_SAMPLING" in direct.result["answer"]["error"]["message"]
    assert "MCP_OTEL_SAMPLING" in in_rounds.error["message"]


def test_a_deprecated_use_can_fail_the_call(puppet):
    with puppet(MCP_OTEL_ON_DEPRECATED="error") as host:
        assert "protocol logging" in do(host, ["log", "info", "a"]).error["message"]
        assert do(host).result["content"] == []


def test_a_refused_opening_does_not_cost_the_server_its_name(launch, collector, tmp_path):
    host = launch([*PROXY, "--", *PUPPET], cwd=tmp_path)
    assert host.request("initialize", {}).error

    with host:
        pass

    assert outcomes(collector, "initialize") == ["rejected", "ok"]
    assert {span.attributes[names.SERVER] for span in collector.spans} == {"puppet"}


def test_a_subscription_does_not_keep_logs_from_their_request(puppet, collector):
    with puppet(revision=MODERN) as host:
        host.send("subscriptions/listen")
        assert do(host, ["log", "info", "a"], level="info").said == ["a"]

    assert collector.logs[0].trace_id == collector.span("tools/call do").trace_id


def test_the_wait_for_a_person_has_its_own_span(puppet, collector):
    question = ["ask", "elicitation/create", {"message": "Sure?", "requestedSchema": {}}]
    host = puppet()
    receive = host.receive

    def answering(message):
        if message.get("method") == question[1]:
            host.transmit({"jsonrpc": "2.0", "id": message["id"], "result": {"action": "decline"}})
        else:
            receive(message)

    host.receive = answering
    with host:
        assert do(host, question).result["answer"]["result"] == {"action": "decline"}

    span = collector.span(question[1])
    assert span.attributes[names.ELICITATION_OUTCOME] == "declined"
    assert span.parent_id == collector.span("tools/call do").span_id


def test_a_call_of_two_rounds_counts_once(puppet, collector):
    questions = {"a": {"method": SAMPLE[1], "params": SAMPLE[2]}}
    steps = [["answer", {"result": {"resultType": "input_required", "inputRequests": questions}}]]

    with puppet(revision=MODERN) as host:
        assert do(host, *steps).result["inputRequests"] == questions
        again = {"name": "do", "arguments": {"steps": steps}, "inputResponses": {"a": ANSWER}}
        host.request("tools/call", again)

    assert [span.attributes[names.ROUND] for span in collector.named("tools/call do")] == [1, 2]
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "do"}) == 1
    assert collector.span("chat").attributes[names.LLM_OUTCOME] == "answered"
