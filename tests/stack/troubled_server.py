"""A server for every incident: `troubled_server.py SPEED`.

It does its slow imports, and then waits for a line with its name, its port and its flaw. So a test
can start or replace a process on time, however busy the machine is. Port 0 means stdio.
"""

import importlib
import os
import sys
import time
from contextlib import asynccontextmanager

import anyio
from mcp import types
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context
from pydantic import BaseModel

import mcp_otel
from mcp_otel.telemetry import in_flight

SPEED = int(sys.argv[1])
in_flight.OVERDUE_AFTER_S /= SPEED
for module in ("uvicorn", "opentelemetry.sdk.metrics", "opentelemetry.sdk.trace"):
    importlib.import_module(module)
if len(sys.argv) == 2:
    print("imported", flush=True)
name, port, flaw = sys.argv[2:] or input().split()


class Verifier:
    async def verify_token(self, token):
        return AccessToken(token=token, client_id="c", scopes=[]) if token == "good" else None


class Approval(BaseModel):
    approved: bool


class Poll(types.RequestParams):
    task_id: str


@asynccontextmanager
async def lifespan(_):
    if flaw == "no-database":
        raise ConnectionError("the database is not there")
    yield


auth = AuthSettings(issuer_url="http://127.0.0.1", resource_server_url=None)
server = MCPServer(name, auth=auth, token_verifier=Verifier(), lifespan=lifespan)
mcp_otel.instrument(server)


@server.tool()
async def search() -> str:
    return "found"


@server.tool(name="charge")
@server.tool(name="refund")
@server.tool(name="invoice")
async def use_the_database(fail: bool = False, wait_s: float = 0) -> str:
    await anyio.sleep(wait_s)
    if fail:
        raise ConnectionError("the database hung up")
    return "done"


@server.tool()
async def resize(block_s: float) -> str:
    time.sleep(block_s)
    return "done"


@server.tool()
async def export(steps: int, ctx: Context) -> str:
    for step in range(steps):
        await ctx.report_progress(step, steps)
        await anyio.sleep(20 / SPEED)
    return "done"


@server.tool()
async def approve(ctx: Context) -> str:
    return (await ctx.elicit("May I?", Approval)).action


@server.tool()
async def train() -> types.CallToolResult:
    handle = {"taskId": os.urandom(8).hex()}
    return types.CallToolResult(content=[], _meta={"modelcontextprotocol.io/task": handle})


async def poll(_, params):
    return {"taskId": params.task_id, "status": "completed", "result": {"content": []}}


server._lowlevel_server.add_request_handler("tasks/get", Poll, poll)
if port == "0":
    server.run()
else:
    options = {"stateless_http": True, "json_response": True}
    server.run("streamable-http", host="127.0.0.1", port=int(port), **options)
