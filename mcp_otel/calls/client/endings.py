"""How a request ended, as far as its client can tell. By the conventions every code is an error."""

import re

from mcp_otel.calls.server.endings import CALLER_MISTAKES, OK, UNCAPTURED, Ending, text_of
from mcp_otel.core import names, protocol
from mcp_otel.core.protocol import Json, code_of
from mcp_otel.core.redact import errors

NO_SUCH_NAME = "The server has no tool of this name."
_SAYS_NO_SUCH_NAME = re.compile(r"(?:MCP error -32602: )?(?:Unknown tool|Tool \S+ not found)")
_TIMEOUTS = (408, -32001)  # The SDKs make these up themselves: 1.x, then 2.x.
_CONNECTION_CLOSED = -32000


def of_result(result: Json, *, is_unlisted: bool, shows_text: bool) -> Ending:
    """Judge a tool's result. A crash and a bad argument look like any other error result here."""
    if result.get("isError") is not True:
        return OK
    text = text_of(result)
    if is_unlisted and _SAYS_NO_SUCH_NAME.match(text):
        return Ending(names.REJECTED, NO_SUCH_NAME, "tool_error")
    return Ending(
        names.FAILED, errors.reason_text(text) if shows_text else UNCAPTURED, "tool_error"
    )


def of_error(method: str, error: BaseException) -> Ending:
    """Judge a request that raised."""
    if not isinstance(error, Exception):
        if method == protocol.LISTEN:  # Hanging up is the only way to end this one.
            return OK
        by_exit = isinstance(error, SystemExit | KeyboardInterrupt)
        reason = "The process ended." if by_exit else "The client cancelled the request."
        return Ending(names.CANCELLED, reason, names.CANCELLED)
    code, reason = code_of(error), errors.reason(error)
    if method == protocol.LISTEN and is_broken_connection(error):
        # A server may end a subscription by exiting, and a client cannot see its exit status.
        return Ending(names.CANCELLED, reason, names.CANCELLED)
    if code is None:
        return Ending(names.CRASHED, reason, type(error).__qualname__)
    if code in _TIMEOUTS and isinstance(error.__context__, TimeoutError):
        outcome = names.CANCELLED
    elif code in CALLER_MISTAKES:
        outcome = names.REJECTED
    elif code == protocol.INTERNAL_ERROR or is_broken_connection(error):
        outcome = names.CRASHED
    else:
        outcome = names.FAILED
    return Ending(outcome, reason, str(code), code)


def is_broken_connection(error: BaseException) -> bool:
    """Whether the request failed because the server or the way to it is gone."""
    if type(error).__name__ in ("ClosedResourceError", "BrokenResourceError"):
        return True
    is_closed = type(error).__name__ == "ConnectionClosedError" or "Connection closed" in str(error)
    return code_of(error) == _CONNECTION_CLOSED and is_closed
