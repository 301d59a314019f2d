"""Ask `genai-prices` who bills a call, what was used, and what that costs.

This module is slow to import, so only the loader thread of `cost` imports it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, Provider

from mcp_otel.core import names
from mcp_otel.llm.gen_ai_metrics import AUDIO_TOKENS, REASONING_TOKENS
from mcp_otel.llm.money.replies import UNPRICED, WEB_SEARCHES, ProviderReply

# The conventions' provider names that genai-prices does not know, or takes for another's.
_PROVIDER_IDS = {"azure.ai.openai": "azure", "gcp.gen_ai": "google", "x_ai": "x-ai"}
_UNITS = {
    names.INPUT_TOKENS: "input_tokens",
    names.OUTPUT_TOKENS: "output_tokens",
    names.CACHE_READ_TOKENS: "cache_read_tokens",
    names.CACHE_WRITE_TOKENS: "cache_write_tokens",
    "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
    AUDIO_TOKENS: "input_audio_tokens",
    "gen_ai.usage.audio.output_tokens": "output_audio_tokens",
    "gen_ai.usage.audio.cache_read.input_tokens": "cache_audio_read_tokens",
    "gen_ai.usage.image.input_tokens": "input_image_tokens",
    "gen_ai.usage.image.output_tokens": "output_image_tokens",
    "gen_ai.usage.image.cache_read.input_tokens": "cache_image_read_tokens",
}
# A provider's "default" extractor may be for any API. It fits an API if it reads this field.
_FIELD_OF_API = {
    "chat": "prompt_tokens",
    "embeddings": None,
    "responses": "input_tokens_details",
    "anthropic": "cache_read_input_tokens",
    "google": "promptTokenCount",
}
# Anyone can serve models with open weights, at any price or for free.
_OPEN_WEIGHTS = re.compile(
    r"gpt-oss|gemma|llama|qw(en|q)|glm|kimi|minimax|nemotron|wizardlm|granite|deepseek|[sx]tral"
    r"|\bphi\b|\b[0-9.]+b\b"
)
# These names resemble open models, but only their maker serves them.
_ONLY_AT_MAKER = re.compile(r"gemini|mistral-medium|tral.*-latest$|deepseek-(chat|reasoner)$")

_STANDARD_TIERS = ("default", "standard", "auto", "on_demand", "unspecified")
# Anthropic's `usage.inference_geo` multiplies the price of tokens.
_GEO_FACTORS = {"": 1, "global": 1, "not_available": 1, "us": 1.1}
# The price list leaves out the premium of these regional endpoints, and the fee for each call of
# OpenAI's search models. The pattern is matched against a call's address and model.
_SURCHARGED = re.compile(
    r"(?!mtls\.)[\w-]+\.api\.openai\.com |aiplatform\.\w+\.rep\.googleapis\.com "
    r"|[\w-]+-aiplatform\.googleapis\.com claude-(?!3)|.*-search-(preview|api)"
)
# If a model has no price for one of these units, genai-prices takes it as free or as plain tokens.
_UNIT_PRICES = {
    WEB_SEARCHES: "web_searches_kcount",
    "storage_searches": "storage_searches_kcount",
    "cache_write_1h_tokens": "cache_write_1h_mtok",
    "output_audio_tokens": "output_audio_mtok",
    "output_image_tokens": "output_image_mtok",
    "output_video_tokens": "output_video_mtok",
}
# No extractor reads these fields of a usage, but they are totals, parts of other counts, or free.
_NOT_BILLED_APART = re.compile(
    r"(total|text|image|video|\w+_prediction|ttl_30m|prompt_cache_\w+|num_cached)_tokens"
    r"|totalTokenCount|web_fetch_requests|.*(cost|credits|price|time|_ms|per_sec).*"
)


class Cost(NamedTuple):
    """A cost in US dollars. `is_whole` is false if some work or tier has no known price."""

    dollars: float
    is_whole: bool


def load() -> None:
    """Read the prices, which takes about half a second."""
    get_snapshot()


def estimate(call: Mapping[str, Any], replies: Sequence[ProviderReply]) -> Cost | None:
    """Return the known part of a call's cost, or None if its model has no price."""
    name, address = call.get(names.PROVIDER), call.get(names.SERVER_ADDRESS)
    if not name:
        return None
    try:
        # Many providers are called with OpenAI's client, and only the address says who bills.
        host = _provider_at(f"https://{address}{replies[0].path if replies else '/'}")
        provider = host or _provider(_PROVIDER_IDS.get(name, name))
        model = _model(provider, call)
        if not model or (address and not host and _has_open_weights(model, call)):
            return None
        costs = list(_costs(provider, model, call, replies or [ProviderReply("")]))
    except (LookupError, ValueError):  # The provider is unknown, or the counts conflict.
        return None
    is_whole = all(cost.is_whole for cost in costs)
    is_surcharged = _SURCHARGED.match(f"{address} {model.id}")
    return Cost(sum(cost.dollars for cost in costs), is_whole and not is_surcharged)


def _costs(
    provider: Provider, model: ModelInfo, call: Mapping[str, Any], replies: Sequence[ProviderReply]
) -> Iterator[Cost]:
    """Yield the cost of each response, and of each step that its totals leave out."""
    usages = _usage_from_replies(provider, call, replies)
    # An `llm_call` block may hold calls to several models. Its span names the last of them.
    has_own_models = usages and call.get(names.RESPONSE_MODEL) == replies[-1].model
    usages = usages or [*(Usage() for _ in replies[1:]), _usage_from_attributes(call)]
    for reply, usage in zip(replies, usages, strict=True):
        is_other = has_own_models and reply.model != replies[-1].model
        own = _model(provider, {names.RESPONSE_MODEL: reply.model}) if is_other else model
        terms = {
            "service_tier": reply.tier or call.get("openai.response.service_tier"),
            "speed": reply.speed,
        }
        factor = _GEO_FACTORS.get(str(reply.usage.get("inference_geo", "")))
        for unit, count in reply.extras.items():
            setattr(usage, unit, max(count, usage.reported_value(unit)))
        yield _cost(provider, own, usage, terms, factor)
        for step in reply.steps:
            used = _usage(provider, ProviderReply(reply.client, usage=step))
            if advisor := step.get("model"):
                other = _model(provider, {names.RESPONSE_MODEL: advisor})
                yield _cost(provider, other, used, {}, factor)
            else:
                yield _cost(provider, own, used, terms, factor)
        if reply.extras[UNPRICED] or _has_unknown_count(reply.usage):
            yield Cost(0, is_whole=False)


def _cost(
    provider: Provider,
    model: ModelInfo | None,
    usage: Usage,
    terms: Mapping[str, Any],
    factor: float | None,
) -> Cost:
    if not model:
        return Cost(0, is_whole=False)
    if model.id.startswith(("gemini-1", "gemini-2")) and usage.reported_value(WEB_SEARCHES):
        usage.web_searches = 1  # These models bill one search for each grounded prompt.
    context = {key: str(value).lower() for key, value in terms.items() if value}
    found = model.calc_price(usage, provider, price_context=context)
    standard = model.get_prices(datetime.now(UTC))
    # genai-prices gives the standard price for a tier that it does not know.
    knows_tier = found.model_price != standard or all(
        value in _STANDARD_TIERS for value in context.values()
    )
    knows_units = all(
        getattr(found.model_price, price) is not None
        for unit, price in _UNIT_PRICES.items()
        if usage.reported_value(unit)
    )
    premium = float(found.input_price + found.output_price) * ((factor or 1) - 1)
    return Cost(float(found.total_price) + premium, knows_tier and knows_units and bool(factor))


def _has_unknown_count(usage: Mapping[str, Any]) -> bool:
    """Whether a usage counts something that we cannot tell to be priced or free."""
    return any(
        _has_unknown_count(value)
        if isinstance(value, dict)
        else type(value) in (int, float) and value > 0 and key not in _extracted_fields()
        for key, value in usage.items()
        if not _NOT_BILLED_APART.fullmatch(key)
    )


@cache
def _extracted_fields() -> set[object]:
    extractors = (found for one in get_snapshot().providers for found in one.extractors or ())
    paths = (mapping.path for extractor in extractors for mapping in extractor.mappings)
    return {path if isinstance(path, str) else path[-1] for path in paths}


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


def _has_open_weights(model: ModelInfo, call: Mapping[str, Any]) -> bool:
    named = str(call.get(names.RESPONSE_MODEL) or call.get(names.REQUEST_MODEL)).lower()
    looks_open = _OPEN_WEIGHTS.search(f"{named} {model.id}".lower())
    return bool(looks_open) and not _ONLY_AT_MAKER.search(named)


def _usage_from_attributes(call: Mapping[str, Any]) -> Usage:
    counts = {unit: call[key] for key, unit in _UNITS.items() if key in call}
    if 0 < call.get(REASONING_TOKENS, 0) <= call.get(names.OUTPUT_TOKENS, 0):
        counts["output_reasoning_tokens"] = call[REASONING_TOKENS]
    return Usage(**counts)


def _usage_from_replies(
    provider: Provider, call: Mapping[str, Any], replies: Sequence[ProviderReply]
) -> list[Usage]:
    """Return the usage of each response, unless the server's code recorded other counts."""
    if not all(reply.usage for reply in replies):
        return []
    with suppress(ValueError):
        as_traced = [_usage(_provider(reply.client), reply) for reply in replies]
        as_billed = [_usage(provider, reply) for reply in replies]
        counts = call.get(names.INPUT_TOKENS, 0), call.get(names.OUTPUT_TOKENS, 0)
        least = _totals(as_traced)
        apart = map(sum, zip(*(reply.tokens_outside_totals for reply in replies), strict=True))
        # The call's counts may have all, some or none of the tokens that are reported apart.
        bounds = zip(counts, least, apart, strict=True)
        if counts == _totals(as_billed) or all(0 <= n - low <= more for n, low, more in bounds):
            return as_billed
    return []


def _usage(provider: Provider, reply: ProviderReply) -> Usage:
    """Read a usage with the provider's extractor, or else with that of the client's maker."""
    data = {"usage": reply.usage, "usageMetadata": reply.usage}
    for reader in provider, _provider(reply.client):
        extractors = {extractor.api_flavor: extractor for extractor in reader.extractors or ()}
        if own := extractors.get(reply.api):
            return own.extract(data)[1]
        if default := extractors.get("default"):
            paths = (mapping.path for mapping in default.mappings)
            fields = [path if isinstance(path, str) else path[0] for path in paths]
            if _FIELD_OF_API[reply.api] in fields and default.root in list(data):
                return default.extract(data)[1]
    raise ValueError(f"genai-prices cannot read a response of {reply.api}")


def _totals(usages: list[Usage]) -> tuple[float, ...]:
    units = "input_tokens", "output_tokens"
    return tuple(sum(float(usage.reported_value(unit)) for usage in usages) for unit in units)
