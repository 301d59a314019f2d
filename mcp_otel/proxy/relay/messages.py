"""Encode JSON-RPC messages, one a line, and read their members."""

import json
from typing import Any

JsonObject = dict[str, Any]

META = "io.modelcontextprotocol/"
"""The prefix of the protocol's own keys in `_meta`."""


def as_line(message: JsonObject) -> bytes:
    """Encode a message as a line, and add its `jsonrpc` member."""
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def member(parent: object, key: str, kind: type) -> Any:
    """Return a member of a JSON object, or an empty `kind` if the peer sent another shape."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, kind) else kind()
