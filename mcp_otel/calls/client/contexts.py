"""The trace context in which a request is sent, and in which a client answers its server."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext

from mcp_otel.calls.client.peers import Peer
from mcp_otel.core.protocol import Json
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import spans

T = TypeVar("T")


async def answer(
    peer: Peer, input_key: object, meta: Json, callback: Callable[[], Awaitable[T]]
) -> T:
    """Run the client's callback for a server's request in the trace of the call that caused it."""
    with within(_context_for_callback(peer, input_key, meta)):
        return await callback()


@guarded
def _context_for_callback(peer: Peer, input_key: object, meta: Json) -> Context:
    ambient, first_span = context.get_current(), peer.first_span_asking(input_key)
    if first_span and not has_span(ambient):
        return under(first_span, ambient)
    # Only the span is taken. Baggage from a server would go on to whatever the callback calls.
    asker = trace.get_current_span(spans.propagated(meta, ambient)[0])
    return trace.set_span_in_context(asker, ambient)


def under(parent: SpanContext, ambient: Context) -> Context:
    """Return `ambient` with a span that has ended as its parent."""
    return trace.set_span_in_context(NonRecordingSpan(parent), ambient)


def has_span(found: Context) -> bool:
    """Whether a context belongs to a trace."""
    return trace.get_current_span(found).get_span_context().is_valid


@contextmanager
def within(inner: Context | None) -> Iterator[None]:
    """Run a block in this context, if there is one."""
    outer = context.get_current()
    context.attach(outer if inner is None else inner)
    try:
        yield
    finally:
        context.attach(outer)  # `lifecycle.leave` says why no token is used.
