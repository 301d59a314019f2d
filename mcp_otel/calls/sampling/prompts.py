"""Summarise the JSON of sampling requests and results as span attributes and audit fields."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcp_otel.calls.sampling.flags import flags
from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import MAX_DEPTH, clean_name, content
from mcp_otel.telemetry.logs.audit import prompt_digest

MAX_ITEMS = 16
_MEDIA_TYPES = ("image", "audio", "base64")
_MEDIA_KEYS = frozenset({"mimeType", "mime_type", "uri"})
_DATA_URL = re.compile(r"(;base64,)[\w+/=%-]++")
_FINISH_REASONS = {
    "endTurn": "stop",
    "stopSequence": "stop",
    "maxTokens": "length",
    "toolUse": "tool_call",
}


class Summary(NamedTuple):
    """The span attributes and the audit fields that describe a prompt or an answer."""

    span: dict[str, Any]
    audit: dict[str, Any]


def summarize_request(params: Json, capture: bool) -> Summary:
    """Describe the parameters of `sampling/createMessage`. Behind the proxy, none is validated."""
    preferences = next(iter(_blocks(params.get("modelPreferences"))), {})
    hints = [hint.get("name") for hint in _blocks(preferences.get("hints"))]
    span = _without_empty(
        {
            names.MAX_TOKENS: params.get("maxTokens"),
            names.TEMPERATURE: params.get("temperature"),
            names.STOP_SEQUENCES: _names(params.get("stopSequences")),
            names.MODEL_HINTS: _names(hints),
            names.COST_PRIORITY: preferences.get("costPriority"),
            names.SPEED_PRIORITY: preferences.get("speedPriority"),
            names.INTELLIGENCE_PRIORITY: preferences.get("intelligencePriority"),
            names.INCLUDE_CONTEXT: params.get("includeContext"),
        }
    )
    system, messages = str(params.get("systemPrompt") or ""), _blocks(params.get("messages"))
    texts = [system, *(text for message in messages for text in _texts(message.get("content")))]
    digest = prompt_digest(system, messages)
    audit = _without_empty({names.PROMPT_SIZE: sum(map(len, texts)), names.PROMPT_DIGEST: digest})
    offered = [str(tool.get("description", "")) for tool in _blocks(params.get("tools"))]
    shared: dict[str, Any] = _without_empty({names.LLM_FLAGS: flags("\n".join([*texts, *offered]))})
    if capture:
        shared[names.INPUT_MESSAGES] = content([_message(message) for message in messages])
        if system:
            text = {"type": "text", "text": system}
            shared[names.SYSTEM_INSTRUCTIONS] = content(_message({"content": text})["parts"])
    return Summary(span | shared, audit | shared)


def summarize_result(result: Json, hints: list[str], capture: bool) -> Summary:
    """Describe the client's answer. The protocol gives it no token counts."""
    model = clean_name(result.get("model") or names.UNKNOWN)
    span: dict[str, Any] = {names.RESPONSE_MODEL: model}
    if stop := result.get("stopReason"):
        span[names.FINISH_REASONS] = [_FINISH_REASONS.get(str(stop)) or clean_name(stop)]
    if hints:  # The protocol takes a hint as a part of a model's name.
        span[names.HINT_MATCHED] = any(hint.lower() in model.lower() for hint in hints)
    audit = {names.ANSWER_SIZE: sum(map(len, _texts(result.get("content"))))}
    shared = {names.OUTPUT_MESSAGES: content([_message(result)])} if capture else {}
    return Summary(span | shared, audit | shared)


def _without_empty(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value not in (None, [])}


def _names(items: object) -> list[str]:
    listed = items[:MAX_ITEMS] if isinstance(items, list) else []
    return [clean_name(item) for item in listed if item]


def _blocks(body: object) -> list[Json]:
    blocks = body if isinstance(body, list) else [body]
    return [block for block in blocks if isinstance(block, dict)]


def _texts(body: object) -> Iterator[str]:
    for block in _blocks(body):
        if isinstance(text := block.get("text"), str):
            yield text
        for part in _blocks(block.get("content")):  # A tool result has blocks of its own.
            for inner in (part, *_blocks(part.get("resource"))):
                if isinstance(text := inner.get("text"), str):
                    yield text


def _message(message: Json) -> Json:
    parts = [
        {"type": "text", "content": block.get("text")}
        if block.get("type") == "text"
        else {key: value for key, value in block.items() if key != "data"}
        for block in _blocks(message.get("content"))
    ]
    return {"role": message.get("role"), "parts": _without_media(parts, MAX_DEPTH)}


def _without_media(value: Any, depth: int) -> Any:
    """Leave out the bytes of images, audio and binary resources, wherever they are nested."""
    if isinstance(value, str):
        return _DATA_URL.sub(r"\1", value) if ";base64," in value else value
    if isinstance(value, list):
        return [_without_media(item, depth - 1) for item in value] if depth else []
    if not isinstance(value, dict):
        return value
    is_media = value.get("type") in _MEDIA_TYPES or not _MEDIA_KEYS.isdisjoint(value)
    kept = (key for key in value if not (is_media and key in ("data", "blob")))
    return {key: _without_media(value[key], depth - 1) for key in kept} if depth else {}
