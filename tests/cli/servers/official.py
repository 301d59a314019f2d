"""A server on the official SDK that logs through its context; `instrument` adds the one line."""

import socket
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, Field

IN_HEADER = Field(json_schema_extra={"x-mcp-header": "City"})

server = MCPServer("weather")


@server.tool()
async def forecast(city: Annotated[str, IN_HEADER], ctx: Context) -> str:
    await ctx.info(f"looking up {city}")
    return "rain"


class Choice(BaseModel):
    sure: bool


@server.tool()
async def confirm(ctx: Context) -> str:
    return (await ctx.elicit("Sure?", Choice)).action


@server.tool()
async def summarize(ctx: Context) -> str:
    return str(await ctx.session.create_message([], max_tokens=5))


def serve_http():
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app(json_response="json" in sys.argv)

    async def guarded(scope, receive, send):
        is_let_in = (b"x-key", b"open sesame") in scope.get("headers", ())
        chosen = app if is_let_in or scope["type"] != "http" else Response(status_code=401)
        await chosen(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])


if "instrument" in sys.argv:
    import mcp_otel

    mcp_otel.instrument(server)
serve_http() if "http" in sys.argv else server.run()
