"""A server whose tool runs as a task, in the way that the installed SDK has for it."""

import asyncio
import sys
from datetime import UTC, datetime
from importlib.metadata import version

import anyio
from mcp import types
from mcp.server.stdio import stdio_server

import mcp_otel

log = mcp_otel.get_logger("app")
LASTS_S = 0.6


async def work(how):
    log.info("at work")
    await asyncio.sleep(600 if how == "hang" else LASTS_S)
    if how == "crash":
        raise ZeroDivisionError("in the task")
    return "done"


def with_fastmcp():
    from fastmcp import Context, FastMCP

    server = mcp_otel.instrument(FastMCP("main"))
    if version("fastmcp").startswith("4."):
        from fastmcp_tasks import TasksExtension

        server.add_extension(TasksExtension())

    async def job(how: str, ctx: Context) -> str:
        await ctx.info("from ctx")
        return await work(how)

    async def job_of_version_2(how: str) -> str:  # It gives a task no context.
        log.info("from ctx")
        return await work(how)

    @server.tool(task=True)
    async def ask(ctx: Context) -> str:
        return (await ctx.elicit("Your name?", str)).action

    server.tool(job_of_version_2 if version("fastmcp") < "3" else job, name="job", task=True)

    server.run(show_banner=False)


def with_mcp_1():
    from mcp.server.lowlevel import Server

    server = mcp_otel.instrument(Server("main"))
    server.experimental.enable_tasks()

    @server.list_tools()
    async def list_tools():
        return [types.Tool(name=name, inputSchema={"type": "object"}) for name in ("job", "ask")]

    @server.call_tool()
    async def call_tool(name, arguments):
        ctx = server.request_context

        async def run(task):
            await ctx.session.send_log_message("info", "from ctx")
            text = types.TextContent(type="text", text=await work(arguments["how"]))
            return types.CallToolResult(content=[text])

        async def ask(task):
            action = (await task.elicit("Your name?", {"type": "object", "properties": {}})).action
            return types.CallToolResult(content=[types.TextContent(type="text", text=action)])

        return await ctx.experimental.run_task(ask if name == "ask" else run)

    anyio.run(serve, server)


def by_hand():
    """mcp 2.x has no tasks, so a server brings its own, and only their polls show."""
    from mcp.server.lowlevel import Server

    states, running = {}, set()

    async def run(state, how):
        try:
            await work(how)
            state |= {"status": "completed", "result": {"content": []}}
        except ZeroDivisionError:
            state |= {"status": "failed", "error": {"code": -32603, "message": "in the task"}}
        state["lastUpdatedAt"] = datetime.now(UTC).isoformat()

    async def list_tools(ctx, params):
        return types.ListToolsResult(
            tools=[types.Tool(name="job", input_schema={"type": "object"})]
        )

    async def call_tool(ctx, params):
        task_id, now = str(len(states)), datetime.now(UTC).isoformat()
        state = states[task_id] = {"taskId": task_id, "status": "working", "createdAt": now}
        running.add(asyncio.create_task(run(state, params.arguments["how"])))
        return {"resultType": "task", **state}

    async def get(ctx, params):
        return dict(states[ctx.params["taskId"]])

    async def cancel(ctx, params):
        states[ctx.params["taskId"]]["status"] = "cancelled"
        return {}

    server = mcp_otel.instrument(Server("main", on_list_tools=list_tools, on_call_tool=call_tool))
    server.add_request_handler("tasks/get", types.RequestParams, get)
    server.add_request_handler("tasks/cancel", types.RequestParams, cancel)
    anyio.run(serve, server)


async def serve(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


globals()[sys.argv[1]]()
