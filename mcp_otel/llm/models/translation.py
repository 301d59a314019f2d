"""Translate a sampling request for pydantic-ai, and its response into a sampling result.

pydantic-ai has such a translation of its own, but that one is private and leaves out tools.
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
from mcp_otel.llm.money.replies import UNPRICED, WEB_SEARCHES, ProviderReply, google_tier
from mcp_otel.llm.transcript import blocks


def messages(params: Json) -> list[ai.ModelMessage]:
    """Return the conversation, with the system prompt at its start."""
    history: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    if system := params.get("systemPrompt"):
        history.append(ai.ModelRequest([ai.SystemPromptPart(system)]))
    for role, turn in groupby(params["messages"], lambda message: message["role"]):
        if role == "user":
            parts = [part for message in turn for part in _user_parts(blocks(message), tool_names)]
            history.append(ai.ModelRequest(parts))
        elif role == "assistant":
            answers = [
                _assistant_part(block, tool_names) for message in turn for block in blocks(message)
            ]
            history.append(ai.ModelResponse(answers))
        else:
            raise _unsupported(f"a message with the role {role!r:.40}; use user or assistant")
    if not params["messages"]:
        raise _unsupported("a prompt with no message")
    return history


def parameters(params: Json) -> ModelRequestParameters:
    """Return the tools that the model may ask for."""
    if params.get("task") is not None:
        raise _unsupported("a request to run as a task")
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
    """Return the model's settings. Retries are off, so each request has a span and a budget."""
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
        given["extra_headers"] = {"anthropic-version": "2023-06-01"}  # Later versions refuse it.
    if given["max_tokens"] and "max_tokens" in model.unsupported_settings:
        raise _unsupported("a limit on tokens")
    supported: Any = {
        name: value
        for name, value in given.items()
        if value is not None and name not in model.unsupported_settings
    }
    return supported  # type: ignore[no-any-return]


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
    """Return an error type and a reason if `answer` looks like an answer but is none.

    An empty answer passes if its stop reason explains it. The text of a refusal is left out,
    because it may quote the prompt.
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


def reply(response: ai.ModelResponse) -> ProviderReply:
    """Return what is billed beyond the token counts, as far as pydantic-ai passes it on."""
    details, usage = response.provider_details or {}, response.usage
    # pydantic-ai keeps each count under its name in genai-prices.
    extras = Counter({unit: n for unit, n in vars(usage).items() if type(n) is int and n > 0})
    tools = [part.tool_name for part in response.parts if isinstance(part, ai.NativeToolCallPart)]
    extras |= Counter({WEB_SEARCHES: tools.count("web_search")})
    if set(tools) - {"web_search", "web_fetch"} or usage.details.get("advisor_iterations"):
        extras[UNPRICED] = 1
    tier = google_tier(details.get("service_tier"), details.get("traffic_type"))
    return ProviderReply("", tier=tier, speed=details.get("speed"), extras=extras, has_arrived=True)


def _tool_use(call: ai.ToolCallPart) -> Json:
    arguments = call.args_as_dict(raise_if_invalid=True)
    return {"type": "tool_use", "id": call.tool_call_id, "name": call.tool_name, "input": arguments}


def _user_parts(body: list[Json], tool_names: dict[str, str]) -> Iterator[ai.ModelRequestPart]:
    for block in body:
        if block["type"] == "tool_result":
            yield _tool_result(block, tool_names)
    if content := [_content(block) for block in body if block["type"] != "tool_result"]:
        # Some servers that copy OpenAI's API take only a plain string.
        is_plain = len(content) == 1 and isinstance(content[0], str)
        yield ai.UserPromptPart(str(content[0]) if is_plain else content)


def _tool_result(block: Json, tool_names: dict[str, str]) -> ai.ToolReturnPart:
    if block["toolUseId"] not in tool_names:
        raise _unsupported("a tool result that follows no tool use with its id")
    content: list[Any] = [_content(inner) for inner in blocks(block)]
    if not content and block.get("structuredContent") is not None:
        content = [json.dumps(block["structuredContent"], ensure_ascii=False)]
    return ai.ToolReturnPart(
        tool_names[block["toolUseId"]],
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
        case {"type": "resource_link", "uri": str(uri)}:  # A link is never fetched.
            return uri
    raise _unsupported(f"this {block['type']!r:.40} block from the user")


def _assistant_part(block: Json, tool_names: dict[str, str]) -> ai.ModelResponsePart:
    match block:
        case {"type": "text", "text": str(text)}:
            return ai.TextPart(text)
        case {"type": "tool_use", "id": str(call_id), "name": str(name)}:
            tool_names[call_id] = name
            return ai.ToolCallPart(name, block.get("input") or {}, call_id)
    raise _unsupported(f"this {block['type']!r:.40} block from the assistant")


def _unsupported(what: str) -> ModelError:
    return ModelError(f"The provider cannot take {what}.", "unsupported")
