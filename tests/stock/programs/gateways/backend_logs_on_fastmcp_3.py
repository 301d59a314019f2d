"""A slow backend's log message passes through a proxy to a client that asked for it."""

import os
import sys

from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
from suite import instrument

SDK = "fastmcp<4"
ENV = {"FASTMCP_LOG_LEVEL": "WARNING", "MCP_OTEL_BRIDGE": "session"}
OPT_IN = "info"
CALLS = ["work", "work"]
STOCK = {"answers": ["ok"] * 2, "notified": ["from the backend"] * 2}
INTENDED = {
    "why": "A message for the client is a record too.",
    "console": ["from the backend"] * 2,
}

backend = """
import time
from fastmcp import Context, FastMCP

time.sleep(1.5)
mcp = FastMCP("backend")

@mcp.tool
async def work(ctx: Context) -> str:
    await ctx.info("from the backend")
    return "ok"

mcp.run(show_banner=False)
"""

env = {name: value for name, value in os.environ.items() if name.startswith("FASTMCP_")}
gateway = create_proxy(StdioTransport(sys.executable, ["-c", backend], env), name="gateway")
instrument(gateway).run(show_banner=False)
