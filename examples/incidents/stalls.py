"""A server with a tool that blocks the event loop and one that never answers, and its client."""

import asyncio
import time
from contextlib import suppress

from mcp import Client, MCPError
from mcp.server.mcpserver import MCPServer

import mcp_otel

server = mcp_otel.instrument(MCPServer("depot"))


@server.tool()
async def print_label() -> str:
    time.sleep(0.8)
    return "printed"


@server.tool()
async def opening_hours() -> str:
    await asyncio.sleep(0.01)
    return "9 to 5"


@server.tool()
async def track_parcel() -> None:
    carrier_answered = asyncio.Event()
    await carrier_answered.wait()


async def main():
    async with Client(server) as client:
        await asyncio.gather(client.call_tool("opening_hours"), client.call_tool("print_label"))
        with suppress(MCPError):
            await client.call_tool("track_parcel", read_timeout_seconds=0.5)


asyncio.run(main())
