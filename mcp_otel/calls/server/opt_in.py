"""The opt-in rule: a client gets log messages only where it asked for them.

A request opts in with a log level in its `_meta`. Under `MCP_OTEL_BRIDGE=session`, a client from
before 2026-07-28 may also opt in with `logging/setLevel`. Servers and the proxy share this rule.
"""

from typing import Literal, NamedTuple

from mcp_otel.calls.call import Call
from mcp_otel.core.levels import LEVELS, NEVER, parse_level
from mcp_otel.core.protocol import LISTEN, LOG_LEVEL_KEY, MODERN
from mcp_otel.process.diagnostics import warn_once


class OptIn(NamedTuple):
    """The lowest level that a client asked for, and where it asked."""

    level: str
    source: Literal["request", "session"]


def of(call: Call) -> OptIn | None:
    """Return the opt-in that covers a request, or None if its client gets no log messages."""
    mode, message = call.server.settings.bridge, call.message
    if mode == "off" or call.method == LISTEN:  # A subscription's stream may carry no logs.
        return None
    if level := parse_level(message.meta.get(LOG_LEVEL_KEY)):
        return OptIn(level, "request")
    session = message.session
    if mode == "session" and session and session.log_level and message.protocol < MODERN:
        return OptIn(session.log_level, "session")
    return None


def threshold(call: Call) -> int:
    """Return the number of the lowest level that a request's client gets, or `NEVER`."""
    asked = of(call)
    return LEVELS[asked.level] if asked else NEVER


def note_set_level(call: Call) -> None:
    """Remember the level of a `logging/setLevel` that succeeded."""
    if session := call.message.session:
        session.log_level = parse_level(call.message.params.get("level"))
    if call.server.settings.bridge == "request":
        warn_once(
            "a client sent logging/setLevel, which is no opt-in under MCP_OTEL_BRIDGE=request. "
            "To send log notifications to such clients, set MCP_OTEL_BRIDGE=session."
        )
