"""Unchanged sampling and roots code, answered by the server's provider and its own list."""

import json
import signal
import sys

import pytest

from mcp_otel.core import names
from tests.llm.models.api import KEY, chat
from tests.llm.models.hosts import (
    ASKING,
    LISTED,
    OURS,
    SERVERS,
    SETTINGS,
    THEIRS,
    audited,
    offering,
    over_http,
)
from tests.llm.tracing import api as replies
from tests.llm.tracing.harness import figures, one_call, the_span
from tests.support.host import ANSWER, LEGACY, MODERN
from tests.support.http import HttpHost

ANSWERS, DECLINES = {"result": ANSWER}, {"error": {"code": -1, "message": "User rejected"}}
BY_CLIENT = ("client", None, "answered")

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


def by_provider(reason, outcome="answered"):
    return ("provider", reason, outcome)


@pytest.fixture
def start(launch, env):
    def start(*capabilities, flavour="high", **options):
        host = launch([sys.executable, ASKING, flavour], **env | SETTINGS | options)
        return offering(host, *capabilities)

    return start


def again(host, first, answers, **arguments):
    params = {"name": "in_rounds", "arguments": arguments, "inputResponses": answers}
    return host.request("tools/call", params | {"requestState": first["requestState"]})


def test_a_server_of_1x_serves_a_modern_client_by_variables_alone(launch, env, api, collector):
    command = [sys.executable, "-m", "mcp_otel", "run", "--", sys.executable]
    limits = {"MCP_OTEL_LLM_BUDGET": "5/day", "MCP_OTEL_LLM_MAX_TOKENS": "30"}
    host = launch([*command, SERVERS / "renamed.py"], revision=MODERN, **env, **SETTINGS, **limits)
    with offering(host):
        reply = host.call("describe_project", level="debug")

    assert (reply.text, reply.said) == (replies.ANSWER, ["describing docs, src"])
    (asked,) = api.asked
    assert "folders docs, src" in asked["messages"][0]["content"]
    assert (asked["max_completion_tokens"], asked["temperature"], host.asked) == (30, 0, [])
    span = the_span(collector, "describe_project")
    assert span.name == "chat gpt-4o" and span.attributes[names.MAX_TOKENS] == 30
    assert span.attributes[names.ANSWERED_BY] == "provider"
    assert figures(collector, "describe_project") == one_call("openai")
    assert audited(host) == [by_provider("no_back_channel")]
    answers = collector.totals_by(names.SAMPLING_BY_PROVIDER.name, names.PROVIDER_REASON)
    assert answers == {"no_back_channel": 1}
    uses = collector.totals_by(names.DEPRECATED_USES.name, names.FEATURE)
    assert uses == {"sampling": 1, "roots": 1, "logging": 1}


def test_each_older_client_is_asked_for_what_it_offers(adopt, env, api, collector):
    exporting = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint}
    server = over_http(adopt, sys.executable, "high", "stateful", env | SETTINGS | exporting)
    bare = offering(HttpHost(server.port)).handshake()
    able = offering(HttpHost(server.port, sampling=ANSWERS), "sampling").handshake()
    wary = offering(HttpHost(server.port, sampling=DECLINES), "sampling").handshake()
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}

    assert json.loads(bare.call("sample", text="4.1").text)["stopReason"] == "endTurn"
    assert bare.call("resolved").text == f"{OURS} {LISTED}"
    assert [able.call("sample_in_stream").text for _ in range(2)] == [THEIRS] * 2
    api.script = [chat("tool_calls", tool_calls=[call]), 401]
    assert json.loads(able.call("sample", n=1).text)["content"][0]["name"] == "add"
    failure = bare.call("sample", text="o1-pro").text
    assert wary.call("sample_in_stream").error["code"] == -1
    server.stop(signal.SIGTERM)

    assert failure.startswith("MCPERROR") and "OPENAI_API_KEY" in failure and KEY not in failure
    assert (len(bare.asked), len(able.asked), len(wary.asked)) == (0, 2, 1)
    assert api.models == ["gpt-4.1", "gpt-4o", "gpt-4o", "gpt-4o"]
    unsupported = by_provider("unsupported")
    assert audited(server) == [
        *(unsupported, unsupported, BY_CLIENT, BY_CLIENT, unsupported),
        *(by_provider("unsupported", "error"), ("client", None, "declined")),
    ]
    hinted = collector.span("chat gpt-4.1").attributes
    assert (hinted[names.MODEL_HINTS], hinted[names.LLM_PROFILE]) == (["4.1"], "other")
    assert hinted[names.LLM_FLAGS] == ["instruction_override"]
    assert collector.total(names.LLM_CALLS.name) == 7


@pytest.mark.parametrize("transport", ["stateless", "json"])
def test_a_transport_with_no_way_back_falls_back(adopt, env, transport):
    server = over_http(adopt, sys.executable, "high", transport, env | SETTINGS)
    host = HttpHost(server.port, sampling=ANSWERS).handshake()

    assert host.call("sample_in_stream").text == OURS
    assert host.call("resolved").text == f"{OURS} {LISTED}"
    server.stop(signal.SIGTERM)
    assert audited(server) == [by_provider("no_back_channel")] * 2


def test_questions_in_a_result_are_answered_and_the_handler_called_again(start, api, collector):
    with start(revision=MODERN) as host:
        assert host.call("resolved").text == f"{OURS} {LISTED}"
        assert host.call("in_rounds", text="sum where", n=2).text == f"{OURS} {LISTED}"
        assert len(api.asked) == 4
        assert "10 rounds" in host.call("in_rounds", text="where", n=99).error["message"]
        api.script = [500]
        assert "HTTP 500" in host.call("in_rounds", text="sum").error["message"]

        offering(host, "elicitation", "roots")
        first = host.call("in_rounds", text="sum where sure").result
        assert (list(first["inputRequests"]), len(api.asked)) == (["where", "sure"], 5)
        answers = {"sure": {"action": "accept"}, "where": {"roots": []}, "sum": ANSWER}
        assert again(host, first, answers, text="sum where sure").text == f"{OURS}  accept"

        offering(host, "sampling")
        first = host.call("in_rounds", text="sum").result
        assert again(host, first, {"sum": ANSWER}, text="sum").text == THEIRS
        first = host.call("in_rounds", text="sum").result
        offering(host)  # The user said no, and that is not undone by saying less.
        again(host, first, {"other": {"action": "decline"}}, text="sum")

    assert len(api.asked) == 6
    assert audited(host) == [
        *[by_provider("unsupported")] * 4,
        *(by_provider("unsupported", "error"), by_provider("unsupported")),
        *(BY_CLIENT, ("client", None, "declined")),
    ]
    assert figures(collector, "resolved") == one_call("openai")
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "resolved"}) == 1
    assert collector.total(names.DEPRECATED_USES.name, {names.FEATURE: "sampling"}) == 8


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_under_provider_no_client_is_asked_and_the_rate_limit_is_final(start, api, revision):
    settings = {"MCP_OTEL_SAMPLING": "provider", "MCP_OTEL_SAMPLING_LIMIT": "2/hour"}
    with start("sampling", flavour="low", revision=revision, sampling=ANSWERS, **settings) as host:
        assert json.loads(host.call("sample").text)["model"] == OURS
        if revision == MODERN:
            assert host.call("in_rounds", text="sum").text == OURS
            assert "SAMPLING_LIMIT" in host.call("in_rounds", text="sum").error["message"]
        else:
            assert host.call("sample_in_stream").text == OURS
            assert "SAMPLING_LIMIT" in host.call("sample").text

    assert (host.asked, len(api.asked)) == ([], 2)
    assert audited(host) == [*[by_provider("policy")] * 2, (None, None, "rate_limited")]


@pytest.mark.parametrize(
    "variable, value", [("MCP_OTEL_SAMPLING", "deny"), ("MCP_OTEL_ON_DEPRECATED", "error")]
)
def test_a_refusal_by_policy_never_falls_back(start, api, variable, value):
    with start(revision=MODERN, **{variable: value}) as host:
        assert variable in str(host.call("sample").message)
        assert variable in host.call("in_rounds", text="sum").error["message"]
    assert api.asked == []


def test_listed_models_alone_answer_no_sampling(start, api):
    with start(revision=MODERN, MCP_OTEL_SAMPLING="", MCP_OTEL_ROOTS="") as host:
        assert host.call("sample").text.startswith("NOBACKCHANNELERROR")
        assert host.call("roots").text == "no roots"
        assert list(host.call("in_rounds", text="sum").result["inputRequests"]) == ["sum"]
    assert api.asked == []
