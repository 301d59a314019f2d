"""Judge how a request ended, as far as its client can tell.

By the conventions, every JSON-RPC error code is an error on the client's side.
"""

import re

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import (
    CALLER_MISTAKES,
    OK,
    UNKNOWN_TOOL,
    Ending,
    interrupted,
    of_error_result,
    text_of,
)
from mcp_otel.core import names, protocol
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import Json, code_of
from mcp_otel.core.redact import errors

_SAYS_UNKNOWN_TOOL = re.compile(r"(?:MCP error -32602: )?(?:Unknown tool|Tool \S+ not found)")


def of_result(call: Call, result: Json, *, is_listed: bool) -> Ending:
    """Judge a result. To a client, a crash and a bad argument look like any other error result."""
    if call.kind != "tools" or result.get("isError") is not True:
        return OK
    text = text_of(result)
    if not is_listed and _SAYS_UNKNOWN_TOOL.match(text):
        return UNKNOWN_TOOL
    return of_error_result(call, text)


def of_error(call: Call, error: BaseException, sdk_cause: Cause | None) -> Ending:
    """Judge a request that raised. `sdk_cause` is set if the client's own SDK made the error."""
    if not isinstance(error, Exception):
        return interrupted(call, error, Cause.CANCELLED_BY_CLIENT)
    code, reason = code_of(error), errors.reason(error)
    if call.resource:
        reason = errors.without_uri(reason, call.params["uri"], call.resource)
    if call.method == protocol.LISTEN and sdk_cause is Cause.CONNECTION_LOST:
        # A server may end a subscription by exiting, and a client cannot see its exit status.
        return Ending(names.CANCELLED, sdk_cause, reason, names.CANCELLED)
    if code is None:
        return Ending(names.CRASHED, sdk_cause or Cause.EXCEPTION, reason, type(error).__qualname__)
    cause: Cause
    if sdk_cause is Cause.TIMED_OUT:
        outcome, cause = names.CANCELLED, sdk_cause
    elif code in CALLER_MISTAKES:
        outcome, cause = names.REJECTED, CALLER_MISTAKES[code]
    elif sdk_cause or code == protocol.INTERNAL_ERROR:
        outcome, cause = names.CRASHED, sdk_cause or Cause.EXCEPTION
    else:
        outcome, cause = names.FAILED, Cause.DELIBERATE_ERROR
    return Ending(outcome, cause, reason, str(code), code)
