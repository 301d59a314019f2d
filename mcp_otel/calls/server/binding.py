"""`mcp_otel.bind`: fields that the server adds to one request."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from mcp_otel.calls.call import Call, current
from mcp_otel.core import names
from mcp_otel.core.redact.values import CUT, MAX_FIELDS, MAX_VALUE, clean_fields
from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.telemetry.logs.pipeline import RESERVED
from mcp_otel.telemetry.sizes import json_bytes

_OUR_PREFIXES = (
    *("mcp.", "mcp_otel.", "gen_ai.", "jsonrpc.", "rpc.", "network.", "client.", "enduser."),
    *("error.", "exception."),
)
_AHEAD = "mcp_otel.bound_ahead"
_ahead: ContextVar[dict[str, Any] | None] = ContextVar(_AHEAD, default=None)
"""What HTTP middleware bound before the MCP request in its body was read."""


@guarded
def bind(fields: Mapping[str, object]) -> None:
    """Add fields to the request in flight, or to the one that this HTTP request carries."""
    cleaned = {_unclashed(key): value for key, value in clean_fields(fields).items()}
    if call := current.get():
        if not call.done:
            _add(call, cleaned)
    elif _is_in_a_task():
        _ahead.set(_bounded(_ahead.get() or {}, cleaned))
    else:
        warn_once(
            "bind() was called outside a request, so it is ignored. A thread needs the request's "
            "context: start it with asyncio.to_thread or contextvars.copy_context().run."
        )


def keep_ahead(scope: dict[str, Any]) -> None:
    """Move what was bound so far to the ASGI scope of one HTTP request, which nothing inherits."""
    if fields := _ahead.get():
        scope[_AHEAD] = fields
        _ahead.set(None)


def adopt(call: Call, scope: Mapping[str, Any]) -> None:
    """Give a request what `keep_ahead` kept for it."""
    call.bound = scope.get(_AHEAD) or call.bound


def _add(call: Call, fields: dict[str, Any]) -> None:
    call.bound = bound = _bounded(call.bound, fields)  # A copy, as other threads read it.
    call.span.set_attributes(span_attributes({key: bound[key] for key in fields if key in bound}))


def span_attributes(bound: Mapping[str, Any]) -> dict[str, Any]:
    """Return fields as every version of the SDK takes them: anything nested as JSON text."""
    return {
        key: json_bytes(value).decode() if isinstance(value, dict | list) else value
        for key, value in bound.items()
        if value is not None
    }


def _bounded(earlier: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    merged = earlier | more
    if len(merged) > MAX_FIELDS or len(json_bytes(merged)) > MAX_VALUE + len(merged) * 16:
        return (earlier | {CUT: "more fields"}) if earlier else merged
    return merged


def _unclashed(key: str) -> str:
    clashes = key in RESERVED or key == names.ENDING_REASON or key.startswith(_OUR_PREFIXES)
    return f"field.{key}" if clashes else key


def _is_in_a_task() -> bool:
    import anyio

    try:
        anyio.get_current_task()
    except Exception:  # Each version of anyio has an error of its own for this.
        return False
    return True
