"""Recognise and redact the attributes of a provider call that hold prompts and answers."""

import json
from contextlib import suppress
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.redact.values import content

_CONTENT_KEYS = (
    names.INPUT_MESSAGES,
    names.OUTPUT_MESSAGES,
    names.SYSTEM_INSTRUCTIONS,
    names.TOOL_ARGUMENTS,
    names.TOOL_RESULT,
    "gen_ai.tool.definitions",
    "gen_ai.prompt.variable.",
)


def is_content(key: str) -> bool:
    """Whether an attribute is recorded only when content is captured."""
    return key.startswith(_CONTENT_KEYS)


def redacted(value: object) -> str:
    """Return JSON text, redacted and cut to size. JSON is parsed first, to mask by field name."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value, object_hook=_without_media)
    return content(value)


def messages(role: str, value: object) -> object:
    """Turn a string into GenAI messages. Any other value is taken to be messages already."""
    if isinstance(value, str):
        return [{"role": role, "parts": [{"type": "text", "content": value}]}]
    return value


def _without_media(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") == "blob":
        part.pop("content", None)
    return part
