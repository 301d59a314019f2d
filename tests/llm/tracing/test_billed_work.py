"""Billed work that the usual counts omit is priced, or else the call is counted as unpriced."""

import pytest

from mcp_otel.core import names
from mcp_otel.llm.money import cost
from tests.llm.tracing import api as stand_in
from tests.llm.tracing.harness import INSTRUMENT, PRICES, use
from tests.llm.tracing.test_cost import calls

GPT, HAIKU, FLASH = PRICES["openai"], PRICES["anthropic"], PRICES["google"]
CHAT, RESPONSE = stand_in.openai_chat({}), stand_in.openai_response({})
MESSAGE = stand_in.anthropic_message({"model": "claude-haiku-4-5"})
CONTENT = stand_in.google_content({})
INTERACTION = stand_in.google_interaction({"model": "gemini-2.5-flash"})
SEARCH = {"type": "web_search_call", "action": {"type": "search"}}
CODE = {"type": "server_tool_use", "id": "s", "name": "bash_code_execution", "input": {}}


def using(whole, key="usage", **more):
    return whole | {key: whole[key] | more}


def items(*more):
    return RESPONSE | {"output": [*more, *RESPONSE["output"]]}


def steps(*more):
    return using(MESSAGE, iterations=[*more, MESSAGE["usage"] | {"type": "message"}])


def step(kind, **more):
    return {"type": kind, "input_tokens": 180_000, "output_tokens": 3500, **more}


def grounded(model="gemini-2.5-flash", **grounding):
    candidate = CONTENT["candidates"][0] | {"groundingMetadata": grounding}
    return CONTENT | {"candidates": [candidate], "modelVersion": model}


def response_events(whole):
    begun = {"type": "response.created", "response": whole | {"output": [], "usage": None}}
    done = [{"type": "response.output_item.done", "item": item} for item in whole["output"]]
    return [begun, *done, {"type": "response.completed", "response": whole}]


def message_events(whole):
    early = whole["usage"] | {"output_tokens": 1, "iterations": None, "server_tool_use": None}
    start = whole | {"content": [], "stop_reason": None, "usage": early}
    blocks = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate(whole["content"])
    ]
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": whole["usage"]}
    return [{"type": "message_start", "message": start}, *blocks, end, {"type": "message_stop"}]


RESPONSES = {
    "searches": (items(SEARCH, SEARCH, SEARCH | {"action": {"type": "open_page"}}), GPT + 0.02),
    "counted searches": (
        RESPONSE | {"tool_usage": {"web_search": {"num_requests": 3}}},
        GPT + 0.03,
    ),
    "file search": (items({"type": "file_search_call"}), GPT + 0.0025),
    "free items": (items({"type": "reasoning", "summary": []}, {"type": "mcp_list_tools"}), GPT),
    "code": (items({"type": "code_interpreter_call"}), None),
    "image": (items({"type": "image_generation_call"}), None),
    "shell": (items({"type": "shell_call", "environment": {"type": "container_reference"}}), None),
    "new tool": (items({"type": "teleport_call"}), None),
    "priority": (RESPONSE | {"service_tier": "priority"}, 0.0051),
    "new tier": (RESPONSE | {"service_tier": "warp"}, None),
    "long write": (
        using(RESPONSE, input_tokens_details={"cache_write_tokens_details": {"ttl_12h_tokens": 9}}),
        None,
    ),
    "new count": (using(RESPONSE, planning_tokens=9), None),
    "harmless counts": (using(RESPONSE, planning_tokens=0, queue_time=0.1, cost=0.2), GPT),
}
MESSAGES = {
    "compaction": (steps(step("compaction")), HAIKU + 0.1975),
    "advisor": (steps(step("advisor_message", model="claude-opus-4-8")), HAIKU + 0.9875),
    "new advisor": (steps(step("advisor_message", model="private")), None),
    "fallback": (steps(step("fallback_message", model="claude-opus-4-8")), None),
    "fast": (using(MESSAGE, speed="fast") | {"model": "claude-opus-4-8"}, 10 * HAIKU),
    "fast without a price": (using(MESSAGE, speed="fast"), None),
    "standard": (using(MESSAGE, speed="standard", service_tier="standard"), HAIKU),
    "in the US": (using(MESSAGE, inference_geo="us"), 1.1 * HAIKU),
    "elsewhere": (using(MESSAGE, inference_geo="moon"), None),
    "fetch": (using(MESSAGE, server_tool_use={"web_fetch_requests": 2}), HAIKU),
    "code": (MESSAGE | {"content": [CODE]}, None),
}
CONTENTS = {
    "grounded prompt": (grounded(webSearchQueries=["a", "b"]), FLASH + 0.035),
    "maps": (grounded(groundingChunks=[{"maps": {"title": "a"}}]), None),
    "no search": (grounded(), FLASH),
    "on demand": (using(CONTENT, "usageMetadata", trafficType="ON_DEMAND"), FLASH),
    "provisioned": (using(CONTENT, "usageMetadata", trafficType="PROVISIONED_THROUGHPUT"), None),
}
BROKEN = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
CUT_SHORT = CHAT | {"choices": [CHAT["choices"][0] | {"finish_reason": "length"}]}
UNFINISHED = CONTENT | {"candidates": [{"content": {"parts": [{"text": "a"}]}}]}


def searched(tool):
    return using(INTERACTION, grounding_tool_count=[{"type": tool, "count": 1}])


def cases():
    for name, (whole, dollars) in RESPONSES.items():
        for way in ("response", "response raw", "response parse"):
            yield way, name, whole, dollars
        yield "response stream", name, response_events(whole), dollars
    for name, (whole, dollars) in MESSAGES.items():
        for way in ("message", "message raw", "message parse"):
            yield way, name, whole, dollars
        for way in ("message stream", "message helper"):
            yield way, name, message_events(whole), dollars
    for name, (whole, dollars) in CONTENTS.items():
        for way in ("content", "content parse"):
            yield way, name, whole, dollars
        yield (
            "content stream",
            name,
            [whole, using(CONTENT, "usageMetadata", **whole["usageMetadata"])],
            dollars,
        )
    yield "chat parse", "cut short", CUT_SHORT, GPT
    yield "chat parse", "priority", CHAT | {"service_tier": "priority"}, 0.0051
    yield "chat", "audio", using(CHAT, completion_tokens_details={"audio_tokens": 50}), None
    yield "chat", "search model", CHAT | {"model": "gpt-4o-search-preview"}, None
    yield "chat stream", "broken", [BROKEN], None
    yield "response helper", "invalid", stand_in.openai_response({"stream": True}), GPT
    yield "response stream", "cut short", response_events(RESPONSE)[:-1], None
    for way in ("message stream", "message helper"):
        yield way, "broken", [message_events(MESSAGE)[0], BROKEN], None
    yield "content stream", "cut short", [UNFINISHED], None
    yield "content stream", "broken", [UNFINISHED, {"error": {"code": 503}}], None
    yield "interaction", "search", searched("google_search"), FLASH + 0.035
    yield "interaction", "maps", searched("google_maps"), None
    yield "interaction", "tools", using(INTERACTION, total_tool_use_tokens=1000), FLASH + 0.0003
    yield "own counts", "search", items(SEARCH), 0.005 + 0.01
    yield "two models", "", None, GPT + 0.00002
    yield "one without counts", "", None, None
    yield "time-out", "", None, None
    yield "retried", "", None, None


@pytest.mark.slow
def test_each_call_has_its_whole_price_or_is_counted_as_unpriced(serve, api, collector):
    expected = {}
    with serve(INSTRUMENT, use("billed")) as host:
        for way, name, api.canned, dollars in cases():
            assert host.call("billed_call", way=way).text == way, host.stderr
            expected[way, name] = dollars

    seen = dict(zip(expected, calls(collector), strict=True))
    assert {case: call.get(names.COST) for case, call in seen.items()} == pytest.approx(expected)
    assert collector.total(names.LLM_UNPRICED_CALLS.name) == list(expected.values()).count(None)
    for case, counts in [
        (("message", "compaction"), (181_000, 3600)),
        (("chat parse", "cut short"), (1000, 100)),
    ]:
        assert (seen[case][names.INPUT_TOKENS], seen[case][names.OUTPUT_TOKENS]) == counts
    assert seen["retried", ""][names.LLM_OUTCOME] == "answered"


@pytest.mark.parametrize(
    ("provider", "model", "address", "is_whole"),
    [
        ("openai", "gpt-4o", "api.openai.com", True),
        ("openai", "gpt-4o", "eu.api.openai.com", False),
        ("anthropic", "claude-haiku-4-5", "aiplatform.googleapis.com", True),
        ("anthropic", "claude-haiku-4-5", "us-east5-aiplatform.googleapis.com", False),
        ("gcp.vertex_ai", "gemini-2.5-flash", "us-east5-aiplatform.googleapis.com", True),
        ("gcp.vertex_ai", "gemini-2.5-flash", "aiplatform.eu.rep.googleapis.com", False),
    ],
)
def test_a_regions_premium_is_not_left_out_in_silence(provider, model, address, is_whole):
    cost.prepare()
    cost.wait(60)
    call = {names.PROVIDER: provider, names.REQUEST_MODEL: model, "server.address": address}

    assert cost.estimate(call | {names.INPUT_TOKENS: 1000}).is_whole == is_whole
