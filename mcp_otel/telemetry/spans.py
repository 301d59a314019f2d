"""Find the tracer in use, read and write trace context, and mark a span as failed."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanKind, StatusCode, Tracer, TracerProvider

from mcp_otel.core import names
from mcp_otel.core.redact import errors
from mcp_otel.process.log_suppression import suppress_logs
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.providers import per_provider

MAX_HEADER = 8192
MAX_HEADERS = 100
_W3C_KEYS = frozenset({"traceparent", "tracestate", "baggage"})
_NO_TRACING = trace.NoOpTracerProvider()


def provider() -> TracerProvider:
    """Return the application's tracer provider, which it may set at any time, or else ours."""
    sinks = runtime.sinks
    if sinks.test_capture:
        return sinks.test_capture.tracer_provider
    found = trace.get_tracer_provider()
    if not isinstance(found, trace.ProxyTracerProvider):
        return found
    return sinks.tracer_provider() if sinks.tracer_provider else _NO_TRACING


def tracer() -> Tracer:
    """Return this package's tracer."""
    return _tracer_of(provider())


@per_provider
def _tracer_of(source: TracerProvider) -> Tracer:
    for show in runtime.sinks.on_tracer_provider:
        show(source)
    return source.get_tracer(names.SCOPE)


def start_served(
    name: str, parent: Context, attributes: dict[str, Any], links: list[Link], start_ns: int
) -> Span:
    """Start a request's server span. The span may keep `attributes` and change them."""
    source, plain = provider(), runtime.sinks.plain_spans
    if plain and plain[0] is source and not links:
        return plain[1](name, parent, attributes, start_ns)
    return _tracer_of(source).start_span(name, parent, SpanKind.SERVER, attributes, links, start_ns)


def propagated(
    meta: Mapping[str, Any], ambient: Context, headers: Mapping[str, str] | None = None
) -> tuple[Context, list[Link]]:
    """Return a request's parent context and links.

    The context in `_meta` is the parent, and a span that is already open becomes a link. With
    neither, the parent comes from the HTTP headers.
    """
    parent = _extracted(meta, ambient) if meta else ambient
    if parent is ambient and (not headers or _has_no_context(headers)):
        return ambient, []
    open_span = trace.get_current_span(ambient).get_span_context()
    caller = open_span if parent is ambient else trace.get_current_span(parent).get_span_context()
    if headers and not caller.is_valid:
        parent = _extracted(meta, _extracted(headers, ambient))
    is_linked = open_span.is_valid and open_span.span_id != caller.span_id
    return parent, [Link(open_span)] if is_linked else []


def injected() -> dict[str, str]:
    """Return the current context as the configured propagators write it, for a `_meta`."""
    carrier: dict[str, str] = {}
    _propagation().inject(carrier)
    return carrier


def fail(
    span: Span, error_type: str, error: BaseException | None = None, reason: str | None = None
) -> None:
    """Mark a span as failed. This avoids `Span.record_exception`, which does not redact."""
    described = errors.describe(error) if error else {}
    span.set_attribute(names.ERROR_TYPE, error_type)
    summary = error and f"{type(error).__name__}: {described['exception.message']}"
    span.set_status(StatusCode.ERROR, reason or summary or None)
    if described:
        span.add_event("exception", described)


@cache
def _propagation() -> Any:
    """Import the propagation API on first use, because loading the propagators is slow."""
    return import_module("opentelemetry.propagate")


def _has_no_context(offered: Mapping[str, Any]) -> bool:
    """Whether extraction can be skipped. Others than W3C's, such as B3, read unlisted keys."""
    return _W3C_KEYS.isdisjoint(offered) and _is_w3c(_propagation().get_global_textmap())


@per_provider
def _is_w3c(propagator: Any) -> bool:
    return bool(propagator.fields == _W3C_KEYS)


def _extracted(offered: Mapping[str, Any], context: Context) -> Context:
    if _has_no_context(offered):
        return context
    # The protocol's own keys have a prefix, and propagators' keys have none.
    carrier = {
        key: value
        for key, value in islice(offered.items(), MAX_HEADERS)
        if type(value) is str and "/" not in key and len(value) <= MAX_HEADER
    }
    with suppress_logs():  # A propagator warns of each malformed value, and quotes it.
        extracted: Context = _propagation().extract(carrier, context)
    return extracted
