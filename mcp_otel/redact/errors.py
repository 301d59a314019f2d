"""Find the exception that the server's own code raised, and describe it without its secrets."""

import os
import sys
import traceback
from collections.abc import Iterator
from functools import lru_cache

from mcp_otel.redact.values import MAX_TEXT, clean_text

_FRAMES = 50


@lru_cache(maxsize=1024)
def is_sdk_file(path: str) -> bool:
    """Whether a source file belongs to `mcp` or `fastmcp`."""
    packages = (sys.modules.get(name) for name in ("mcp", "mcp_types", "fastmcp"))
    folders = (folder for package in packages for folder in getattr(package, "__path__", ()))
    return path.startswith(tuple(folder + os.sep for folder in folders))


def raised_by_sdk(error: BaseException, *, or_its_validation: bool = False) -> bool:
    """Whether the `raise` statement was in an SDK, rather than in the server or what it calls."""
    files = [
        frame.f_code.co_filename
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if not (or_its_validation and frame.f_globals.get("__name__", "").startswith("pydantic"))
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
    """Peel off the exceptions that an SDK wraps around the server's."""
    return next((link for link in chain(error) if not raised_by_sdk(link)), error)


def describe(error: BaseException) -> dict[str, str]:
    """Return the `exception.*` attributes of the OpenTelemetry conventions."""
    kind = type(error)
    report = traceback.TracebackException.from_exception(error, limit=-_FRAMES, compact=True)
    message, stack = str(report), "".join(report.format()).rstrip()
    for link in chain(error):
        if type(link).__module__.startswith("jsonschema."):  # These quote the whole input.
            plain = f"the input fails the schema's {getattr(link, 'validator', '')!r} rule"
            message, stack = message.replace(str(link), plain), stack.replace(str(link), plain)
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return {
        "exception.type": module + kind.__qualname__,
        "exception.message": clean_text(message, MAX_TEXT // 8),
        "exception.stacktrace": clean_text(stack),
    }
