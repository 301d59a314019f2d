"""Find the exception that the server's own code raised, and describe it without its secrets."""

import os
import re
import sys
import traceback
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise

from mcp_otel.core.redact import arguments
from mcp_otel.core.redact.queries import without_url_data
from mcp_otel.core.redact.quoted_input import on_one_line, schema_message
from mcp_otel.core.redact.values import MAX_TEXT, clean_text, is_redacting
from mcp_otel.core.request import current

MAX_REASON = 500
_MAX_FRAMES = 50
_MAX_CHAINED_ERRORS = 32
_VALIDATOR_MODULES = ("pydantic", "jsonschema", "anyio.")
"""The validation libraries, and anyio, which runs them in a thread for a sync function."""
sdk_packages = {"mcp", "mcp_types", "fastmcp", "fastmcp_tasks", "docket"}
"""The packages whose code is an SDK's. Another SDK is added when its adapter attaches a server."""
_PROVIDER_CLIENTS = (
    *("openai.", "anthropic.", "google.genai.", "pydantic_ai.", "litellm.", "groq.", "mistralai."),
    *("cohere.", "ollama."),
)
QUOTING_LIBRARIES = (
    *("httpx", "httpcore", "requests.", "urllib", "aiohttp.", "niquests.", "http.client."),
    *("sqlite3.", "psycopg", "asyncpg.", "sqlalchemy.", "pymysql.", "MySQLdb.", "mysql."),
    *("pymongo.", "redis.", "botocore.", "googleapiclient.", "subprocess."),
)
"""These libraries' exceptions quote the URL, the values or the command that they were given."""


@lru_cache(maxsize=1024)
def is_sdk_file(path: str) -> bool:
    """Whether a source file belongs to an SDK, or to what runs its tasks."""
    packages = map(sys.modules.get, tuple(sdk_packages))
    folders = (folder for package in packages for folder in getattr(package, "__path__", ()))
    return path.startswith(tuple(folder + os.sep for folder in folders))


def raised_by_sdk(error: BaseException, *, or_its_validation: bool = False) -> bool:
    """Whether the `raise` statement was in an SDK, rather than in the server or what it calls."""
    files = [
        frame.f_code.co_filename
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if not (
            or_its_validation and frame.f_globals.get("__name__", "").startswith(_VALIDATOR_MODULES)
        )
    ]
    return bool(files) and is_sdk_file(files[-1])


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error`, then each cause or context in its chain."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def real(error: BaseException) -> BaseException:
    """Return the server's own exception from inside the wrappers of an SDK or a task group."""
    found = next((link for link in chain(error) if not raised_by_sdk(link)), error)
    while isinstance(found, BaseExceptionGroup) and len(found.exceptions) == 1:
        found = found.exceptions[0]
    return found


def describe(error: BaseException) -> dict[str, str]:
    """Return the `exception.*` attributes of the OpenTelemetry conventions."""
    kind = type(error)
    report = traceback.TracebackException.from_exception(error, limit=-_MAX_FRAMES, compact=True)
    message, stack = str(report), "".join(report.format()).rstrip()
    message, stack = without_quoted_input(message, error), without_quoted_input(stack, error)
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
        message = without_quoted_input(str(error), error)
    except Exception:
        message = ""
    if isinstance(error, BaseExceptionGroup):  # A group's message only counts its members.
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


def provider_error_codes(error: BaseException) -> str:
    """Return the type and code of a provider's error, whose message may echo the prompt."""
    body = getattr(error, "body", None) or getattr(error, "details", None)
    if isinstance(body, dict) and isinstance(body.get("error"), dict):
        body = body["error"]
    fields = map(body.get, ("type", "code", "status")) if isinstance(body, dict) else ()
    words = (
        word for word in fields if isinstance(word, str) and re.fullmatch(r"[\w.-]{1,64}", word)
    )
    return ", ".join(dict.fromkeys(words))


def without_quoted_input(text: str, error: BaseException | None) -> str:
    """Remove from `text` the input that a library quoted in `error` or in its causes."""
    for link in _shown_exceptions(error):
        module = f"{type(link).__module__}."
        if module.startswith(_PROVIDER_CLIENTS) and not arguments.are_captured():
            text = _without_provider_body(text, link)
        elif module.startswith(QUOTING_LIBRARIES) and is_redacting():
            for line in str(link)[:MAX_TEXT].splitlines()[:_MAX_FRAMES]:
                text = text.replace(line, arguments.hidden(without_url_data(line)))
        elif module.startswith("jsonschema.") and (message := str(getattr(link, "message", ""))):
            steps = pairwise(getattr(link, "absolute_schema_path", ()))
            place = ".".join(str(name) for keyword, name in steps if keyword == "properties")
            plain = f"{place} ({schema_message(message)})" if place else schema_message(message)
            text = plain.join(part.replace(message, plain) for part in text.split(str(link)))
    call = current.get()
    if call and call.resource:
        text = without_uri(text, call.params.get("uri"), call.resource)
    return text


def without_uri(text: str, uri: object, shown: str) -> str:
    """Return `text` with a resource's URI as telemetry shows it."""
    # A URI without a scheme may be a plain word, which would be found by chance.
    return text.replace(uri, shown) if isinstance(uri, str) and ":" in uri else text


def _shown_exceptions(error: BaseException | None) -> list[BaseException]:
    """Return the exceptions that a traceback shows: the chain, and those of its groups."""
    links = list(chain(error))
    for link in islice(links, _MAX_CHAINED_ERRORS):  # The list grows as it is read.
        for member in (
            link.exceptions[:_MAX_CHAINED_ERRORS] if isinstance(link, BaseExceptionGroup) else ()
        ):
            links += chain(member)
    return links


def _without_provider_body(text: str, error: BaseException) -> str:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if not (str(error) and (status or getattr(error, "body", None))):
        return text  # The provider gave no answer.
    refusal = provider_error_codes(error)
    summary = f"HTTP {status}" if isinstance(status, int) else "The provider reported an error"
    return text.replace(str(error), f"{summary} ({refusal})" if refusal else summary)
