"""Parse JSON-RPC messages, one a line, as strictly as a host does."""

import json
from typing import Any

from mcp_otel.proxy.relay.messages import JsonObject


def parse_json(text: str) -> Any:
    """Parse JSON. NaN and deep nesting raise `ValueError`, as other invalid input does."""
    try:
        return json.loads(text, parse_constant=_not_json)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_message(line: bytes) -> JsonObject | None:
    """Return the request, notification or response on a line, or None if it holds none."""
    try:
        message = parse_json(line.decode())
    except ValueError:
        return None
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return None
    is_response = ("result" in message and "id" in message) != ("error" in message)
    return message if is_response or isinstance(message.get("method"), str) else None


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is not JSON")
