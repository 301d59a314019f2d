"""A user's server, instrumented at import, and a client in memory. FLAVOUR picks the SDK class."""

import asyncio
import logging
import os

from mcp import types
from opentelemetry import trace

import mcp_otel
from tests.servers import tools
from tests.servers.flavours import FLAVOURS, MCP_2

FLAVOUR = os.environ.get("FLAVOUR", "high")
log = mcp_otel.get_logger("shop")
tracer = trace.get_tracer("shop")


async def order(ctx, text, n):
    log.debug("checking stock")
    with tracer.start_as_current_span("charge"):
        log.warning("stock is low", left=n, password="hunter2")
    logging.getLogger("library").warning("from stdlib")
    return "ordered"


async def old_style(ctx, text, n):
    await ctx.at("info", "from ctx")
    return "done"


def build(name="shop", **keywords):
    made = FLAVOURS[FLAVOUR](name)
    for tool in (order, old_style, tools.crash, tools.in_thread, tools.sample, tools.ask_around):
        made.add(tool)
    return mcp_otel.instrument(made.server, **keywords)


server = build()


async def answer(*_):
    content = types.TextContent(type="text", text="four")
    return types.CreateMessageResult(role="assistant", content=content, model="acme-1")


def connect(server, mode):
    if FLAVOUR == "fast":
        from fastmcp import Client

        options = {"mode": mode} if MCP_2 else {}
        return Client(server, sampling_handler=lambda *_: "four", **options)
    if MCP_2:
        from mcp import Client

        return Client(server, mode=mode, sampling_callback=answer)
    from mcp.shared.memory import create_connected_server_and_client_session

    low_level = getattr(server, "_mcp_server", server)
    return create_connected_server_and_client_session(low_level, sampling_callback=answer)


def talk(server, say, mode="legacy"):
    async def main():
        async with connect(server, mode) as client:
            return await say(getattr(client, "session", client))

    return asyncio.run(main())


def call(server, tool, *, mode="legacy", level=None, meta=None, **arguments):
    meta = (meta or {}) | ({"io.modelcontextprotocol/logLevel": level} if level else {})
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    request = types.CallToolRequest.model_validate({"method": "tools/call", "params": params})
    request = request if MCP_2 else types.ClientRequest(request)
    result = talk(server, lambda session: session.send_request(request, types.CallToolResult), mode)
    return result.content[0].text
