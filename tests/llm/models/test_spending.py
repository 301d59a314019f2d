"""What the budget is charged for calls that end badly, and for work beyond the token counts."""

import asyncio
import socket
import threading

import anyio
import pytest

from mcp_otel.core.setting_values import Budget
from mcp_otel.llm.failures import ModelError
from mcp_otel.llm.models import completions, profiles
from mcp_otel.llm.models.generate import generate
from mcp_otel.llm.money import ledger
from tests.llm.models.api import CLAUDE, GEMINI, GPT, HANG, RESPONSES, chat
from tests.llm.models.test_budget import total
from tests.llm.models.test_generate import ask, refusal
from tests.llm.tracing.api import anthropic_message, google_content, openai_response
from tests.llm.tracing.harness import PRICES

RESERVED = pytest.approx(0.01024, rel=0.05)
SEARCH = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"type": "search"}}


def claude(model="claude-haiku-4-5", **usage):
    whole = anthropic_message({"model": model})
    return whole | {"usage": whole["usage"] | usage}


def gemini(**candidate):
    whole = google_content({})
    return whole | {"candidates": [whole["candidates"][0] | candidate]}


def with_item(item):
    whole = openai_response({})
    return whole | {"output": [item, *whole["output"]]}


@pytest.mark.parametrize(("status", "spent"), [(504, RESERVED), (502, RESERVED), (429, 0)])
def test_a_gateway_that_gave_up_may_have_passed_the_call_on(configure, api, status, spent):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    api.script = [status]
    refusal()
    assert (total("spent"), total("reserved")) == (spent, 0)


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI])
@pytest.mark.parametrize("is_received", [False, True])
def test_a_broken_connection_is_charged_and_a_refused_one_is_not(
    configure, monkeypatch, model, is_received
):
    def hang_up():
        with listener.accept()[0] as connection:
            connection.recv(65536)

    configure(models=f"fast={model}", llm_budget="1/day")
    with socket.socket() as listener, monkeypatch.context() as patch:
        listener.bind(("127.0.0.1", 0))
        for provider in ("OPENAI", "ANTHROPIC", "GOOGLE_GEMINI"):
            patch.setenv(f"{provider}_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        if is_received:
            listener.listen()
            threading.Thread(target=hang_up, daemon=True).start()
        refusal()
    assert (total("spent") > 0, total("reserved")) == (is_received, 0)


@pytest.mark.slow
def test_a_call_that_timed_out_is_charged_its_reservation(configure, api, monkeypatch):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    monkeypatch.setattr(completions, "MAX_TIMEOUT_S", 2)
    api.script = [HANG]
    refusal()
    assert total("spent") == RESERVED


@pytest.mark.parametrize("by", ["asyncio", "anyio"])
def test_a_call_that_is_cancelled_while_it_reserves_costs_nothing(configure, api, monkeypatch, by):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    reserve = ledger.reserve

    async def cancelled_meanwhile():
        loop, task, is_cancelled = (
            asyncio.get_running_loop(),
            asyncio.current_task(),
            threading.Event(),
        )

        def cancel_and_reserve(*terms):
            loop.call_soon_threadsafe(task.cancel if by == "asyncio" else scope.cancel)
            loop.call_soon_threadsafe(is_cancelled.set)
            assert is_cancelled.wait(60)
            return reserve(*terms)

        monkeypatch.setattr(ledger, "reserve", cancel_and_reserve)
        with anyio.CancelScope() as scope:
            await generate("a")
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled_meanwhile())
    assert (api.asked, total("spent"), total("reserved")) == ([], 0, 0)


@pytest.mark.parametrize("is_settled", [False, True])
def test_a_clock_that_is_set_back_frees_nothing(configure, monkeypatch, is_settled):
    budget, start_s = Budget(5, 3600), 1.8e9
    monkeypatch.setattr(ledger, "time", lambda: start_s)
    first = ledger.reserve("shop", budget, 1, 60)
    monkeypatch.setattr(ledger, "time", lambda: start_s - 7200)
    second = ledger.reserve("shop", budget, 2, 60)
    for reservation, dollars in [(first, 1), (second, 2)] * is_settled:
        ledger.settle("shop", budget, reservation, dollars)

    monkeypatch.setattr(ledger, "time", lambda: start_s + 3500)
    with pytest.raises(ModelError, match=r"\$3.0000 is spent"):
        ledger.reserve("shop", budget, 3, 60)
    monkeypatch.setattr(ledger, "time", lambda: start_s + 3700)
    assert ledger.reserve("shop", budget, 5, 60)


COMPACTION = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}
COMPACTION |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
LONG_WRITE = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 1000}


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(
    ("model", "reply", "dollars"),
    [
        (CLAUDE, claude(iterations=[COMPACTION]), PRICES["anthropic"] + 0.1975),
        (CLAUDE, claude("claude-opus-4-8", speed="fast"), 10 * PRICES["anthropic"]),
        (
            CLAUDE,
            claude(cache_creation_input_tokens=1000, cache_creation=LONG_WRITE),
            PRICES["anthropic"] + 0.002,
        ),
        (
            CLAUDE,
            claude(server_tool_use={"web_search_requests": 2, "web_fetch_requests": 0}),
            PRICES["anthropic"] + 0.02,
        ),
        (RESPONSES, with_item(SEARCH), PRICES["openai"] + 0.01),
        (GPT, chat(content="a") | {"service_tier": "priority"}, 0.0051),
        (GPT, chat(content="a") | {"service_tier": "scale"}, 0.0104),
        (GEMINI, gemini(groundingMetadata={"webSearchQueries": ["a"]}), PRICES["google"] + 0.035),
    ],
)
def test_work_beyond_the_counts_is_charged(configure, api, enabled, model, reply, dollars):
    configure(models=f"fast={model}", llm_budget="1/day", enabled=enabled)
    api.script = [reply]
    ask()
    assert total("spent") == pytest.approx(dollars, rel=0.01)


CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


@pytest.mark.parametrize(
    ("model", "reply", "why"),
    [
        (GPT, chat("length", content=""), "limit on tokens"),
        (GPT, chat("length", content="\n"), "limit on tokens"),
        (GPT, chat("content_filter", content=""), "a filter stopped it"),
        (GPT, chat(refusal="Not with my secret."), "it refused"),
        (GPT, chat("tool_calls", tool_calls=[CALL]), "only asked for a tool"),
        (GPT, chat(content=" \n"), "only white space"),
        (GPT, chat(content=None), "without any text"),
        (RESPONSES, openai_response({}) | {"output": []}, "without any text"),
        (CLAUDE, claude() | {"content": [THOUGHT]}, "only thought"),
        (CLAUDE, claude() | {"content": [THOUGHT], "stop_reason": "max_tokens"}, "limit on tokens"),
        (CLAUDE, claude() | {"content": [], "stop_reason": "refusal"}, "it refused"),
        (GEMINI, gemini(content={}, finishReason="MAX_TOKENS"), "limit on tokens"),
        (GEMINI, gemini(content={}, finishReason="SAFETY"), "a filter stopped it"),
    ],
)
def test_an_answer_without_text_says_why_and_is_charged(configure, api, model, reply, why):
    configure(models=f"fast={model}", llm_budget="1/day")
    api.script = [reply]

    said = refusal()

    assert why in said and "secret" not in said
    provider = model.partition(":")[0].removesuffix("-chat")
    assert total("spent") == pytest.approx(PRICES[provider])


def test_an_empty_answer_to_sampling_says_why_by_its_stop_reason_or_an_error(configure, api):
    configure(models=f"fast={GPT}")
    api.script = [chat("length", content=""), chat(content="")]
    params = {"messages": [{"role": "user", "content": {"type": "text", "text": "a"}}]}

    def sample():
        return asyncio.run(completions.Completion(params).run(lambda: profiles.named(None)))

    assert sample()["stopReason"] == "maxTokens"
    with pytest.raises(ModelError, match="without any text"):
        sample()
