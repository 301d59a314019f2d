"""An agent, or a gateway to the conformance server: `agent.py FLAVOUR REVISION PLAN`.

It uses the client that goes with the flavour. Under `mcp-otel run`, set UNMODIFIED.
"""

import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

flavour, revision, plan = sys.argv[1:]
is_modified = not os.environ.get("UNMODIFIED")
if is_modified and plan == "gateway_calls":  # The other plans import the SDK first.
    import mcp_otel

    mcp_otel.setup()

import anyio  # noqa: E402
from flavours import FLAVOURS, MCP_2  # noqa: E402
from mcp import ClientSession, StdioServerParameters, stdio_client, types  # noqa: E402
from opentelemetry import trace  # noqa: E402

tracer = trace.get_tracer("agent")
SERVER = [str(Path(__file__).with_name("conformance.py")), flavour, "one"]
GATEWAY = [__file__, flavour, revision, "gateway"]
ERA = {"mode": "legacy"} if MCP_2 and revision < "2026" else {}


async def think(*_):
    with tracer.start_as_current_span("model"):
        content = types.TextContent(type="text", text="4")
        answer = types.CreateMessageResult(role="assistant", content=content, model="acme")
        return "4" if flavour == "fast" else answer


def fast_transport(args):
    from fastmcp.client.transports import StdioTransport

    return os.environ.get("URL") or StdioTransport(
        sys.executable, args, dict(os.environ), keep_alive=False
    )


def transport(args):
    if url := os.environ.get("URL"):
        from mcp.client import sse
        from mcp.client import streamable_http as http

        if url.endswith("/sse"):
            return sse.sse_client(url)
        return (getattr(http, "streamable_http_client", None) or http.streamablehttp_client)(url)
    return stdio_client(
        StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))
    )


@asynccontextmanager
async def connect(args):
    """Yields a function that calls a tool, and the client."""
    if flavour == "fast":
        from fastmcp import Client

        async with Client(fast_transport(args), sampling_handler=think, **ERA) as client:
            yield client.call_tool_mcp, client
    elif MCP_2:
        from mcp import Client

        async with Client(transport(args), sampling_callback=think, **ERA) as client:
            yield client.call_tool, client
    else:
        async with (
            transport(args) as streams,
            ClientSession(*streams[:2], sampling_callback=think) as session,
        ):
            await session.initialize()
            yield session.call_tool, session


async def calls():
    """Each kind of ending, with no span of the agent's around any of them."""
    async with connect(SERVER) as (call, client):
        await client.list_tools()
        await call("chatty", {"text": "upstream"})
        await call("sample" if revision < "2026" else "in_rounds", {})
        await client.get_prompt("greeting")
        for name in ("crash", "made_up"):
            with suppress(Exception):
                await call(name, {})
        with suppress(Exception):
            await client.read_resource("notes://broken")
        with anyio.move_on_after(0.2):
            await call("hang", {})


async def over_http():
    async with connect(SERVER) as (call, _):
        await call("chatty", {})


async def gateway_calls():
    with tracer.start_as_current_span("turn"):
        async with connect(GATEWAY) as (call, _):
            result = await call("chatty", {"text": "upstream"})
    print(json.dumps(result.content[0].text))


def gateway():
    if flavour == "fast":
        from fastmcp import FastMCP, server

        proxy = getattr(server, "create_proxy", None) or FastMCP.as_proxy
        served = proxy(fast_transport(SERVER), name="gateway")
        serve = served.run
    else:
        built = FLAVOURS[flavour]("gateway")

        async def chatty(ctx, text, n):
            async with connect(SERVER) as (call, _):
                return (await call("chatty", {"text": text})).content[0].text

        built.add(chatty)
        served, serve = built.server, built.stdio
    if is_modified:
        import mcp_otel

        mcp_otel.instrument(served)
    serve()


if plan == "gateway":
    gateway()
else:
    if is_modified and plan != "gateway_calls":
        import mcp_otel

        mcp_otel.setup()
    anyio.run(globals()[plan])
