"""A fastmcp proxy over stdio, to a backend whose connection outlasts each request."""

import asyncio
import os
import sys

from fastmcp import Context, FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

import mcp_otel

if sys.argv[1:]:
    server, released = FastMCP("backend"), asyncio.Event()

    @server.tool
    async def work(text: str, ctx: Context, waits: bool = False, releases: bool = False) -> str:
        await ctx.info(text)
        if releases:
            released.set()
        if waits:
            await released.wait()
        return "done"

else:
    env = {name: value for name, value in os.environ.items() if name.startswith("FASTMCP_")}
    backend = StdioTransport(sys.executable, [__file__, "backend"], env)
    server = mcp_otel.instrument(create_proxy(backend, name="gateway"))

server.run(show_banner=False)
