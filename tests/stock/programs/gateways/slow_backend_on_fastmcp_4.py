"""A proxy's first request is a call, and its backend takes a while to start."""

import sys

from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
from suite import instrument

SDK = "fastmcp<5"
ENV = {"FASTMCP_LOG_LEVEL": "WARNING"}
CALLS = ["work"]
STOCK = {"answers": ["ok"]}

backend = """
import time
from mcp.server.mcpserver import MCPServer

time.sleep(1.5)
mcp = MCPServer("backend", log_level="WARNING")
mcp.tool(name="work")(lambda: "ok")
mcp.run()
"""

gateway = create_proxy(StdioTransport(sys.executable, ["-c", backend]), name="gateway")
instrument(gateway).run(show_banner=False)
