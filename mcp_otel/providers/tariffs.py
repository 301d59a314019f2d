"""Ask `genai-prices` who bills a call, what was used, and what that costs.

Importing this is slow, so only the thread in `cost` does.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, Provider

from mcp_otel.core import names
from mcp_otel.providers.conventions import ADDRESS, REASONING_TOKENS
from mcp_otel.providers.replies import Reply

# The conventions' provider names that genai-prices does not know, or takes for another's.
_PROVIDER_IDS = {"azure.ai.openai": "azure", "gcp.gen_ai": "google", "x_ai": "x-ai"}
_UNITS = {
    names.INPUT_TOKENS: "input_tokens",
    names.OUTPUT_TOKENS: "output_tokens",
    names.CACHE_READ_TOKENS: "cache_read_tokens",
    names.CACHE_WRITE_TOKENS: "cache_write_tokens",
    "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
    "gen_ai.usage.audio.input_tokens": "input_audio_tokens",
    "gen_ai.usage.audio.output_tokens": "output_audio_tokens",
    "gen_ai.usage.audio.cache_read.input_tokens": "cache_audio_read_tokens",
    "gen_ai.usage.image.input_tokens": "input_image_tokens",
    "gen_ai.usage.image.output_tokens": "output_image_tokens",
    "gen_ai.usage.image.cache_read.input_tokens": "cache_image_read_tokens",
}
# A provider's "default" extractor may be for any API. One that reads this field is for ours.
_TELLING_FIELD = {
    "chat": "prompt_tokens",
    "embeddings": None,
    "responses": "input_tokens_details",
    "anthropic": "cache_read_input_tokens",
    "google": "promptTokenCount",
}
# Anyone can serve these, at any price or none...
_OPEN_WEIGHTS = re.compile(
    r"gpt-oss|gemma|llama|qw(en|q)|glm|kimi|minimax|nemotron|wizardlm|granite|deepseek|[sx]tral"
    r"|\bphi\b|\b[0-9.]+b\b"
)
# ...but these names exist only at their maker's.
_HOSTED = re.compile(r"gemini|mistral-medium|tral.*-latest$|deepseek-(chat|reasoner)$")


def load() -> None:
    """Read the prices, which takes about half a second."""
    get_snapshot()


def price(call: Mapping[str, Any], replies: Sequence[Reply]) -> float | None:
    """Return the cost in US dollars, if it is known."""
    name, address = call.get(names.PROVIDER), call.get(ADDRESS)
    if not name:
        return None
    tier = call.get("openai.response.service_tier")
    context = {"service_tier": tier} if tier else None
    try:
        # Many providers are called with OpenAI's client, and only the address says who bills.
        host = _provider_at(f"https://{address}{replies[0].path if replies else '/'}")
        provider = host or _provider(_PROVIDER_IDS.get(name, name))
        model = _model(provider, call)
        if not model or (address and not host and _is_open(model, call)):
            return None
        usages = _reported(provider, call, replies) or [_counted(call)]
        prices = (model.calc_price(usage, provider, price_context=context) for usage in usages)
        return float(sum(found.total_price for found in prices))
    except (LookupError, ValueError):  # An unknown provider, or counts that contradict each other.
        return None


@lru_cache(maxsize=64)
def _provider_at(url: str) -> Provider | None:
    providers = get_snapshot().providers
    return next((provider for provider in providers if re.match(provider.api_pattern, url)), None)


def _provider(provider_id: str) -> Provider:
    return get_snapshot().find_provider(None, provider_id, None)


def _model(provider: Provider, call: Mapping[str, Any]) -> ModelInfo | None:
    asked, answered = call.get(names.REQUEST_MODEL), call.get(names.RESPONSE_MODEL)
    # On Bedrock the price depends on a prefix, such as `global.`, that the answer leaves out.
    for name in (asked, answered) if provider.id == "aws" else (answered or asked,):
        plain = str(name or "").removeprefix("models/")  # Google takes either form.
        with suppress(LookupError):
            return get_snapshot().find_provider_model(plain, provider, None, None)[1]
    return None


def _is_open(model: ModelInfo, call: Mapping[str, Any]) -> bool:
    named = str(call.get(names.RESPONSE_MODEL) or call.get(names.REQUEST_MODEL)).lower()
    return bool(_OPEN_WEIGHTS.search(f"{named} {model.id}".lower())) and not _HOSTED.search(named)


def _counted(call: Mapping[str, Any]) -> Usage:
    counts = {unit: call[key] for key, unit in _UNITS.items() if key in call}
    if 0 < call.get(REASONING_TOKENS, 0) <= call.get(names.OUTPUT_TOKENS, 0):
        counts["output_reasoning_tokens"] = call[REASONING_TOKENS]
    return Usage(**counts)


def _reported(provider: Provider, call: Mapping[str, Any], replies: Sequence[Reply]) -> list[Usage]:
    """Return the usage of each response, unless the server's code recorded other counts."""
    with suppress(ValueError):
        as_traced = [_usage(_provider(reply.client), reply) for reply in replies]
        as_billed = [_usage(provider, reply) for reply in replies]
        counts = call.get(names.INPUT_TOKENS), call.get(names.OUTPUT_TOKENS, 0)
        given, made = _totals(as_traced)
        with_reasoning = given, made + sum(reply.reasoning_apart for reply in replies)
        if counts in ((given, made), with_reasoning, _totals(as_billed)):
            return as_billed
    return []


def _usage(provider: Provider, reply: Reply) -> Usage:
    """Read a response as its provider means it, or else as the maker of the client does."""
    data = {"usage": reply.usage, "usageMetadata": reply.usage}
    for reader in provider, _provider(reply.client):
        extractors = {extractor.api_flavor: extractor for extractor in reader.extractors or ()}
        if own := extractors.get(reply.api):
            return own.extract(data)[1]
        if default := extractors.get("default"):
            paths = (mapping.path for mapping in default.mappings)
            fields = [path if isinstance(path, str) else path[0] for path in paths]
            if _TELLING_FIELD[reply.api] in fields and default.root in list(data):
                return default.extract(data)[1]
    raise ValueError(f"genai-prices cannot read a response of {reply.api}")


def _totals(usages: list[Usage]) -> tuple[float, ...]:
    units = "input_tokens", "output_tokens"
    return tuple(sum(float(usage.reported_value(unit)) for usage in usages) for unit in units)
