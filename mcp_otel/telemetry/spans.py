"""The SERVER span of a request, by the OpenTelemetry conventions for MCP."""

from collections.abc import Callable

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanKind, StatusCode, Tracer, TracerProvider

from mcp_otel.core import names
from mcp_otel.core.request import Json, Request
from mcp_otel.logs.stdlib import diverted
from mcp_otel.redact import errors
from mcp_otel.redact.values import clean_name, clean_text, content
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.telemetry.providers import per_provider

_PROPAGATED = ("traceparent", "tracestate", "baggage")
_LONGEST_HEADER = 8192
_LONGEST_URI = 1024

own_provider: Callable[[], TracerProvider] = trace.NoOpTracerProvider
"""Gives the provider to use when the application has none. Set by `export`."""


def provider() -> TracerProvider:
    """Return the application's tracer provider or else ours. It may set its own at any time."""
    found = trace.get_tracer_provider()
    return own_provider() if isinstance(found, trace.ProxyTracerProvider) else found


def tracer() -> Tracer:
    """Return this package's tracer."""
    return _tracer_of(provider())


@per_provider
def _tracer_of(source: TracerProvider) -> Tracer:
    return source.get_tracer(names.SCOPE)


def name_of(request: Request) -> str:
    """Return the span's name, which holds no name that the server does not serve."""
    target = request.tool or request.prompt
    return f"{request.method} {target}" if target and target != names.OTHER else request.method


@guarded
def start(request: Request, start_ns: int) -> Context:
    """Start `request.span` and return the context to serve the request in."""
    attributes = dict(request.log_fields)
    optional = (
        (names.OPERATION, request.tool and "execute_tool"),
        (names.PROMPT, request.prompt),
        (names.PROTOCOL, request.protocol != names.UNKNOWN and request.protocol),
        (names.TRANSPORT, request.transport),
        (names.NETWORK_PROTOCOL, request.transport == "tcp" and "http"),
        (names.SESSION, request.session_id and clean_name(request.session_id)),
        (names.CLIENT, request.client_name),
    )
    attributes.update({key: value for key, value in optional if value})
    if request.method.startswith("resources/") and "uri" in request.params:
        attributes[names.RESOURCE_URI] = clean_text(str(request.params["uri"]), _LONGEST_URI)
    if request.tool and request.server.settings.captures_content:
        attributes[names.TOOL_ARGUMENTS] = content(request.params.get("arguments") or {})

    ambient = context.get_current() if request.ambient is None else request.ambient
    parent, links = propagated(request.meta, ambient)
    request.span = tracer().start_span(
        name_of(request), parent, SpanKind.SERVER, attributes, links, start_ns
    )
    return trace.set_span_in_context(request.span, parent)


def propagated(meta: Json, ambient: Context) -> tuple[Context, list[Link]]:
    """The caller's context is the parent, and a span that is already open becomes a link."""
    if "traceparent" not in meta and "baggage" not in meta:
        return ambient, []
    from opentelemetry.propagate import extract

    offered = ((key, meta.get(key)) for key in _PROPAGATED)
    carrier = {key: it for key, it in offered if type(it) is str and len(it) <= _LONGEST_HEADER}
    token = diverted.set([])  # A propagator warns of each malformed value, and quotes it.
    try:
        parent = extract(carrier, ambient)
    finally:
        diverted.reset(token)
    around, caller = (trace.get_current_span(it).get_span_context() for it in (ambient, parent))
    return parent, [Link(around)] if around.is_valid and around.span_id != caller.span_id else []


def fail(span: Span, error_type: str, error: BaseException | None = None) -> None:
    """Mark a span as failed. `Span.record_exception` is of no use here: it does not redact."""
    described = errors.describe(error) if error else {}
    span.set_attribute(names.ERROR_TYPE, error_type)
    summary = error and f"{type(error).__name__}: {described['exception.message']}"
    span.set_status(StatusCode.ERROR, summary or None)
    if described:
        span.add_event("exception", described)
