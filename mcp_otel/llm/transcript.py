"""Read the blocks and the text of sampling messages in their JSON form."""

from collections.abc import Iterable, Iterator, Mapping

from mcp_otel.core.protocol import Json


def blocks(message: Json) -> list[Json]:
    """Return the content of a message or a tool result, which is one block or a list of them."""
    body = message.get("content") or []
    listed = body if isinstance(body, list) else [body]
    return [block if isinstance(block, Mapping) else {"type": None} for block in listed]


def every_block(messages: Iterable[Json]) -> Iterator[Json]:
    """Yield the blocks of the messages, and those of each tool result after it."""
    for message in messages:
        for block in blocks(message):
            yield block
            yield from blocks(block)


def text(messages: Iterable[Json]) -> str:
    """Return the text of all the messages, joined."""
    return "".join(str(block.get("text", "")) for block in every_block(messages))


def outline(message: Json) -> Json:
    """Return a message in the shape of the GenAI conventions, without image or audio data."""
    return {"role": message["role"], "parts": [_part(block) for block in blocks(message)]}


def _part(block: Json) -> Json:
    match block["type"]:
        case "text":
            return {"type": "text", "content": block["text"]}
        case "tool_use":
            call = {"id": block["id"], "name": block["name"], "arguments": block.get("input")}
            return {"type": "tool_call", **call}
        case "tool_result":
            result = {"id": block["toolUseId"], "response": list(map(_part, blocks(block)))}
            return {"type": "tool_call_response", **result}
    return {"type": block["type"], "mimeType": block.get("mimeType")}
