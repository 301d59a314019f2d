"""Count each deprecated feature in use and, where the operator asks, fail the request for it."""

from mcp_otel.calls.call import Call
from mcp_otel.core import names
from mcp_otel.core.protocol import INTERNAL_ERROR, ROOTS, SAMPLING, Json
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics

SENT_BY_CLIENT = {"logging/setLevel": "set_level", "ping": "ping"}
_SENT_BY_SERVER = {SAMPLING: "sampling", ROOTS: "roots", "ping": "ping"}
ADVICE = {
    "logging": (
        "protocol logging",
        "Log with mcp_otel.get_logger(__name__); `mcp-otel migrate` rewrites the calls",
    ),
    "sampling": ("sampling", "Call an LLM provider directly"),
    "include_context": ("includeContext", "Put the context into the prompt's messages"),
    "roots": ("roots", "Take the path from a tool parameter, a resource URI or configuration"),
    "ping": ("ping", "Leave it out, and rely on the transport to notice a lost client"),
}


@guarded
def count(call: Call, feature: str) -> None:
    """Count one use of a deprecated feature."""
    metrics.count(names.DEPRECATED_USES, (*call.peer, feature))
    for notify in runtime.sinks.on_deprecated_use:
        notify(call, feature)


def use(call: Call, feature: str) -> Exception | None:
    """Count a use by the server's code, and return the error to raise if it is not allowed."""
    count(call, feature)
    # Outside a request there is nothing to fail but the server itself.
    if call.done or not (error := refusal(call, feature)):
        return None
    call.refusal = error
    return error


def refusal(call: Call, feature: str) -> Exception | None:
    """Return the error for a use of this feature, if the operator does not allow it."""
    if call.server.settings.on_deprecated != "error":
        return None
    title, advice = ADVICE[feature]
    return call.server.error(
        INTERNAL_ERROR,
        f"This server used {title}, which MCP 2026-07-28 deprecates, and "
        f"MCP_OTEL_ON_DEPRECATED=error makes that a failure. {advice}.",
    )


def use_in_asking(call: Call, method: str, params: Json) -> Exception | None:
    """Call `use` for each deprecated feature in a request from the server to its client."""
    error = None
    if params.get("includeContext") in ("thisServer", "allServers"):
        error = use(call, "include_context")
    if feature := _SENT_BY_SERVER.get(method):
        error = use(call, feature)
    # Sampling spends the client's money, so it is refused outside a request too.
    return error or (refusal(call, "sampling") if method == SAMPLING else None)
