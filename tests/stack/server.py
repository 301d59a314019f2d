"""The workload's server: `server.py NAME` on stdio, or `server.py NAME PORT` on HTTP.

Every tool logs one line, `call N`, so that each call can be looked for afterwards.
"""

import sys

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import SamplingMessage, TextContent
from starlette.responses import Response

import mcp_otel

name, *port = sys.argv[1:]
server = mcp_otel.instrument(MCPServer(name))


@server.tool(name='files.read "raw"')
@server.tool(name='files_read "raw"')  # Matches the other name if its dot is left unescaped.
async def read(n: int, ctx: Context) -> str:
    await ctx.info(f"call {n}")
    return "text"


@server.tool()
async def charge(n: int, fail: bool, ctx: Context) -> str:
    await ctx.info(f"call {n}")
    if fail:
        raise ConnectionError("the bank hung up")
    return "paid"


@server.tool()
async def shrug(n: int, ctx: Context) -> str:
    await ctx.error(f"call {n}")
    return "fine"


@server.tool()
async def report(n: int, ctx: Context) -> str:
    await ctx.info(f"call {n}")
    await anyio.sleep(5.2)
    return "done"


@server.tool()
async def summarize(n: int, provider: str, model: str, tokens: list[int], ctx: Context) -> str:
    await ctx.info(f"call {n}")
    with mcp_otel.llm_call(provider, model) as call:
        call.record(input_tokens=tokens[0], output_tokens=tokens[1])
    return "short"


@server.tool()
async def ask(n: int, prompt: str, ctx: Context) -> str:
    await ctx.info(f"call {n}")
    message = SamplingMessage(role="user", content=TextContent(type="text", text=prompt))
    return (await ctx.session.create_message([message], max_tokens=20)).model


@server.custom_route("/ready", ["GET"])
async def ready(request):
    return Response()


if port:
    server.run("streamable-http", host="127.0.0.1", port=int(port[0]))
else:
    server.run()
