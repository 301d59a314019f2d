"""A server for the history's tests. `own` gives it providers of its own, which keep to memory."""

import asyncio
import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent
from opentelemetry import trace

import mcp_otel

if "own" in sys.argv:
    from opentelemetry import logs, metrics
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.trace import TracerProvider

    trace.set_tracer_provider(TracerProvider())
    logs.set_logger_provider(LoggerProvider())
    metrics.set_meter_provider(MeterProvider())

server, log = mcp_otel.instrument(MCPServer("shop")), mcp_otel.get_logger("shop")


@server.tool()
async def find(item: str = "", lines: int = 1) -> str:
    url = "https://bank.example/?api_key=hunter2hunter2"
    with trace.get_tracer("shop").start_as_current_span("SELECT", attributes={"url.full": url}):
        for _ in range(lines):
            log.info("looking", password="hunter2hunter2")
    return "a private answer"


@server.tool()
async def crash() -> str:
    raise LookupError("no such order")


@server.tool()
async def refuse() -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text="quota used up")], is_error=True)


@server.tool()
async def hang() -> str:
    log.info("hanging")
    await asyncio.Event().wait()
    return ""


@server.tool()
async def fork() -> str:
    if not (child := os.fork()):
        log.info("in the child")
        os._exit(0)
    os.waitpid(child, 0)
    return "forked"


server.run()
