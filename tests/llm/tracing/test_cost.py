"""The cost of a call is what genai-prices makes of the same response."""

from contextlib import suppress

import pytest
from genai_prices import extract_usage
from genai_prices.data_snapshot import get_snapshot

from mcp_otel.core import names
from mcp_otel.llm.money import cost
from mcp_otel.llm.money.replies import ProviderReply
from tests.llm.tracing.harness import INSTRUMENT, use

CACHED = {"cached_tokens": 400, "cache_write_tokens": 50, "cache_read_input_tokens": 400}
# Each has the fields of every provider that answers in that API.
USAGE = {
    "chat": {
        **{"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
        **{"reasoning_tokens": 30, "citation_tokens": 20, "num_search_queries": 2},
        **{"cached_tokens": 300, "cache_read_input_tokens": 200, "prompt_tokens_details": CACHED},
        "completion_tokens_details": {"reasoning_tokens": 30},
    },
    "responses": {
        **{"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100},
        "input_tokens_details": CACHED,
        "output_tokens_details": {"reasoning_tokens": 30},
        "tool_calls_details": {"search_web": {"invocation": 2}},
    },
    "embeddings": {"prompt_tokens": 1000, "total_tokens": 1000},
    "anthropic": {
        **{"input_tokens": 300, "output_tokens": 100, "cache_read_input_tokens": 400},
        "cache_creation_input_tokens": 300,
        "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200},
        "server_tool_use": {"web_search_requests": 3},
    },
    "google": {
        **{"promptTokenCount": 1000, "candidatesTokenCount": 70, "thoughtsTokenCount": 30},
        **{"toolUsePromptTokenCount": 500, "cachedContentTokenCount": 400},
        "promptTokensDetails": [{"modality": "VIDEO", "tokenCount": 100}],
    },
}
# genai-prices calls these "default".
DEFAULT_API = {
    **dict.fromkeys(("groq", "mistral", "perplexity"), "chat"),
    **{"anthropic": "anthropic", "minimax": "anthropic", "google": "google"},
    "openrouter": "responses",
}
XAI = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 6100}
XAI["completion_tokens_details"] = {"reasoning_tokens": 5000}


def response(api, model, usage):
    common = {"id": "1", "model": model, "usage": usage}
    return (
        common
        | {
            "chat": {
                "choices": [{"index": 0, "message": {}, "delta": {}, "finish_reason": "stop"}]
            },
            "responses": {"object": "response", "status": "completed", "output": []},
            "embeddings": {"data": [{"embedding": [0.5]}]},
            "anthropic": {"type": "message", "role": "assistant", "content": []}
            | {"stop_reason": "end_turn"},
            "google": {"modelVersion": model, "usageMetadata": usage}
            | {"candidates": [{"finishReason": "STOP"}]},
        }[api]
    )


def events(api, whole):
    if api == "responses":
        return [{"type": "response.completed", "sequence_number": 0, "response": whole}]
    if api != "anthropic":
        return [whole]
    late = {key: whole["usage"][key] for key in ("output_tokens", "server_tool_use")}
    early = whole["usage"] | {"output_tokens": 1, "server_tool_use": None}
    return [
        {"type": "message_start", "message": whole | {"usage": early, "stop_reason": None}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": late},
        {"type": "message_stop"},
    ]


def cases():
    """For each provider and API: the model with the most kinds of price, and its figure."""
    for provider in get_snapshot().providers:
        for flavor in (extractor.api_flavor for extractor in provider.extractors or ()):
            api = DEFAULT_API.get(provider.id) if flavor == "default" else flavor
            for model in sorted(provider.models, key=lambda model: -repr(model.prices).count("=")):
                with suppress(LookupError, ValueError):
                    usage = USAGE[api]
                    if api == "anthropic" and provider.id != "anthropic":
                        # Others have no price for searches or long writes, and we then give none.
                        usage = usage | {"server_tool_use": None, "cache_creation": None}
                    whole = response(api, model.id, usage)
                    found = extract_usage(whole, provider_id=provider.id, api_flavor=flavor)
                    if dollars := float(found.calc_price().total_price):
                        yield provider.id, api, model.id, whole, dollars
                        break


def calls(collector):
    spans = (span for span in collector.spans if span.kind == "CLIENT")
    return [span.attributes for span in sorted(spans, key=lambda span: span.start_ns)]


@pytest.mark.slow
def test_every_provider_and_api_agrees_with_genai_prices(serve, api, collector):
    expected = {}
    with serve(INSTRUMENT, use("anywhere")) as host:
        for provider, kind, model, whole, dollars in cases():
            for stream in (False,) if kind == "embeddings" else (False, True):
                api.canned = events(kind, whole) if stream else whole
                asked = {"api": kind, "provider": provider, "model": model, "stream": stream}
                assert not host.call("anywhere_call", **asked).result["isError"], host.stderr
                expected[provider, kind, stream] = dollars

    costs = [call.get(names.COST) for call in calls(collector)]
    assert len({provider for provider, _, _ in expected}) > 30
    assert dict(zip(expected, costs, strict=True)) == pytest.approx(expected)


@pytest.mark.slow
def test_reasoning_apart_a_bedrock_prefix_and_an_unknown_endpoint(serve, api, collector):
    sonnet, plain = "claude-sonnet-4-5-20250929", {"input_tokens": 1000, "output_tokens": 100}
    chat = {"prompt_tokens": 1000, "completion_tokens": 100}
    rows = [
        ("chat", "x-ai", "grok-3", "grok-3", XAI, 0.0795),
        ("anthropic", "aws", f"global.anthropic.{sonnet}-v1:0", sonnet, plain, 0.0045),
        ("anthropic", "aws", f"us.anthropic.{sonnet}-v1:0", sonnet, plain, 0.00495),
        ("anthropic", "aws", "arn:aws:bedrock:my-profile", sonnet, plain, 0.00495),
        ("chat", "gateway", "alias", "gpt-4o", chat, 0.0035),
        ("chat", "local", "gpt-oss-20b", "gpt-oss-20b", chat, None),
    ]
    with serve(INSTRUMENT, use("anywhere")) as host:
        for kind, provider, asked, answered, usage, _ in rows:
            api.canned = response(kind, answered, usage)
            host.call("anywhere_call", api=kind, provider=provider, model=asked)
        api.canned = response("chat", "grok-3", XAI)
        for recorded in {}, {"input_tokens": 1000, "output_tokens": 0}:
            host.call("anywhere_twice", provider="x-ai", model="grok-3", recorded=recorded)

    seen = calls(collector)
    expected = [*(row[-1] for row in rows), 2 * 0.0795, 0.003]
    assert [call.get(names.COST) for call in seen] == pytest.approx(expected)
    assert seen[0][names.OUTPUT_TOKENS] == 5100
    assert collector.total(names.LLM_UNPRICED_CALLS.name) == 1


def price(provider, model, address, path="/"):
    cost.prepare()
    cost.wait(60)
    call = {names.PROVIDER: provider, names.REQUEST_MODEL: model, "server.address": address}
    counts = {names.INPUT_TOKENS: 1000, names.OUTPUT_TOKENS: 100}
    return cost.price(call | counts, [ProviderReply("openai", path)])


@pytest.mark.parametrize(
    ("provider", "model", "is_open"),
    [
        ("openai", "gpt-oss-120b", True),
        ("gcp.gemini", "gemma-3", True),
        ("azure.ai.openai", "phi-4", True),
        ("groq", "llama-3.3-70b-versatile", True),
        ("mistral_ai", "mistral-nemo", True),
        ("openai", "gpt-4o", False),
        ("anthropic", "claude-haiku-4-5", False),
        ("gcp.gemini", "gemini-flash-1.5-8b", False),
        ("mistral_ai", "mistral-medium-latest", False),
        ("deepseek", "deepseek-chat", False),
    ],
)
def test_on_an_unknown_endpoint_only_an_open_model_loses_its_price(provider, model, is_open):
    listed = price(provider, model, None)

    assert listed is not None
    assert price(provider, model, "llm.internal") == (None if is_open else listed)


@pytest.mark.parametrize(
    ("provider", "address", "path"),
    [
        ("huggingface_groq", "router.huggingface.co", "/groq/openai/v1/"),
        ("cloudflare", "api.cloudflare.com", "/client/v4/accounts/1/ai/v1/"),
        ("databricks", "a.cloud.databricks.com", "/serving-endpoints/"),
    ],
)
def test_the_path_may_say_who_bills(provider, address, path):
    models = get_snapshot().find_provider(None, provider, None).models
    model = next(model.id for model in models if price(provider, model.id, None))

    assert price("openai", model, address, path) == price(provider, model, None)
