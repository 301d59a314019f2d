"""Put a server's own settings in force."""

from collections.abc import Mapping

from mcp_otel.core.request import Server
from mcp_otel.core.settings import PROCESS_WIDE, resolve
from mcp_otel.process import identity
from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import liveness


def configure(server: Server, keywords: Mapping[str, object]) -> None:
    """Apply a server's keywords, over those that `setup` was given."""
    server.keywords |= {key: value for key, value in keywords.items() if key not in PROCESS_WIDE}
    server.settings, _, problems = resolve(runtime.keywords | server.keywords)
    for problem in problems:
        warn_once(problem)
    server.declare_logging(server.settings.bridge != "off")
    identity.note_instrumented(server)
    liveness.note_server()
