"""A tool's child gets the server's environment whole, with values that we cannot use too."""

import subprocess
from pathlib import Path

from suite import instrument, new_server

ENV = {
    "OTEL_EXPORTER_OTLP_TIMEOUT": "10s",
    "OTEL_EXPORTER_OTLP_HEADERS": "x-team=search",
    "OTEL_EXPORTER_OTLP_COMPRESSION": " GZIP ",
    "OTEL_SERVICE_NAME": "",
    "MCP_OTEL_BRIDGE": "off",
}
CALLS = ["start_child"]
STOCK = {"answers": ["0"], "environment": {}}
INTENDED = {
    "why": "A value that cannot be used gets one warning.",
    "warned": ["OTEL_EXPORTER_OTLP_TIMEOUT"],
}

mcp = instrument(new_server())


@mcp.tool()
def start_child() -> int:
    with Path("environment").open("w") as listing:
        return subprocess.call(["env", "-0"], stdout=listing)


mcp.run()
