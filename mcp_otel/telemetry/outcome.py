"""How a request ended: a success, a tool's error, a protocol error, a crash or a cancellation."""

from typing import NamedTuple

from mcp_otel.core import names
from mcp_otel.core.request import Json, Request
from mcp_otel.redact import errors

METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32601, -32602, -32603
MISSING_CAPABILITY = -32021
CANCELLED = "cancelled"
# The conventions do not count these against the server.
_CALLER_MISTAKES = frozenset({-32700, -32600, METHOD_NOT_FOUND, INVALID_PARAMS, -32002})


class Outcome(NamedTuple):
    """`error` is what the server raised; `rejection` is why the caller was turned away."""

    error_type: str | None = None
    code: int | None = None
    error: BaseException | None = None
    rejection: BaseException | None = None


SUCCESS = Outcome()


def code_of(error: BaseException) -> int | None:
    """Return the code of an SDK's exception for a JSON-RPC error."""
    code = getattr(getattr(error, "error", None), "code", None)
    return code if isinstance(code, int) else None


def of_result(request: Request, result: Json) -> Outcome:
    """Judge a request that has a result."""
    if not (request.tool and result.get("isError")):
        return SUCCESS
    cause = request.caught and errors.real(request.caught)
    if cause and request.tool == names.OTHER and errors.raised_by_sdk(cause):
        return Outcome("tool_error", rejection=cause)
    return Outcome("tool_error", error=cause)


def of_error(request: Request, error: BaseException) -> Outcome:
    """Judge a request whose handler raised."""
    if not isinstance(error, Exception):
        # Hanging up is the only way to end this one.
        return SUCCESS if request.method == "subscriptions/listen" else Outcome(CANCELLED)
    code, cause = code_of(error), errors.real(error)
    by_sdk = errors.raised_by_sdk(cause, or_its_validation=True)
    if code is None and by_sdk and type(error).__name__ == "ValidationError":
        code = INVALID_PARAMS
    # A code that came back from the client is no mistake of this request's caller.
    if code in _CALLER_MISTAKES and error is not request.caught and (by_sdk or code_of(cause)):
        return Outcome(code=code, rejection=error)
    error_type = type(cause).__qualname__ if code is None else str(code)
    if by_sdk and request.prompt == names.OTHER:
        return Outcome(error_type, code, rejection=error)
    return Outcome(error_type, code, cause)
