"""What the real clients put on the wire for a sampling request, and what comes back."""

import asyncio
import base64
import json
from functools import partial

import pytest
from mcp_types import CreateMessageResult, CreateMessageResultWithTools

from mcp_otel.llm.failures import ModelError
from mcp_otel.llm.models import profiles
from mcp_otel.llm.models.completions import Completion
from tests.llm.models.api import CLAUDE, GEMINI, GPT, RESPONSES, chat
from tests.llm.tracing import api as replies

DATA = base64.b64encode(b"not much of a picture").decode()
IMAGE = {"type": "image", "data": DATA, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": DATA, "mimeType": "audio/wav"}
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
TOOLS = [{"name": "add", "description": "Adds up.", "inputSchema": SCHEMA}]
USE = {"type": "tool_use", "id": "call_1", "name": "add", "input": {"a": 41}}
EVERY = pytest.mark.parametrize("model", [GPT, RESPONSES, CLAUDE, GEMINI])

pytestmark = pytest.mark.filterwarnings("error:The .* setting is not supported")


def text(words):
    return {"type": "text", "text": words}


def user(content):
    return {"role": "user", "content": content}


@pytest.fixture
def sample(configure):
    def sample(model, *messages, **params):
        configure(models=f"fast={model}")
        params = {"messages": list(messages), "maxTokens": 50} | params
        result = asyncio.run(Completion(params).run(partial(profiles.named, None)))
        kind = CreateMessageResultWithTools if "tools" in params else CreateMessageResult
        kind.model_validate(result)
        return result

    return sample


@EVERY
def test_text_an_image_and_the_temperature_are_carried(sample, api, model):
    result = sample(model, user([text("What is it?"), IMAGE]), temperature=0.25)

    assert (result["content"], result["stopReason"]) == (text(replies.ANSWER), "endTurn")
    sent = json.dumps(api.asked)
    assert all(part in sent for part in ("What is it?", DATA, '"temperature": 0.25'))


@pytest.mark.parametrize("model", ["openai-chat:gpt-4o-audio-preview", GEMINI])
def test_audio_is_carried(sample, api, model):
    sample(model, user(AUDIO))
    assert DATA in json.dumps(api.asked)


@pytest.mark.parametrize(
    "message, why",
    [
        (user(AUDIO), "audio"),
        ({"role": "assistant", "content": IMAGE}, "'image' block from the assistant"),
        (user(USE), "'tool_use' block from the user"),
        (user({"type": "tool_result", "toolUseId": "x", "content": []}), "follows no tool use"),
        ({"role": "system", "content": text("a")}, "role 'system'"),
        (user(IMAGE | {"data": "a"}), "not valid"),
        (user("bare"), "cannot take"),
        ({}, "not valid"),
    ],
)
def test_what_a_provider_cannot_take_is_refused_before_it_is_sent(sample, api, message, why):
    with pytest.raises(ModelError, match=f"(?i){why}") as caught:
        sample(f"{CLAUDE}|{GEMINI}", message)
    assert (caught.value.outcome, api.asked) == ("unsupported", [])


@EVERY
def test_tools_their_uses_and_their_results_are_carried(sample, api, model):
    body = [text("forty-two"), IMAGE, {"type": "resource", "resource": {"text": "a note"}}]
    outcome = {"type": "tool_result", "toolUseId": "call_1", "content": body}
    said = {"role": "assistant", "content": [text("Let me see."), USE]}

    sample(model, user(text("Add.")), said, user([outcome]), tools=TOOLS)

    sent = json.dumps(api.asked)
    parts = ("Adds up.", "Let me see.", "41", "call_1", "forty-two", "a note", DATA)
    assert [part for part in parts if part not in sent] == []


def test_a_failed_tool_is_told_as_one(sample, api):
    outcome = {"type": "tool_result", "toolUseId": "call_1", "isError": True, "content": []}
    outcome["structuredContent"] = {"why": "overflow"}
    sample(CLAUDE, user(text("Add.")), {"role": "assistant", "content": USE}, user(outcome))

    (sent,) = api.asked[0]["messages"][-1]["content"]
    assert sent["is_error"] and "overflow" in str(sent["content"])


def calls(arguments, finish_reason="tool_calls"):
    call = {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": arguments}}
    return chat(finish_reason, tool_calls=[call])


@pytest.mark.parametrize("mode", ["auto", "required"])
def test_a_tool_that_the_model_asks_for_comes_back(sample, api, mode):
    api.script = [calls('{"a": 41}')]
    result = sample(GPT, user(text("Add.")), tools=TOOLS, toolChoice={"mode": mode})
    assert (result["content"], result["stopReason"]) == ([USE], "toolUse")
    assert api.asked[0]["tool_choice"] == mode


def test_tools_can_be_withheld(sample, api):
    sample(GPT, user(text("Add.")), tools=TOOLS, toolChoice={"mode": "none"})
    assert api.asked[0]["tool_choice"] == "none"


def test_half_a_tool_call_is_not_passed_on(sample, api):
    api.script = [calls('{"a": 4', "length"), calls('{"a": 4')]
    assert sample(GPT, user(text("Add.")), tools=TOOLS)["stopReason"] == "maxTokens"
    with pytest.raises(ModelError):
        sample(GPT, user(text("Add.")), tools=TOOLS)


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI])
def test_stop_sequences_are_sent(sample, api, model):
    sample(model, user(text("Count.")), stopSequences=["HALT"])
    assert '["HALT"]' in json.dumps(api.asked)


def test_an_api_without_stop_sequences_has_its_answer_cut(sample):
    result = sample(RESPONSES, user(text("Count.")), stopSequences=["sk-", "ur", ""])
    assert (result["content"], result["stopReason"]) == (text("fo"), "stopSequence")


@pytest.mark.parametrize(
    "theirs, ours", [("stop_sequence", "stopSequence"), ("max_tokens", "maxTokens")]
)
def test_the_stop_reason_comes_back(sample, api, theirs, ours):
    api.script = [replies.anthropic_message({"model": "claude"}) | {"stop_reason": theirs}]
    assert sample(CLAUDE, user(text("Count.")))["stopReason"] == ours


def test_a_request_to_run_as_a_task_is_refused(sample, api):
    with pytest.raises(ModelError, match="as a task"):
        sample(GPT, user(text("a")), task={})
    assert api.asked == []
