"""Constants and habits of MCP and JSON-RPC."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

Json = Mapping[str, Any]
"""A JSON object as it is on the wire, with camelCase keys."""

UNREAD: Json = {}
"""Stands for a result that the proxy passed on without reading, and whose size is not known."""

MODERN = "2026-07-28"
"""The first revision with no session. Revisions are dates, so they compare as text."""

LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
DECLARED_KEY = "mcp-otel/declaredCapabilities"
"""In an `initialize` to which the proxy has added capabilities: those that the client has."""
PROXY_VARIABLE = "_MCP_OTEL_PROXY"
"""For a server behind the proxy: the identity of its stdout, a space, and its name."""
DISCOVER = "server/discover"
HANDSHAKE = ("initialize", DISCOVER)
CANCELLATION = "notifications/cancelled"
PROGRESS = "notifications/progress"
LISTEN = "subscriptions/listen"
SAMPLING = "sampling/createMessage"
ELICITATION = "elicitation/create"
ROOTS = "roots/list"
CLIENT_METHODS = frozenset(
    {*HANDSHAKE, LISTEN, "ping", "logging/setLevel", "completion/complete"}
    | {"tools/list", "tools/call", "prompts/list", "prompts/get", "resources/templates/list"}
    | {"resources/list", "resources/read", "resources/subscribe", "resources/unsubscribe"}
    | {"tasks/get", "tasks/result", "tasks/list", "tasks/cancel", "tasks/update"}
)
"""The requests that a client may send, in any revision."""

PARSE_ERROR, INVALID_REQUEST = -32700, -32600
METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32601, -32602, -32603
CONNECTION_CLOSED, RESOURCE_NOT_FOUND = -32000, -32002
WRONG_HEADER, MISSING_CAPABILITY, WRONG_REVISION, LOGIN_FIRST = -32020, -32021, -32022, -32042
DECLINED = -1
"""The protocol's example code for a user who says no."""

_MAX_NESTED_CHARACTERS = 16_384


def code_of(error: BaseException) -> int | None:
    """Return the code of an SDK's exception for a JSON-RPC error."""
    code = getattr(getattr(error, "error", None), "code", None)
    return code if isinstance(code, int) else None


def parse_nested(text: str) -> Any:
    """Return the list or object in an argument that a model sent as JSON text, or else None.

    The Python SDKs accept such an argument, and give the tool what it holds.
    """
    if len(text) <= _MAX_NESTED_CHARACTERS and text.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return orjson.loads(text)
    return None
