"""Redact an instrumentor's span. No author chose what it says, so it keeps no argument."""

from collections.abc import Mapping
from typing import Any

from mcp_otel.core.redact import arguments, queries
from mcp_otel.core.redact.values import clean_attributes, clean_text, is_redacting

_SCOPES = "opentelemetry.instrumentation."
_WEB_SERVERS = ("asgi", "starlette", "fastapi")
_MAX_TEXT = 1024
_FIXED_WORDS = frozenset(
    {"http.method", "http.request.method", "http.route", "http.scheme", "url.scheme"}
    | {"db.system", "db.system.name", "error.type", "exception.type"}
)


def may_hold_arguments(scope: str) -> bool:
    """Whether a scope is an instrumentor's. A web server's spans know nothing of the body."""
    return scope.startswith(_SCOPES) and not scope.endswith(_WEB_SERVERS)


def library_text(text: object) -> str:
    """Return a span's name or status, or an event's name."""
    cleaned = clean_text(str(text), _MAX_TEXT)
    return _without_arguments(cleaned) if is_redacting() else cleaned


def library_attributes(attributes: Mapping[str, object]) -> dict[str, Any]:
    """Return the attributes of a span or of an event."""
    cleaned = clean_attributes(attributes)
    for name in cleaned.keys() - _FIXED_WORDS - queries.ATTRIBUTES if is_redacting() else ():
        if isinstance(value := cleaned[name], str):
            is_error = name.startswith("exception.")
            cleaned[name] = _without_arguments(value) if is_error else arguments.hidden(value)
        elif isinstance(value, list):
            cleaned[name] = [
                arguments.hidden(each) if type(each) is str else each for each in value
            ]
    return cleaned


def _without_arguments(text: str) -> str:
    return arguments.hidden(queries.without_url_data(text))
