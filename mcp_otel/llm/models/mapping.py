"""A sampling request as pydantic-ai takes it, and its response as a sampling result.

Importing this loads pydantic-ai, whose own mapping is private and leaves the tools out.
"""

import base64
import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from mcp_otel.core.protocol import Json
from mcp_otel.llm.failures import ModelError
from mcp_otel.llm.models.transcript import blocks
from mcp_otel.llm.replies import UNPRICED, WEB_SEARCHES, Reply, google_tier


def messages(params: Json) -> list[ai.ModelMessage]:
    """Return the conversation, with the system prompt at its start."""
    history: list[ai.ModelMessage] = []
    called: dict[str, str] = {}
    if system := params.get("systemPrompt"):
        history.append(ai.ModelRequest([ai.SystemPromptPart(system)]))
    for role, turn in groupby(params["messages"], lambda message: message["role"]):
        if role == "user":
            parts = [part for message in turn for part in _asked(blocks(message), called)]
            history.append(ai.ModelRequest(parts))
        elif role == "assistant":
            said = [_said(block, called) for message in turn for block in blocks(message)]
            history.append(ai.ModelResponse(said))
        else:
            raise _refusal(f"a message with the role {role!r:.40}; use user or assistant")
    if not params["messages"]:
        raise _refusal("a prompt with no message")
    return history


def parameters(params: Json) -> ModelRequestParameters:
    """Return the tools that the model may ask for."""
    if params.get("task") is not None:
        raise _refusal("a request to run as a task")
    tools = [
        ToolDefinition(
            name=tool["name"],
            description=tool.get("description"),
            parameters_json_schema=tool["inputSchema"],
        )
        for tool in params.get("tools") or ()
    ]
    return ModelRequestParameters(function_tools=tools)


def settings(params: Json, model: Model, timeout_s: float) -> ModelSettings:
    """The client does not retry, so that each request has its span and its reservation."""
    given: Any = {
        "max_tokens": params.get("maxTokens"),
        "temperature": params.get("temperature"),
        "stop_sequences": params.get("stopSequences") or None,
        "tool_choice": (params.get("toolChoice") or {}).get("mode")
        if params.get("tools")
        else None,
        "request_timeout": timeout_s,
        "max_retries": 0,
    }
    if model.system == "anthropic" and given["temperature"] is not None:
        given["extra_headers"] = {"anthropic-version": "2023-06-01"}  # Later ones take none.
    if given["max_tokens"] and "max_tokens" in model.unsupported_settings:
        raise _refusal("a limit on tokens")
    taken: Any = {
        name: value
        for name, value in given.items()
        if value is not None and name not in model.unsupported_settings
    }
    return taken  # type: ignore[no-any-return]


def result(params: Json, response: ai.ModelResponse, asked_model: str) -> Json:
    """Return the `CreateMessageResult`. Its content is a list only if the model asks for tools."""
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    stop = "maxTokens" if response.finish_reason == "length" else "endTurn"
    # OpenAI's Responses API, among others, takes no stop sequences.
    ends = [text.find(mark) for mark in params.get("stopSequences") or () if mark and mark in text]
    if ends or (response.provider_details or {}).get("finish_reason") == "stop_sequence":
        text, stop = text[: min(ends, default=None)], "stopSequence"
    content: Any = {"type": "text", "text": text}
    # A call that the token limit cut short has only a part of its arguments.
    if params.get("tools") and response.tool_calls and stop == "endTurn":
        calls = [_tool_use(call) for call in response.tool_calls]
        content, stop = [content, *calls] if text else calls, "toolUse"
    model = response.model_name or asked_model
    return {"role": "assistant", "content": content, "model": model, "stopReason": stop}


def why_unanswered(response: ai.ModelResponse, answer: Json) -> tuple[str, str] | None:
    """Return an error's type and the reason, if `answer` would pass for one that it is not.

    The stop reason of an empty answer may say why by itself. A refusal's own words are left out,
    as they may quote the prompt.
    """
    if response.finish_reason == "content_filter":
        details = response.provider_details or {}
        has_refused = "refusal" in details or details.get("finish_reason") == "refusal"
        why = "it refused" if has_refused else "a filter stopped it"
        return "content_filter", f"{why} (content_filter)"
    if response.finish_reason == "error":
        return "error", "the provider stopped it with an error"
    if answer["stopReason"] != "endTurn" or answer["content"]["text"].strip():
        return None
    if response.tool_calls:
        why = "it only asked for a tool, and was offered none"
    elif any(isinstance(part, ai.ThinkingPart) for part in response.parts):
        why = "it only thought, and wrote no text"
    elif answer["content"]["text"]:
        why = "it wrote only white space"
    else:
        why = "it ended its turn without any text"
    return "empty_answer", why


def reply(response: ai.ModelResponse) -> Reply:
    """Return what is billed beyond the token counts, as far as pydantic-ai passes it on."""
    details, usage = response.provider_details or {}, response.usage
    # pydantic-ai keeps each count under its name in genai-prices.
    extras = Counter({unit: n for unit, n in vars(usage).items() if type(n) is int and n > 0})
    tools = [part.tool_name for part in response.parts if isinstance(part, ai.NativeToolCallPart)]
    extras |= Counter({WEB_SEARCHES: tools.count("web_search")})
    if set(tools) - {"web_search", "web_fetch"} or usage.details.get("advisor_iterations"):
        extras[UNPRICED] = 1
    tier = google_tier(details.get("service_tier"), details.get("traffic_type"))
    return Reply("", tier=tier, speed=details.get("speed"), extras=extras, has_arrived=True)


def _tool_use(call: ai.ToolCallPart) -> Json:
    arguments = call.args_as_dict(raise_if_invalid=True)
    return {"type": "tool_use", "id": call.tool_call_id, "name": call.tool_name, "input": arguments}


def _asked(body: list[Json], called: dict[str, str]) -> Iterator[ai.ModelRequestPart]:
    for block in body:
        if block["type"] == "tool_result":
            yield _tool_result(block, called)
    if content := [_content(block) for block in body if block["type"] != "tool_result"]:
        # Some servers that copy OpenAI's API take only a plain string.
        is_plain = len(content) == 1 and isinstance(content[0], str)
        yield ai.UserPromptPart(str(content[0]) if is_plain else content)


def _tool_result(block: Json, called: dict[str, str]) -> ai.ToolReturnPart:
    if block["toolUseId"] not in called:
        raise _refusal("a tool result that follows no tool use with its id")
    content: list[Any] = [_content(inner) for inner in blocks(block)]
    if not content and block.get("structuredContent") is not None:
        content = [json.dumps(block["structuredContent"], ensure_ascii=False)]
    return ai.ToolReturnPart(
        called[block["toolUseId"]],
        "\n".join(content) if all(isinstance(item, str) for item in content) else content,
        block["toolUseId"],
        outcome="failed" if block.get("isError") else "success",
    )


def _content(block: Json) -> str | ai.BinaryContent:
    match block:
        case {"type": "text", "text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"type": "image" | "audio", "data": str(data), "mimeType": str(kind)} | {
            "resource": {"blob": str(data), "mimeType": str(kind)}
        }:
            return ai.BinaryContent(base64.b64decode(data), media_type=kind)
        case {"type": "resource_link", "uri": str(uri)}:  # It is named, and never fetched.
            return uri
    raise _refusal(f"this {block['type']!r:.40} block from the user")


def _said(block: Json, called: dict[str, str]) -> ai.ModelResponsePart:
    match block:
        case {"type": "text", "text": str(text)}:
            return ai.TextPart(text)
        case {"type": "tool_use", "id": str(call_id), "name": str(name)}:
            called[call_id] = name
            return ai.ToolCallPart(name, block.get("input") or {}, call_id)
    raise _refusal(f"this {block['type']!r:.40} block from the assistant")


def _refusal(what: str) -> ModelError:
    return ModelError(f"The provider cannot take {what}.", "unsupported")
