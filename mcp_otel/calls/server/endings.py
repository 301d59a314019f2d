"""Judge how a served request ended: whose fault that was, and why.

The exception classes and phrases of each SDK are listed in its adapter, as `SdkErrors`.
"""

import asyncio
import logging
import re
import traceback
from contextlib import suppress

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.ending import (
    CALLER_MISTAKES,
    OK,
    TOOL_ERROR,
    UNKNOWN_TOOL,
    Ending,
    interrupted,
    of_error_result,
    text_of,
)
from mcp_otel.calls.server.tasks import TaskCancelled
from mcp_otel.core import names, protocol
from mcp_otel.core.causes import Cause
from mcp_otel.core.levels import level_of_number, parse_level
from mcp_otel.core.protocol import Json, code_of
from mcp_otel.core.redact import errors
from mcp_otel.core.refusals import Refusal
from mcp_otel.process.runtime import runtime

# The conventions give these codes no `error.type`.
_NO_ERROR_TYPE = frozenset(
    {protocol.PARSE_ERROR, protocol.INVALID_REQUEST, protocol.METHOD_NOT_FOUND}
    | {protocol.INVALID_PARAMS, protocol.RESOURCE_NOT_FOUND}
)
_MISTAKES = {Cause.UNKNOWN_NAME, Cause.BAD_ARGUMENTS, Cause.BAD_REQUEST}
_DELIBERATE = {Cause.DELIBERATE_ERROR, Cause.ERROR_RESULT}
_SAYS_UNKNOWN = re.compile("unknown|not found|no such|unsupported|invalid", re.IGNORECASE)


class RemoteError(Exception):
    """Stands for a failure in another process, so it has no traceback worth recording."""

    cause = Cause.EXCEPTION
    """The cause of the ending, if the failure is a crash."""


def of_result(call: Call, result: Json) -> Ending:
    """Judge a request that has a result."""
    if call.cancel_reason is not None:  # A tool in a thread runs on, but nobody is answered.
        return interrupted(call, None, Cause.CANCELLED_BY_CLIENT)
    if not (call.tool and result.get("isError") is True):
        return OK
    if call.caught:
        return _of_exception(call, call.caught)._replace(error_type=TOOL_ERROR)
    return UNKNOWN_TOOL if call.is_unserved else of_error_result(call, text_of(result))


def of_error(call: Call, error: BaseException) -> Ending:
    """Judge a request whose handler raised, or that the SDK rejected before any handler ran."""
    if not isinstance(error, Exception):
        if _is_stray_cancellation(call, error):
            reason = "CancelledError: something that the handler awaited was cancelled"
            return Ending(names.CRASHED, Cause.EXCEPTION, reason, "CancelledError", error=error)
        if isinstance(real := errors.real(error), SystemExit) and _is_own_exit(call):
            return _of_exit(real)
        is_asked = isinstance(error, TaskCancelled)
        return interrupted(call, error, Cause.CANCELLED_BY_CLIENT if is_asked else Cause.HUNG_UP)
    ending, code = _of_exception(call, error), code_of(error)
    is_rejected = ending.outcome == names.REJECTED
    if code is None and is_rejected and type(error).__name__ == "ValidationError":
        code = protocol.INVALID_PARAMS
    error_type = None
    if not (is_rejected and code in _NO_ERROR_TYPE):
        raised = ending.error or errors.real(error)
        error_type = type(raised).__qualname__ if code is None else str(code)
    if call.is_rejected_early:
        cause = CALLER_MISTAKES.get(code or 0, Cause.BAD_REQUEST)
        ending = Ending(names.REJECTED, cause, ending.reason, handled=ending.handled)
    # mcp 1.x answers a method that it has never heard of as if the parameters were wrong.
    is_unheard_of = call.method in (names.OTHER, protocol.DISCOVER)
    if is_unheard_of and code == protocol.INVALID_PARAMS and ending.outcome == names.REJECTED:
        ending = ending._replace(cause=Cause.UNKNOWN_METHOD)
    return ending._replace(error_type=error_type, code=code)


def _without_arguments(call: Call, reason: str) -> str:
    """Mask the call's arguments in an error from another process, which may have any wording."""
    is_capturing = call.server.settings.capture_content != "false"
    return call.arguments.hide(reason) if call.arguments and not is_capturing else reason


def _of_exception(call: Call, error: BaseException) -> Ending:
    """Judge an exception. The caller adds the code and the `error.type`."""
    real = errors.real(error)
    # An adapter may have turned a refusal into the SDK's error.
    for refusal in (real, real.__cause__ if code_of(real) is not None else None):
        if isinstance(refusal, Refusal):
            reason = errors.reason(refusal)
            return Ending(names.FAILED, Cause.REFUSED, reason, error=refusal, handled=error)
    if _is_callers_mistake(call, error, real):
        reason = errors.reason(real)
        for sdk in call.server.sdk_errors():
            reason = re.sub(sdk.quotes_input, r"\1", reason) if sdk.quotes_input else reason
        reason = _without_arguments(call, reason) if isinstance(real, RemoteError) else reason
        return Ending(names.REJECTED, _which_mistake(call, error), reason, handled=error)

    # What broke may be the SDK's own work, such as serializing the result.
    for link in errors.chain(real):
        if link is real.__cause__ and _is_sdks_wrapper(call, real) and code_of(link) is None:
            real = link
    code, reason = code_of(real), errors.reason(real)
    if isinstance(real, RemoteError):
        # The SDKs convert the arguments of resources and prompts, and quote those that fail.
        reason = reason if call.tool else _without_arguments(call, reason)
        if code in (None, protocol.INTERNAL_ERROR):
            return Ending(names.CRASHED, real.cause, reason)
        return Ending(names.FAILED, Cause.DELIBERATE_ERROR, reason)
    by_sdk, meanings = errors.raised_by_sdk(real), _class_meanings(call, real)
    if code is not None:
        # An answer from the client or another server that the tool did not expect is its crash.
        is_unexpected = _is_answer_to_own_request(call, real) and code != protocol.DECLINED
        is_internal = code == protocol.INTERNAL_ERROR and (by_sdk or _is_made_by_adapter(real))
        is_deliberate = real is call.refusal or not (is_unexpected or is_internal)
    else:
        is_deliberate = not (_DELIBERATE.isdisjoint(meanings) or Cause.EXCEPTION in meanings)
        if is_deliberate and by_sdk and Cause.ERROR_RESULT in meanings:
            # A gateway passes on the error result of its backend.
            return of_error_result(call, str(real))._replace(handled=error)
    if is_deliberate:
        cause = Cause.REFUSED if real is call.refusal else Cause.DELIBERATE_ERROR
        return Ending(names.FAILED, cause, reason, error=real, handled=error, level=_level_of(real))
    kind = type(real).__name__
    reason = errors.reason_text(reason if reason == kind else f"{kind}: {reason}")
    return Ending(names.CRASHED, Cause.EXCEPTION, reason, error=real, handled=error)


def _class_meanings(call: Call, error: BaseException) -> list[Cause]:
    """Return what the SDKs mean by the exception's class and by its bases, nearest first."""
    sdks = call.server.sdk_errors()
    return [
        sdk.classes[kind.__name__]
        for kind in type(error).__mro__
        for sdk in sdks
        if kind.__module__.partition(".")[0] == sdk.package and kind.__name__ in sdk.classes
    ]


def _mistake_by_class(call: Call, error: BaseException) -> Cause | None:
    return next((cause for cause in _class_meanings(call, error) if cause in _MISTAKES), None)


def _is_sdks_wrapper(call: Call, error: BaseException) -> bool:
    return errors.raised_by_sdk(error) and not _DELIBERATE.isdisjoint(_class_meanings(call, error))


def _is_stray_cancellation(call: Call, error: BaseException) -> bool:
    """Whether a cancellation came out of a task or a future, while nobody cancelled the request."""
    if isinstance(error, asyncio.CancelledError) and call.cancel_reason is None:
        with suppress(RuntimeError):  # There is no loop.
            task = asyncio.current_task()
            return task is not None and not task.cancelling()
    return False


def _is_own_exit(call: Call) -> bool:
    """Whether the process is ending because this request's handler told it to."""
    runs_here = call.work is not None and not call.server.is_proxied
    return runs_here and current.get() is call and not runtime.was_signalled


def _of_exit(error: SystemExit) -> Ending:
    """Judge a handler that ended the process. After `os._exit`, the error was never raised."""
    is_raised = error.__traceback__ is not None
    how = f"SystemExit({error.code!r})" if is_raised else f"os._exit({runtime.exit_status})"
    reason = errors.reason_text(f"The handler ended the process with {how}.")
    raised = error if is_raised else None
    return Ending(names.CRASHED, Cause.SERVER_EXITED, reason, "SystemExit", error=raised)


def _is_callers_mistake(call: Call, error: BaseException, real: BaseException) -> bool:
    is_tools_own_read = call.tool and "read_resource" in _functions(*errors.chain(error))
    if _is_answer_to_own_request(call, real) or (is_tools_own_read and errors.raised_by_sdk(real)):
        return False
    if code_of(real) in CALLER_MISTAKES:
        return True
    if errors.raised_by_sdk(real) or errors.raised_by_sdk(real, or_its_validation=True):
        return any(_mistake_in(call, link) for link in errors.chain(error))
    if _mistake_by_class(call, real):
        return True
    # A low-level server says that it has no such tool in a way of its own.
    says_so = isinstance(real, LookupError) or _SAYS_UNKNOWN.search(errors.reason(real))
    return call.is_unserved and bool(says_so or code_of(real))


def _which_mistake(call: Call, error: BaseException) -> Cause:
    """Name a caller's mistake. The innermost exception is the most exact; a code is the least."""
    links = list(errors.chain(error))
    found = next(filter(None, (_mistake_in(call, link) for link in reversed(links))), None)
    has_unserved_name = call.is_unserved and isinstance(call.asked_for, str)
    if has_unserved_name and found is not Cause.BAD_REQUEST:
        return Cause.UNKNOWN_NAME
    return found or (Cause.UNKNOWN_NAME if call.is_unserved else Cause.BAD_REQUEST)


def _mistake_in(call: Call, link: BaseException) -> Cause | None:
    """Return the caller's mistake that one exception of a chain tells of, if any."""
    if type(link).__name__ == "ValidationError":  # Both pydantic's and jsonschema's are so named.
        is_of_result = any("result" in name or "output" in name for name in _functions(link))
        return None if is_of_result else Cause.BAD_ARGUMENTS
    if mistake := _mistake_by_class(call, link):
        return mistake
    reason = errors.reason(link)
    for sdk in call.server.sdk_errors():
        for start, cause in sdk.phrases.items():
            if reason.startswith(start):
                return cause
    return CALLER_MISTAKES.get(code_of(link) or 0)


def _is_answer_to_own_request(call: Call, error: BaseException) -> bool:
    """Whether an exception is the answer to a request that the server made itself."""
    is_sent = not _functions(error).isdisjoint(("send_request", "send_raw_request"))
    return error is call.client_error or (is_sent and code_of(error) is not None)


def _functions(*raised: BaseException) -> set[str]:
    """Return the names of the functions that these exceptions passed through."""
    frames = (frame for each in raised for frame, _ in traceback.walk_tb(each.__traceback__))
    return {frame.f_code.co_name for frame in frames}


def _is_made_by_adapter(error: BaseException) -> bool:
    """Whether an adapter of ours made the exception, from another process's answer."""
    modules = [
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    return not modules or str(modules[-1]).startswith(("mcp_otel.sdks.", "mcp_otel.proxy."))


def _level_of(error: BaseException) -> str | None:
    named = getattr(error, "log_level", None)
    if isinstance(named, int):  # fastmcp gives every error the level ERROR unless told otherwise.
        return None if named == logging.ERROR else level_of_number(named)
    return parse_level(named)
