"""A tool that calls the stand-in API as any provider, which the first step of its path names."""

import dataclasses
import os

import anthropic
import openai
from genai_prices import data_snapshot
from google import genai

import mcp_otel

MESSAGES = [{"role": "user", "content": "two and two?"}]

_at_loopback = [
    dataclasses.replace(provider, api_pattern=rf"https://127\.0\.0\.1/{provider.id}/")
    for provider in data_snapshot.get_snapshot().providers
]
data_snapshot.set_custom_snapshot(data_snapshot.DataSnapshot(_at_loopback, False))
_options = {"base_url": os.environ["API_URL"], "api_key": "none", "max_retries": 0}
_openai, _anthropic = openai.OpenAI(**_options), anthropic.Anthropic(**_options)
_google = genai.Client(api_key="none", http_options={"base_url": os.environ["API_URL"]})


def _ask(api, provider, model, stream):
    _openai.base_url = _anthropic.base_url = f"{os.environ['API_URL']}/{provider}/v1"
    match api:
        case "chat":
            return _openai.chat.completions.create(model=model, stream=stream, messages=MESSAGES)
        case "responses":
            return _openai.responses.create(model=model, stream=stream, input=MESSAGES)
        case "embeddings":
            return _openai.embeddings.create(model=model, input="two", encoding_format="float")
        case "anthropic":
            asked = {"model": model, "stream": stream, "messages": MESSAGES, "max_tokens": 9}
            return _anthropic.messages.create(**asked)
    ask = _google.models.generate_content_stream if stream else _google.models.generate_content
    return ask(model=model, contents="two and two?")


def anywhere_call(api: str, provider: str, model: str, stream: bool = False):
    answer = _ask(api, provider, model, stream)
    return len(list(answer)) if stream else 1


def anywhere_twice(provider: str, model: str, recorded: dict):
    with mcp_otel.llm_call("openai", model) as call:
        _ask("chat", provider, model, False)
        _ask("chat", provider, model, False)
        call.record(**recorded)
    return 2
