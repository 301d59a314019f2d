"""A server forces UTF-8 on stdout just before it serves."""

import io
import sys

from suite import instrument, new_server

CALLS = ["greet"]
STOCK = {"answers": ["héllo"]}

mcp = instrument(new_server())


@mcp.tool()
def greet() -> str:
    return "héllo"


sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="utf-8", line_buffering=True)
mcp.run()
