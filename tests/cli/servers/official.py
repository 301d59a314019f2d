"""A server on the official SDK that logs through its context; `instrument` adds the one line."""

import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("weather")


@server.tool()
async def forecast(city: str, ctx: Context) -> str:
    await ctx.info(f"looking up {city}")
    return "rain"


if "instrument" in sys.argv:
    import mcp_otel

    mcp_otel.instrument(server)
server.run()
