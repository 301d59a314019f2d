"""How a request ended, whose fault that was, and why."""

import asyncio
import logging
import re
import traceback
from contextlib import suppress
from typing import NamedTuple

from mcp_otel.calls.call import Call
from mcp_otel.core import names, protocol
from mcp_otel.core.levels import level_of_number, parse_level
from mcp_otel.core.protocol import Json, code_of
from mcp_otel.core.redact import errors
from mcp_otel.core.refusals import Refusal

# The conventions give these no `error.type`.
_NO_ERRORS = frozenset(
    {protocol.PARSE_ERROR, protocol.INVALID_REQUEST, protocol.METHOD_NOT_FOUND}
    | {protocol.INVALID_PARAMS, protocol.RESOURCE_NOT_FOUND}
)
CALLER_MISTAKES = _NO_ERRORS | {
    *(protocol.WRONG_HEADER, protocol.MISSING_CAPABILITY),
    *(protocol.WRONG_REVISION, protocol.LOGIN_FIRST),
}
_ON_PURPOSE = {"ToolError", "ResourceError", "PromptError", "FastMCPError"}
_WRAP_A_CRASH = {"UnexpectedToolError", "UnexpectedResourceError"}
_CALLERS_FAULT = {
    *("NotFoundError", "ResourceNotFoundError", "DisabledError", "AuthorizationError"),
    "InvalidPromptParamsError",
}
# The SDKs say these with a plain ValueError or ToolError.
_CALLERS_WORDS = re.compile(
    "Unknown (tool|prompt|resource)|Missing required arg|Could not convert arg|Invalid arguments"
    "|invalid literal for int|could not convert string to float|Invalid boolean value"
)
_QUOTED_PART_OF_URI = re.compile(r"(Invalid \w+ value for \w+|with base 10|string to float): .*")
_UNKNOWN_WORDS = re.compile("unknown|not found|no such|unsupported|invalid", re.IGNORECASE)
UNCAPTURED = (
    "The tool returned an error result. Set MCP_OTEL_CAPTURE_CONTENT=errors to record its text."
)


class Ending(NamedTuple):
    """`error` is what the server's code raised, and `handled` what the SDK may report again."""

    outcome: str
    reason: str | None = None
    error_type: str | None = None
    code: int | None = None
    error: BaseException | None = None
    handled: BaseException | None = None
    level: str | None = None
    """The level that the error names for its record, if it names one."""


OK = Ending(names.OK)


def cancelled(request: Call, *, by_exit: bool = False) -> Ending:
    """Judge a request that did not get to finish."""
    if request.method == protocol.LISTEN:  # Hanging up is the only way to end this one.
        return OK
    if request.cancel_reason:
        reason = errors.reason_text(request.cancel_reason)
    elif request.cancel_reason is not None:
        reason = "The client cancelled the request."
    else:
        reason = "The process ended." if by_exit else "The client cancelled it, or hung up."
    return Ending(names.CANCELLED, reason, names.CANCELLED)


def of_result(request: Call, result: Json) -> Ending:
    """Judge a request that has a result."""
    if request.cancel_reason is not None:  # A tool in a thread runs on, but nobody is answered.
        return cancelled(request)
    if not (request.tool and result.get("isError") is True):
        return OK
    if request.caught:
        return _of_exception(request, request.caught)._replace(error_type="tool_error", code=None)
    if request.is_unserved:
        return Ending(names.REJECTED, "The server has no tool of this name.", "tool_error")
    return Ending(names.FAILED, error_text(request, text_of(result)), "tool_error")


def of_error(request: Call, error: BaseException) -> Ending:
    """Judge a request whose handler raised."""
    if not isinstance(error, Exception):
        if _is_stray_cancellation(request, error):
            reason = "CancelledError: something that the handler awaited was cancelled"
            return Ending(names.CRASHED, reason, "CancelledError", error=error)
        return cancelled(request, by_exit=isinstance(error, SystemExit | KeyboardInterrupt))
    ending, code = _of_exception(request, error), code_of(error)
    is_rejected = ending.outcome == names.REJECTED
    if code is None and is_rejected and type(error).__name__ == "ValidationError":
        code = protocol.INVALID_PARAMS
    if is_rejected and code in _NO_ERRORS:
        return ending._replace(code=code)
    error_type = (
        type(ending.error or errors.real(error)).__qualname__ if code is None else str(code)
    )
    return ending._replace(error_type=error_type, code=code)


def text_of(result: Json) -> str:
    """Return the start of the text in a tool's result."""
    blocks = result.get("content")
    texts = (
        block.get("text") if isinstance(block, dict) else getattr(block, "text", None)
        for block in (blocks[:10] if isinstance(blocks, list) else ())
    )
    return " ".join(text[:4096] for text in texts if isinstance(text, str))


def error_text(request: Call, text: str) -> str:
    """The text of an error result is a result, so it is the reason only if that is captured."""
    if request.server.settings.capture_content == "false":
        return UNCAPTURED
    return errors.reason_text(text) or "The tool returned an error result with no text."


def _of_exception(request: Call, error: BaseException) -> Ending:
    cause = errors.real(error)
    # An adapter may have turned a refusal into the SDK's error.
    for refusal in (cause, cause.__cause__ if code_of(cause) is not None else None):
        if isinstance(refusal, Refusal):
            return Ending(names.FAILED, errors.reason(refusal), error=refusal, handled=error)
    if _is_callers_mistake(request, error, cause):
        reason = _QUOTED_PART_OF_URI.sub(r"\1", errors.reason(cause))
        return Ending(names.REJECTED, reason, handled=error)
    # What broke may be the SDK's own work, such as serializing the result.
    for link in errors.chain(cause):
        if link is cause.__cause__ and _is_sdks_wrapper(cause) and code_of(link) is None:
            cause = link
    code, reason = code_of(cause), errors.reason(cause)
    if getattr(cause, "is_relayed", False):  # From another process, so it has no traceback.
        is_crash = code in (None, protocol.INTERNAL_ERROR)
        return Ending(names.CRASHED if is_crash else names.FAILED, reason)
    by_sdk = errors.raised_by_sdk(cause)
    if code is not None:
        # An answer from the client or another server that the tool did not expect is its crash.
        is_unexpected = _came_back(request, cause) and code != protocol.DECLINED
        is_internal = code == protocol.INTERNAL_ERROR and (by_sdk or _is_relayed(cause))
        is_on_purpose = cause is request.refusal or not (is_unexpected or is_internal)
    else:
        is_on_purpose = _is_kind(cause, _ON_PURPOSE) and not _is_kind(cause, _WRAP_A_CRASH)
        if is_on_purpose and by_sdk and _is_kind(cause, {"ToolError"}):
            # A gateway passes on the error result of its backend.
            return Ending(names.FAILED, error_text(request, str(cause)), handled=error)
    if is_on_purpose:
        return Ending(names.FAILED, reason, error=cause, handled=error, level=_level_of(cause))
    kind = type(cause).__name__
    reason = errors.reason_text(reason if reason == kind else f"{kind}: {reason}")
    return Ending(names.CRASHED, reason, error=cause, handled=error)


def _is_sdks_wrapper(error: BaseException) -> bool:
    return _is_kind(error, _ON_PURPOSE) and errors.raised_by_sdk(error)


def _is_stray_cancellation(request: Call, error: BaseException) -> bool:
    """Whether this came out of a task or a future, while nobody cancelled the request."""
    if isinstance(error, asyncio.CancelledError) and request.cancel_reason is None:
        with suppress(RuntimeError):  # There is no loop.
            task = asyncio.current_task()
            return task is not None and not task.cancelling()
    return False


def _is_callers_mistake(request: Call, error: BaseException, cause: BaseException) -> bool:
    is_tools_own_read = request.tool and "read_resource" in _steps(*errors.chain(error))
    if _came_back(request, cause) or (is_tools_own_read and errors.raised_by_sdk(cause)):
        return False
    if code_of(cause) in CALLER_MISTAKES:
        return True
    if errors.raised_by_sdk(cause) or errors.raised_by_sdk(cause, or_its_validation=True):
        return any(map(_blames_caller, errors.chain(error)))
    if _is_kind(cause, _CALLERS_FAULT):
        return True
    # A low-level server says that it has no such tool in a way of its own.
    says_so = isinstance(cause, LookupError) or _UNKNOWN_WORDS.search(errors.reason(cause))
    return request.is_unserved and bool(says_so or code_of(cause))


def _blames_caller(link: BaseException) -> bool:
    if type(link).__name__ == "ValidationError":
        return not any("result" in step or "output" in step for step in _steps(link))
    is_mistake = code_of(link) in CALLER_MISTAKES or _is_kind(link, _CALLERS_FAULT)
    return is_mistake or bool(_CALLERS_WORDS.match(errors.reason(link)))


def _came_back(request: Call, error: BaseException) -> bool:
    """Whether this is the answer to a request that the server made itself."""
    is_sent = not _steps(error).isdisjoint(("send_request", "send_raw_request"))
    return error is request.client_error or (is_sent and code_of(error) is not None)


def _steps(*raised: BaseException) -> set[str]:
    """Return the names of the functions that these passed through."""
    frames = (frame for each in raised for frame, _ in traceback.walk_tb(each.__traceback__))
    return {frame.f_code.co_name for frame in frames}


def _is_relayed(error: BaseException) -> bool:
    """An adapter of ours made it from another process's answer."""
    modules = [
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    return not modules or str(modules[-1]).startswith(("mcp_otel.sdks.", "mcp_otel.proxy."))


def _is_kind(error: BaseException, kinds: set[str]) -> bool:
    return any(
        kind.__name__ in kinds and kind.__module__.partition(".")[0] in ("mcp", "fastmcp")
        for kind in type(error).__mro__
    )


def _level_of(error: BaseException) -> str | None:
    named = getattr(error, "log_level", None)
    if isinstance(named, int):  # fastmcp gives every error ERROR, so that one names nothing.
        return None if named == logging.ERROR else level_of_number(named)
    return parse_level(named)
