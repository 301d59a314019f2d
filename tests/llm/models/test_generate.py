import asyncio
import socket
import sys
import traceback

import pytest
from mcp_types import SamplingMessage, TextContent

from mcp_otel.llm.models import completions, profiles
from mcp_otel.llm.models.generate import generate
from tests.llm.models.api import CLAUDE, GEMINI, GPT, HANG, KEY, RESPONSES, chat
from tests.llm.tracing.api import ANSWER


def ask(prompt="Two and two?", **options):
    return asyncio.run(generate(prompt, **options))


def refusal(*prompt, **options):
    """All that a traceback of the error would show."""
    with pytest.raises(RuntimeError) as caught:
        ask(*prompt, **options)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    "model, answered",
    [
        (GPT, "gpt-4o-2024-08-06"),
        (RESPONSES, "gpt-4o-2024-08-06"),
        (CLAUDE, "claude-haiku-4-5"),
        (GEMINI, "gemini-2.5-flash"),
    ],
)
def test_each_provider_gets_the_prompt_and_answers(configure, api, model, answered):
    configure(models=f"fast={model}")

    answer = ask(system="Be brief.", max_tokens=77)

    assert (answer.text, answer.model) == (ANSWER, answered)
    (asked,) = api.asked
    assert all(part in str(asked) for part in ("Two and two?", "Be brief.", ": 77"))


def test_a_profile_is_found_in_any_case_and_the_first_is_the_default(configure, api):
    configure(models=f"fast={GPT}, Careful={CLAUDE}")
    ask()
    ask(profile=" CAREFUL ")
    assert api.models == ["gpt-4o", "claude-haiku-4-5"]


def test_the_prompt_may_be_sampling_messages(configure, api):
    configure(models=f"fast={GPT}")
    said = SamplingMessage(role="assistant", content=TextContent(text="b"))

    ask(["a", said, {"role": "user", "content": {"type": "text", "text": "c"}}])

    turns = [(message["role"], message["content"]) for message in api.asked[0]["messages"]]
    assert turns == [("user", "a"), ("assistant", "b"), ("user", "c")]


@pytest.mark.parametrize("prompt", [[3], [{"role": "user"}], [{"role": "user", "content": 3}]])
def test_what_is_no_prompt_is_a_type_error(configure, prompt):
    with pytest.raises(TypeError, match="must be a string, or a list"):
        ask(prompt)


@pytest.mark.parametrize("profile", ["slow", "", GPT, "gpt-4o", "openai-chat:gpt-5"])
def test_a_models_name_is_no_profile(configure, api, profile):
    configure(models=f"fast={GPT}")
    assert "Use one of fast, or add it to MCP_OTEL_MODELS" in refusal(profile=profile)
    assert api.asked == []


@pytest.mark.parametrize(
    "settings, mend",
    [
        ({"models": ""}, "MCP_OTEL_MODELS is not set"),
        ({"models": "gpt-4o"}, "MCP_OTEL_MODELS is not set, or not valid"),
        ({"models": "fast=opnai:gpt-4o"}, "opnai:gpt-4o of MCP_OTEL_MODELS cannot be used"),
        ({"models": "fast=mistral:small"}, "install"),
        ({"llm_max_tokens": "lots"}, "MCP_OTEL_LLM_MAX_TOKENS is zero, or not valid"),
        ({"llm_budget": "5"}, "MCP_OTEL_LLM_BUDGET is zero, or not valid"),
    ],
)
def test_a_bad_setting_denies_and_is_named(configure, api, settings, mend):
    configure(**{"models": f"fast={GPT}"} | settings)
    assert mend in refusal()
    assert api.asked == []


def test_a_missing_key_is_named_and_is_no_reason_to_fall_back(configure, api, monkeypatch):
    configure(models=f"fast={CLAUDE}|{GPT}")
    with monkeypatch.context() as patch:
        patch.delenv("ANTHROPIC_API_KEY")
        assert refusal().endswith("cannot be used: set ANTHROPIC_API_KEY.")
    assert api.asked == []


def test_a_missing_extra_is_named(configure, monkeypatch):
    configure(models=f"fast={GPT}")
    monkeypatch.delitem(sys.modules, "mcp_otel.llm.models.backend", raising=False)
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    assert "Install or upgrade mcp-otel[llm]" in refusal()


@pytest.mark.parametrize("status", [408, 429, 500, 503, 529])
def test_an_outage_goes_to_the_fallback_at_once(configure, api, status):
    configure(models=f"fast={GPT}|{CLAUDE}")
    api.script = [status]
    assert ask().model == "claude-haiku-4-5"
    assert api.models == ["gpt-4o", "claude-haiku-4-5"]


def test_a_refused_connection_goes_to_the_fallback(configure, api, monkeypatch):
    configure(models=f"fast={GPT}|{CLAUDE}")
    with socket.socket() as closed, monkeypatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert ask().model == "claude-haiku-4-5"


@pytest.mark.slow
def test_a_timeout_goes_to_the_fallback(configure, api, monkeypatch):
    configure(models=f"fast={GPT}|{CLAUDE}")
    monkeypatch.setattr(completions, "MAX_TIMEOUT_S", 4)
    api.script = [HANG]
    assert ask().model == "claude-haiku-4-5"


@pytest.mark.parametrize(
    "status, why", [(400, "MCP_OTEL_CAPTURE_CONTENT=true"), (401, "Check OPENAI_API_KEY")]
)
def test_a_rejection_is_final_and_shows_no_key(configure, api, status, why):
    configure(models=f"fast={GPT}|{CLAUDE}")
    api.script = [status]
    said = refusal()
    assert said.startswith(f"{GPT} failed with HTTP {status}") and why in said
    assert api.models == ["gpt-4o"]


def test_when_every_model_is_down_the_error_has_them_all(configure, api):
    configure(models=f"fast={CLAUDE}|{GEMINI}")
    api.script = [529, 429]
    said = refusal()
    assert f"{CLAUDE} failed with HTTP 529" in said and f"{GEMINI} failed with HTTP 429" in said


def test_a_filtered_answer_is_no_success(configure, api):
    configure(models=f"fast={GPT}")
    api.script = [chat("content_filter", content="")]
    assert "content_filter" in refusal()


@pytest.mark.parametrize("asked, sent", [(None, 50), (10, 10), (51, 50)])
def test_the_cap_lowers_what_a_call_asks_for(configure, api, asked, sent):
    configure(models=f"fast={GPT}", llm_max_tokens=50)
    ask(max_tokens=asked)
    assert api.asked[0]["max_completion_tokens"] == sent


@pytest.mark.parametrize("asked", [0, -1, 1.5, True, "9"])
def test_no_odd_limit_gets_round_the_cap(configure, api, asked):
    configure(models=f"fast={GPT}", llm_max_tokens=50)
    assert "whole number above zero" in refusal(max_tokens=asked)
    assert api.asked == []


LISTED = "other=a:x, fast=a:gpt-4o-mini|b:haiku, balanced=a:gpt-4o, high_quality=b:Opus|a:gpt-4o"


@pytest.mark.parametrize(
    "hints, priorities, models",
    [
        (["gpt-4o"], {}, ("a:gpt-4o",)),
        (["gpt"], {"intelligence": 1}, ("a:gpt-4o-mini", "b:haiku")),
        (["o1-pro", " OPUS ", "gpt"], {}, ("b:Opus", "a:gpt-4o")),
        (["haiku"], {}, ("b:haiku", "a:gpt-4o-mini")),
        (["b:opus"], {}, ("b:Opus", "a:gpt-4o")),
        (["a:gpt-4o-pro", "", None], {"speed": 0.9}, ("a:gpt-4o-mini", "b:haiku")),
        ([], {"cost": 0.8, "intelligence": 0.5}, ("a:gpt-4o-mini", "b:haiku")),
        ([], {"cost": 0.3, "speed": 0.5, "intelligence": 0.8}, ("b:Opus", "a:gpt-4o")),
        ([], {"speed": 0.7, "intelligence": 0.7}, ("a:gpt-4o",)),
        ([], {"intelligence": 0.1}, ("a:gpt-4o",)),
        ([], {}, ("a:gpt-4o",)),
    ],
)
def test_hints_and_priorities_choose_among_the_listed(configure, hints, priorities, models):
    configure(models=LISTED)
    preferences = {f"{name}Priority": value for name, value in priorities.items()}
    preferences["hints"] = [{"name": hint} for hint in hints]
    assert profiles.preferred(preferences).models == models


def test_the_first_profile_stands_in_for_one_that_is_not_set(configure):
    configure(models="mine=a:x, fast=a:y")
    assert profiles.preferred({"intelligencePriority": 1}).name == "mine"


@pytest.mark.parametrize(
    "preferences", [None, [], {"hints": "y"}, {"hints": ["y", {"name": 1}], "costPriority": "1"}]
)
def test_malformed_preferences_are_ignored(configure, preferences):
    configure(models="mine=a:x, fast=a:y")
    assert profiles.preferred(preferences).name == "mine"
