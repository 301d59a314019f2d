"""A low-level server's handlers share one connection, which a look-up of ours must not hold."""

import asyncio

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from suite import instrument

CALLS = ["query", "query"]
STOCK = {"answers": ["ok", "ok"]}

connection = asyncio.Lock()


async def list_tools(context, params):
    async with connection:
        await asyncio.sleep(0.5)
    return types.ListToolsResult(tools=[types.Tool(name="query", input_schema={"type": "object"})])


async def call_tool(context, params):
    text = "the connection is busy" if connection.locked() else "ok"
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


async def serve():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


server = instrument(Server("demo", on_list_tools=list_tools, on_call_tool=call_tool))
anyio.run(serve)
