"""The SERVER span of a request, by the OpenTelemetry conventions for MCP."""

from functools import lru_cache
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan

from mcp_otel.calls.call import Call
from mcp_otel.calls.server import catalog, resources
from mcp_otel.calls.server.binding import span_attributes
from mcp_otel.calls.server.endings import Ending
from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact import arguments
from mcp_otel.core.redact.values import clean_name, content
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import spans


def name_of(request: Call) -> str:
    """Return the span's name, which holds no name that the server does not serve."""
    target = request.tool or request.prompt
    return f"{request.method} {target}" if target and target != names.OTHER else request.method


@guarded
def start(request: Call, start_ns: int, known: dict[str, Any]) -> Context:
    """Start `request.span`, with these attributes too. Return the context to serve it in."""
    arrival, settings = request.message, request.server.settings
    if request.method.startswith("resources/") and "uri" in arrival.params:
        request.resource = catalog.of(request.server).resources.shown(
            arrival.params["uri"], settings.captures_content, request.server.declared_resources
        )
    arguments.note(request, known.get(names.REQUEST_BYTES))
    http = arrival.http
    ambient = context.get_current() if arrival.ambient is None else arrival.ambient
    parent, links = spans.propagated(arrival.meta, ambient, http.headers if http else None)
    if settings.untraced and request.method in settings.untraced:
        request.span = NonRecordingSpan(trace.get_current_span(parent).get_span_context())
        return trace.set_span_in_context(request.span, parent)

    attributes = known | request.log_fields
    if request.bound:
        attributes |= span_attributes(request.bound)
    attributes |= _usual(
        bool(request.tool), request.prompt, arrival.protocol, arrival.transport, request.client_name
    )
    if arrival.session_id:
        attributes[names.SESSION] = clean_name(arrival.session_id)
    if http:
        network = {
            names.NETWORK_PROTOCOL: "http",
            names.NETWORK_PROTOCOL_VERSION: http.version,
            names.CLIENT_ADDRESS: http.address and clean_name(http.address),
            names.CLIENT_PORT: http.port,
        }
        attributes.update({key: value for key, value in network.items() if value})
    if request.resource:
        attributes[names.RESOURCE_URI] = request.resource
    if request.tool and settings.captures_content and not request.task:
        attributes[names.TOOL_ARGUMENTS] = content(arrival.params.get("arguments") or {})
    request.span = spans.start_served(name_of(request), parent, attributes, links, start_ns)
    return trace.set_span_in_context(request.span, parent)


def end(
    request: Call, ending: Ending, last: dict[str, Any], result: Json | None, end_ns: int
) -> None:
    """End `request.span`, with these last attributes. `result` is the call's final one, if any."""
    if result and request.method in resources.LISTS:
        catalog.of(request.server).resources.learn(request.method, result)
    span = request.span
    span.set_attributes(last)
    if ending.error_type:
        spans.fail(span, ending.error_type, ending.error, ending.reason)
    elif ending.reason:  # Only an error status can have a description.
        span.set_attribute(names.ENDING_REASON, ending.reason)
    elif result and request.tool and request.server.settings.captures_content:
        answer = result.get("structuredContent") or result.get("content")
        span.set_attribute(names.TOOL_RESULT, content(answer))
    span.end(end_ns)


@lru_cache(maxsize=256)
def _usual(
    is_tool: bool, prompt: str | None, protocol: str, transport: str | None, client: str | None
) -> dict[str, Any]:
    optional = {
        names.OPERATION: is_tool and "execute_tool",
        names.PROMPT: prompt,
        names.PROTOCOL: protocol != names.UNKNOWN and protocol,
        names.TRANSPORT: transport,
        names.CLIENT: client,
    }
    return {key: value for key, value in optional.items() if value}
