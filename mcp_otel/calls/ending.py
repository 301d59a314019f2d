"""How a request ended, and the endings that a server and a client judge alike."""

from typing import NamedTuple

from mcp_otel.calls.call import Call
from mcp_otel.core import names, protocol
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact import errors

TOOL_ERROR = "tool_error"
"""The `error.type` of a result with `isError`."""

CALLER_MISTAKES = {
    protocol.METHOD_NOT_FOUND: Cause.UNKNOWN_METHOD,
    protocol.RESOURCE_NOT_FOUND: Cause.UNKNOWN_NAME,
    protocol.INVALID_PARAMS: Cause.BAD_ARGUMENTS,
    protocol.PARSE_ERROR: Cause.BAD_REQUEST,
    protocol.INVALID_REQUEST: Cause.BAD_REQUEST,
    protocol.WRONG_HEADER: Cause.BAD_REQUEST,
    protocol.WRONG_REVISION: Cause.BAD_REQUEST,
    protocol.MISSING_CAPABILITY: Cause.BAD_REQUEST,
    protocol.LOGIN_FIRST: Cause.BAD_REQUEST,
}
"""The JSON-RPC error codes that blame the caller."""

_CANCELLATIONS = {
    Cause.CANCELLED_BY_CLIENT: "The client cancelled the request.",
    Cause.HUNG_UP: "The client cancelled it, or hung up.",
    Cause.PROCESS_ENDED: "The process ended.",
}
_UNCAPTURED = (
    "The tool returned an error result. Set MCP_OTEL_CAPTURE_CONTENT=errors to record its text."
)


class Ending(NamedTuple):
    """Every outcome but `ok` has a cause, for programs, and a redacted reason, for people."""

    outcome: str
    cause: Cause | None = None
    reason: str | None = None
    error_type: str | None = None
    """The `error.type`. Only an ending that has one gives the span an error status."""
    code: int | None = None
    """The JSON-RPC error code."""
    error: BaseException | None = None
    """The exception that the server's own code raised."""
    handled: BaseException | None = None
    """The exception that the closing record stands for, so the SDK's report of it is dropped."""
    level: str | None = None
    """The level that the error names for the closing record, if it names one."""


OK = Ending(names.OK)
UNKNOWN_TOOL = Ending(
    names.REJECTED, Cause.UNKNOWN_NAME, "The server has no tool of this name.", TOOL_ERROR
)


def interrupted(call: Call, error: BaseException | None, cause: Cause) -> Ending:
    """Judge a request that did not get to finish. `cause` applies unless more is known."""
    if call.message.method == protocol.LISTEN:  # Hanging up is the only way to end a subscription.
        return OK
    if call.cancel_reason is not None:
        cause = Cause.CANCELLED_BY_CLIENT
    elif isinstance(error, SystemExit | KeyboardInterrupt):
        cause = Cause.PROCESS_ENDED
    reason = errors.reason_text(call.cancel_reason) if call.cancel_reason else _CANCELLATIONS[cause]
    return Ending(names.CANCELLED, cause, reason, names.CANCELLED)


def of_error_result(call: Call, text: str) -> Ending:
    """Judge a result with `isError`. Its text is content, so it is the reason only if captured."""
    if call.server.settings.capture_content == "false":
        return Ending(names.FAILED, Cause.UNCAPTURED_ERROR_RESULT, _UNCAPTURED, TOOL_ERROR)
    reason = errors.reason_text(text) or "The tool returned an error result with no text."
    return Ending(names.FAILED, Cause.ERROR_RESULT, reason, TOOL_ERROR)


def text_of(result: Json) -> str:
    """Return the start of the text in a tool's result."""
    blocks = result.get("content")
    texts = (
        block.get("text") if isinstance(block, dict) else getattr(block, "text", None)
        for block in (blocks[:10] if isinstance(blocks, list) else ())
    )
    return " ".join(text[:4096] for text in texts if isinstance(text, str))
