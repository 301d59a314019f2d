"""Redact the text and attributes of an instrumentor's span.

No author chose what such a span says, so the request's arguments are removed from it as well.
"""

from collections.abc import Mapping
from typing import Any

from mcp_otel.core.redact import arguments, queries
from mcp_otel.core.redact.values import clean_attributes, clean_text, is_redacting

_INSTRUMENTOR_SCOPE_PREFIX = "opentelemetry.instrumentation."
_WEB_SERVERS = ("asgi", "starlette", "fastapi")
MAX_TEXT = 1024
_KEYS_WITH_FIXED_VALUES = frozenset(
    {"http.method", "http.request.method", "http.route", "http.scheme", "url.scheme"}
    | {"db.system", "db.system.name", "error.type", "exception.type"}
)


def may_hold_arguments(scope: str) -> bool:
    """Whether a scope is that of an instrumentor. Web servers are exempt: they read no body."""
    return scope.startswith(_INSTRUMENTOR_SCOPE_PREFIX) and not scope.endswith(_WEB_SERVERS)


def span_text(text: object) -> str:
    """Return any span's name or status description, or an event's name, without secrets."""
    return clean_text(str(text), MAX_TEXT)


def library_text(text: object) -> str:
    """Return `span_text`, also without the request's arguments."""
    cleaned = span_text(text)
    return _without_arguments(cleaned) if is_redacting() else cleaned


def library_attributes(attributes: Mapping[str, object]) -> dict[str, Any]:
    """Return the attributes of a span or an event, without secrets or the request's arguments."""
    cleaned = clean_attributes(attributes)
    for name in (
        cleaned.keys() - _KEYS_WITH_FIXED_VALUES - queries.ATTRIBUTES if is_redacting() else ()
    ):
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
