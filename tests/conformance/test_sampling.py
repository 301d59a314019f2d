"""Sampling through the session, and the other deprecated features."""

import pytest

from mcp_otel.core import names
from tests.support.host import ANSWER, MODERN

ANSWERS = {"result": ANSWER}

pytestmark = pytest.mark.slow


def audit(host):
    return [record for record in host.records if record["logger"] == names.AUDIT_LOGGER]


def outcomes(collector):
    return collector.totals_by(names.LLM_CALLS.name, names.LLM_OUTCOME)


def test_an_exchange_is_one_chat_span_and_one_audit_record(stdio, collector):
    with stdio(sampling=ANSWERS, MCP_OTEL_LOG_LEVEL="emergency") as host:
        reply = host.call("sample", level="debug")

    assert (reply.text, reply.logs) == ("four", [])
    chat = collector.span("chat")
    assert (chat.kind, chat.parent_id) == ("CLIENT", collector.span("tools/call sample").span_id)
    assert chat.attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "mcp",
        "gen_ai.request.max_tokens": 50,
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.stop_sequences": ["END"],
        "gen_ai.response.model": "acme-large-2",
        "gen_ai.response.finish_reasons": ["stop"],
        "mcp_otel.sampling.model_hints": ["acme-large"],
        "mcp_otel.sampling.hint_matched": True,
        "mcp_otel.sampling.answered_by": "client",
        "mcp_otel.sampling.cost_priority": 0.1,
        "mcp_otel.sampling.speed_priority": 0.2,
        "mcp_otel.sampling.intelligence_priority": 0.9,
        "mcp_otel.llm.source": "sampling",
        "mcp_otel.llm.outcome": "answered",
        "mcp_otel.server.name": "main",
    }
    (record,) = audit(host)
    expected = {
        names.SERVER: "main",
        names.TOOL: "sample",
        names.CLIENT: "test-host",
        names.LLM_MODEL: "acme-large-2",
        names.LLM_OUTCOME: "answered",
        names.PROMPT_SIZE: 12,
        names.ANSWER_SIZE: 4,
    }
    assert expected.items() <= record.items()
    assert len(record[names.PROMPT_DIGEST]) == 64
    assert b"What is 2+2" not in collector.raw
    assert collector.total(names.LLM_TOKENS.name) == 0
    assert outcomes(collector) == {"answered": 1}


@pytest.mark.parametrize(
    "answer, outcome",
    [
        ({"error": {"code": -1, "message": "User rejected"}}, "declined"),
        ({"error": {"code": -32603, "message": "The model is down"}}, "error"),
        (None, "unsupported"),
    ],
)
def test_an_exchange_without_an_answer_says_why(stdio, collector, answer, outcome):
    with stdio(sampling=answer) as host:
        assert host.call("sample").text.startswith("no answer")

    assert collector.span("chat").attributes[names.LLM_OUTCOME] == outcome
    assert [record[names.LLM_OUTCOME] for record in audit(host)] == [outcome]


@pytest.mark.parametrize(
    "env, expected",
    [
        ({"MCP_OTEL_SAMPLING": "deny"}, {"denied": 2}),
        ({"MCP_OTEL_SAMPLING_LIMIT": "1 / Hour"}, {"answered": 1, "rate_limited": 1}),
    ],
)
def test_a_refused_request_never_reaches_the_client(stdio, collector, env, expected):
    with stdio(sampling=ANSWERS, **env) as host:
        host.call("sample")
        assert "MCP_OTEL_SAMPLING" in host.call("sample").text

    assert len(host.asked) == expected.get("answered", 0)
    assert outcomes(collector) == expected


@pytest.mark.only(where=lambda row: row.modern)
def test_create_message_on_a_modern_connection_names_the_ways_out(stdio, collector):
    with stdio(revision=MODERN, sampling=ANSWERS) as host:
        host.call("sample")

    (advice,) = [
        record["event"] for record in host.records if "InputRequiredResult" in record["event"]
    ]
    assert "provider" in advice
    assert outcomes(collector) == {"no_back_channel": 1}


def test_each_deprecated_feature_is_counted(stdio, collector):
    with stdio(sampling=ANSWERS) as host:
        host.call("sample", n=1)
        host.call("ask_around")
        host.request("ping")

    assert collector.totals_by(names.DEPRECATED_USES.name, names.FEATURE) == {
        "sampling": 1,
        "include_context": 1,
        "roots": 1,
        "ping": 2,
    }


def test_on_deprecated_error_fails_what_the_server_does_not_what_the_client_sends(stdio):
    with stdio(sampling=ANSWERS, MCP_OTEL_ON_DEPRECATED="error") as host:
        assert "mcp_otel.get_logger" in host.call("chatty").error["message"]
        assert "provider" in host.call("sample").error["message"]  # The tool swallows the error.
        assert "tool parameter" in host.call("ask_around").error["message"]
        assert host.call("flood", n=1).text == "done"
        assert host.request("ping").result == {}
        assert host.request("logging/setLevel", {"level": "info"}).result == {}

    assert host.asked == []


@pytest.mark.only(where=lambda row: row.flavour == "fast" and not row.modern)
@pytest.mark.parametrize("answer, outcome", [(ANSWERS, "answered"), (None, "unsupported")])
def test_fastmcps_own_sample_is_one_exchange(stdio, collector, answer, outcome):
    with stdio(sampling=answer) as host:
        host.call("sample_by_context")

    assert (
        collector.span("chat").trace_id == collector.span("tools/call sample_by_context").trace_id
    )
    assert outcomes(collector) == {outcome: 1}


@pytest.mark.only(where=lambda row: row.modern)
def test_a_request_that_travels_in_a_result_is_one_exchange_and_one_call(stdio, collector):
    with stdio(revision=MODERN, sampling=ANSWERS) as host:
        first = host.call("in_rounds").result
        retry = {"name": "in_rounds", "arguments": {}, "inputResponses": {"sum": ANSWER}}
        state = {"requestState": first["requestState"]}
        assert host.request("tools/call", retry | state).text == "mine: four"

    assert [span.attributes[names.ROUND] for span in collector.named("tools/call in_rounds")] == [
        1,
        2,
    ]
    assert collector.span("chat").attributes[names.MAX_TOKENS] == 9
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "in_rounds"}) == 1
