"""The client of mcp 1.x, which makes no span and sends no trace context."""

from functools import partial
from types import ModuleType
from typing import Any

from wrapt import ObjectProxy

from mcp_otel.core.protocol import Json
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks.clients import sessions
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.sizes import as_object


def install(module: ModuleType) -> None:
    """Patch the base class, so that another library's patch of it still applies."""
    patches.apply(
        patch_table.MCP1_CLIENT,
        send_request=wrapping(partial(_send_request, module.ClientSession)),
        __aexit__=wrapping(sessions.closing),
        _received_request=wrapping(_received_request),
    )


def _send_request(client: type, wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    if isinstance(session, client) and sessions.is_traced():
        return _traced(wrapped, session, *args, **kwargs)
    return wrapped(*args, **kwargs)


async def _traced(wrapped: Any, session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    if not (call := _call_for(session, request)):
        return await wrapped(request, *args, **kwargs)

    def send() -> Any:
        if patches.check(patch_table.MCP1_REQUEST_IDS, session):
            call.note_id(session._request_id)
        return wrapped(_WithContext(request), *args, **kwargs)

    return await call.send(send, _fields)


@guarded
def _call_for(session: Any, request: Any) -> Any:
    asked = _fields(request)
    params = dict(_fields(asked.get("params")))
    params["_meta"] = _fields(params.get("_meta"))
    return sessions.sending().OutgoingCall(
        sessions.peer_of(session), str(asked.get("method")), params
    )


class _WithContext(ObjectProxy):  # type: ignore[type-arg]
    """A request that has the trace context on the wire. The caller's object stays as it is."""

    def model_dump(self, **options: Any) -> Any:
        sent = self.__wrapped__.model_dump(**options)
        _add_context(sent)
        return sent


@guarded
def _add_context(sent: dict[str, Any]) -> None:
    if carrier := spans.injected():
        params = sent.get("params") or {}
        sent["params"] = params | {"_meta": (params.get("_meta") or {}) | carrier}


async def _received_request(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    callback = partial(wrapped, *args, **kwargs)
    if not (args and sessions.is_traced()):
        return await callback()
    meta = _fields(getattr(args[0], "request_meta", None))
    return await sessions.answer(session, None, meta, callback)


def _fields(value: Any) -> Json:
    return as_object(getattr(value, "root", value))
