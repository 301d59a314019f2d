"""A tool that calls the stand-in API in each way that a client offers, and survives its errors."""

import os
from contextlib import suppress

import anthropic
import openai
from google import genai
from pydantic import BaseModel

import mcp_otel

_options = {"base_url": os.environ["API_URL"], "api_key": "none", "max_retries": 0}
_openai, _anthropic = openai.OpenAI(**_options), anthropic.Anthropic(**_options)
_google = genai.Client(api_key="none", http_options={"base_url": os.environ["API_URL"]})
_chat, _responses, _messages = _openai.chat.completions, _openai.responses, _anthropic.beta.messages
_TURNS = [{"role": "user", "content": "two and two?"}]
_CHAT, _RESPONSE = {"model": "gpt-4o", "messages": _TURNS}, {"model": "gpt-4o", "input": "two?"}
_MESSAGE = {"model": "claude-haiku-4-5", "messages": _TURNS, "max_tokens": 9}
_CONTENT = {"model": "gemini-2.5-flash", "contents": "two?"}


class _Sum(BaseModel):
    value: int


def _drain(manager):
    with manager as stream:
        list(stream)


def _two_models():
    with mcp_otel.llm_call("openai", "any"):
        _openai.embeddings.create(model="text-embedding-3-small", input="two")
        _chat.create(**_CHAT)


def _one_without_counts():
    with mcp_otel.llm_call("openai", "gpt-4o"):
        list(_chat.create(**_CHAT, stream=True))
        _chat.create(**_CHAT)


def _own_counts():
    with mcp_otel.llm_call("openai", "gpt-4o") as call:
        _responses.create(**_RESPONSE)
        call.record(input_tokens=2000, output_tokens=0, cache_read_tokens=0)


def _impatient(retries):
    client = _openai.with_options(timeout=0.5, max_retries=retries)
    client.chat.completions.create(model="hanging-once" if retries else "hanging", messages=_TURNS)


_WAYS = {
    "chat": lambda: _chat.create(**_CHAT),
    "chat parse": lambda: _chat.parse(**_CHAT, response_format=_Sum),
    "chat stream": lambda: list(_chat.create(**_CHAT, stream=True)),
    "response": lambda: _responses.create(**_RESPONSE),
    "response raw": lambda: _responses.with_raw_response.create(**_RESPONSE),
    "response parse": lambda: _responses.parse(**_RESPONSE, text_format=_Sum),
    "response stream": lambda: list(_responses.create(**_RESPONSE, stream=True)),
    "response helper": lambda: _drain(_responses.stream(**_RESPONSE, text_format=_Sum)),
    "message": lambda: _messages.create(**_MESSAGE),
    "message raw": lambda: _messages.with_raw_response.create(**_MESSAGE),
    "message parse": lambda: _anthropic.messages.parse(**_MESSAGE, output_format=_Sum),
    "message stream": lambda: list(_messages.create(**_MESSAGE, stream=True)),
    "message helper": lambda: _drain(_messages.stream(**_MESSAGE)),
    "content": lambda: _google.models.generate_content(**_CONTENT),
    "content parse": lambda: _google.models.generate_content(
        **_CONTENT, config={"response_schema": _Sum, "response_mime_type": "application/json"}
    ),
    "content stream": lambda: list(_google.models.generate_content_stream(**_CONTENT)),
    "interaction": lambda: _google.interactions.create(model="gemini-2.5-flash", input="two?"),
    "two models": _two_models,
    "one without counts": _one_without_counts,
    "own counts": _own_counts,
    "time-out": lambda: _impatient(0),
    "retried": lambda: _impatient(1),
}


def billed_call(way: str):
    ask = _WAYS[way]
    with suppress(Exception):
        ask()
    return way
