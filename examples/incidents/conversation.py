"""A host that uses two servers in one conversation. With an argument, it is one of the servers."""

import asyncio
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.server.mcpserver import MCPServer

import mcp_otel

PLAN = {"calendar": ["find_slot", "book"], "mail": ["send"]}


def find_slot() -> str:
    return "Monday at nine"


def book() -> str:
    raise RuntimeError("that slot is taken")


def send() -> str:
    return "The invitation is sent."


def serve(name: str) -> None:
    server = mcp_otel.instrument(MCPServer(name))
    for tool in (find_slot, book, send):
        if tool.__name__ in PLAN[name]:
            server.add_tool(tool)
    server.run()


async def converse() -> None:
    for name, tools in PLAN.items():
        server = StdioServerParameters(
            command=sys.executable, args=[__file__, name], env=dict(os.environ)
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            for tool in tools:
                await session.call_tool(tool, {}, meta={"threadId": "chat-42"})


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve(sys.argv[1])
    else:
        asyncio.run(converse())
