"""The client of mcp 2.x. Our span replaces the SDK's, and the SDK sends the trace context."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

from opentelemetry.trace import NonRecordingSpan, Span

from mcp_otel.core import names, protocol
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks.clients import sessions


def install(module: ModuleType) -> None:
    """Hook the client's middleware, or its dispatcher in a version that has no middleware."""
    is_applied = patches.apply(
        patch_table.MCP2_CLIENT,
        _tracer=_Tracer,
        __aexit__=wrapping(sessions.closing),
        dispatch_input_request=wrapping(_dispatch_input_request),
    )
    if not is_applied:
        return
    noting = wrapping(_note_cancellation)
    patches.apply(patch_table.MCP2_CLIENT_SUBSCRIPTIONS, _intercept_notification=noting)
    if hasattr(module.ClientSession, "_run_middleware"):
        patches.apply(patch_table.MCP2_CLIENT_MIDDLEWARE, _run_middleware=wrapping(_send))
    else:
        patches.apply(patch_table.MCP2_CLIENT_ENTRY, __aenter__=wrapping(_enter))


def _enter(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    def send(stock: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return _send(stock, session, args, kwargs)

    patches.apply(patch_table.MCP2_CLIENT_DISPATCHER, session, send_raw_request=wrapping(send))
    return wrapped(*args, **kwargs)


async def _send(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    send = partial(wrapped, *args, **kwargs)
    call = _call_for(session, *args[:2]) if sessions.is_traced() else None
    return await (call.send(send, dict) if call else send())


@guarded
def _call_for(session: Any, method: str, params: Any = None) -> Any:
    peer = sessions.peer_of(session)
    peer.introduce(getattr(session.server_info, "name", None), session.protocol_version)
    return sessions.sending().OutgoingCall(peer, method, params or {})


def _note_cancellation(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    match args:
        case (protocol.CANCELLATION, {"requestId": request_id}) if sessions.is_traced():
            sessions.sending().end_subscription(sessions.peer_of(session), request_id)
    return wrapped(*args, **kwargs)


async def _dispatch_input_request(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    callback = partial(wrapped, *args, **kwargs)
    if not (args and sessions.is_traced()):
        return await callback()
    key, meta = getattr(args[0], "request_id", None), getattr(args[0], "meta", None)
    return await sessions.answer(session, key, meta or {}, callback)


class _Tracer:
    """Wraps the SDK's tracer, and leaves out its span for a request that has our span."""

    def __init__(self, stock: Any) -> None:
        self._stock = stock

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def start_as_current_span(self, name: str, *args: Any, **options: Any) -> Any:
        call = name.startswith("MCP send ") and sessions.sending().being_sent()
        if not (call and call.replaces_sdk_span(name.split()[2])):
            return self._stock.start_as_current_span(name, *args, **options)
        return _in_place_of_sdk_span(call, options.get("attributes") or {})


@contextmanager
def _in_place_of_sdk_span(call: Any, attributes: Any) -> Iterator[Span]:
    span = _RequestIdSpan(call)
    span.set_attributes(attributes)
    yield span


class _RequestIdSpan(NonRecordingSpan):
    """Has our span's context, and passes on the request's id, which only the SDK knows."""

    def __init__(self, call: Any) -> None:
        super().__init__(call.span.get_span_context())
        self._call = call

    def set_attribute(self, key: str, value: Any) -> None:
        if key == names.REQUEST_ID:
            self._call.note_id(value)

    def set_attributes(self, attributes: Any) -> None:
        for key, value in attributes.items():
            self.set_attribute(key, value)
