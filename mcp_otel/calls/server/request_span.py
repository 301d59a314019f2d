"""Find a served request's parent span, and describe its connection on its own span."""

from opentelemetry import context
from opentelemetry.context import Context

from mcp_otel.calls import record
from mcp_otel.calls.call import Call
from mcp_otel.calls.server.binding import span_attributes
from mcp_otel.calls.server.tools import catalog
from mcp_otel.core import names
from mcp_otel.core.redact import arguments
from mcp_otel.core.redact.values import clean_name
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import spans


@guarded
def start(call: Call) -> Context:
    """Start `call.span`, and return the context to serve the request in."""
    message, server, http = call.message, call.server, call.message.http
    if call.method.startswith("resources/") and "uri" in message.params:
        call.resource = catalog.of(server).resources.shown(
            message.params["uri"], server.settings.captures_content, server.declared_resources
        )
    call.arguments = arguments.note(call, call.facts.get(names.REQUEST_BYTES))

    attributes = call.facts | call.log_fields
    if call.bound:
        attributes |= span_attributes(call.bound)
    if message.protocol != names.UNKNOWN:
        attributes[names.PROTOCOL] = message.protocol
    if message.transport:
        attributes[names.TRANSPORT] = message.transport
    if call.client_name:
        attributes[names.CLIENT] = call.client_name
    if message.session_id:
        attributes[names.SESSION] = clean_name(message.session_id)
    if http:
        network = {
            names.NETWORK_PROTOCOL: "http",
            names.NETWORK_PROTOCOL_VERSION: http.version,
            names.CLIENT_ADDRESS: http.address and clean_name(http.address),
            names.CLIENT_PORT: http.port,
        }
        attributes.update({key: value for key, value in network.items() if value})
    ambient = context.get_current() if message.ambient is None else message.ambient
    parent, links = spans.propagated(message.meta, ambient, http.headers if http else None)
    return record.start_span(call, parent, attributes, links)
