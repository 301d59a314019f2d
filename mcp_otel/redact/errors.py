"""Find the exception that the server's own code raised, and describe it without its secrets."""

import os
import sys
import traceback
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from mcp_otel.redact.quoted import on_one_line, schema_message
from mcp_otel.redact.values import MAX_TEXT, clean_text

MAX_REASON = 500
_FRAMES = 50
_VALIDATING = ("pydantic", "jsonschema", "anyio.")
"""The validators, and what runs them in a thread for a sync function."""
_SDK_PACKAGES = ("mcp", "mcp_types", "fastmcp", "fastmcp_tasks", "docket")


@lru_cache(maxsize=1024)
def is_sdk_file(path: str) -> bool:
    """Whether a source file belongs to `mcp`, `fastmcp` or what runs its tasks."""
    packages = map(sys.modules.get, _SDK_PACKAGES)
    folders = (folder for package in packages for folder in getattr(package, "__path__", ()))
    return path.startswith(tuple(folder + os.sep for folder in folders))


def raised_by_sdk(error: BaseException, *, or_its_validation: bool = False) -> bool:
    """Whether the `raise` statement was in an SDK, rather than in the server or what it calls."""
    files = [
        frame.f_code.co_filename
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if not (or_its_validation and frame.f_globals.get("__name__", "").startswith(_VALIDATING))
    ]
    return bool(files) and is_sdk_file(files[-1])


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error`, then each exception behind it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def real(error: BaseException) -> BaseException:
    """Peel off the exceptions that an SDK or a task group wraps around the server's."""
    found = next((link for link in chain(error) if not raised_by_sdk(link)), error)
    while isinstance(found, BaseExceptionGroup) and len(found.exceptions) == 1:
        found = found.exceptions[0]
    return found


def describe(error: BaseException) -> dict[str, str]:
    """Return the `exception.*` attributes of the OpenTelemetry conventions."""
    kind = type(error)
    report = traceback.TracebackException.from_exception(error, limit=-_FRAMES, compact=True)
    message, stack = str(report), "".join(report.format()).rstrip()
    message, stack = _without_instances(message, error), _without_instances(stack, error)
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return {
        "exception.type": module + kind.__qualname__,
        "exception.message": clean_text(message, MAX_TEXT // 8),
        "exception.stacktrace": clean_text(stack),
    }


def reason(error: BaseException) -> str:
    """Return an exception's message, or else its type, as the reason of a closing record."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    try:
        message = _without_instances(str(error), error)
    except Exception:
        message = ""
    if isinstance(error, BaseExceptionGroup):  # Its own message only counts them.
        members = (f"{type(each).__name__}: {reason(each)}" for each in error.exceptions[:3])
        message = "; ".join([message, *members])
    return reason_text(message) or type(error).__name__


def reason_text(text: str) -> str:
    """Return `text` redacted, without quoted input, and in at most `MAX_REASON` characters."""
    cleaned = on_one_line(clean_text(text)).strip()
    if len(cleaned) <= MAX_REASON:
        return cleaned
    mark = f"[cut from {len(text)} characters]"
    return cleaned[: MAX_REASON - len(mark)] + mark


def _without_instances(text: str, error: BaseException) -> str:
    """jsonschema's errors quote the whole input, and others repeat what they say."""
    for link in chain(error):
        from_jsonschema = type(link).__module__.startswith("jsonschema.")
        if from_jsonschema and (message := str(getattr(link, "message", ""))):
            steps = pairwise(getattr(link, "absolute_schema_path", ()))
            place = ".".join(str(name) for keyword, name in steps if keyword == "properties")
            plain = f"{place} ({schema_message(message)})" if place else schema_message(message)
            text = plain.join(part.replace(message, plain) for part in text.split(str(link)))
    return text
