"""A server whose tasks ask for sampling, in the ways that the installed SDK has for it."""

import sys

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel

import mcp_otel

MESSAGES = [{"role": "user", "content": {"type": "text", "text": "MARK"}}]
QUESTION = {"method": "sampling/createMessage", "params": {"messages": MESSAGES, "maxTokens": 9}}


class Notification(BaseModel):
    method: str = "notifications/tasks"
    params: dict


def by_hand():
    states = {}

    async def call_tool(ctx, params):
        task_id = params.arguments["id"]
        handle = {"resultType": "task", "taskId": task_id, "status": "working"}
        asking = {"taskId": task_id, "status": "input_required", "inputRequests": {"q": QUESTION}}
        match params.arguments["how"]:
            case "poll":
                states[task_id] = asking
            case "handle":
                states[task_id] = asking
                return handle | asking
            case "tell":
                await ctx.session.send_notification(Notification(params=states[task_id]))
                return {"content": []}
            case "end":
                ended = {"taskId": task_id, "status": "failed", "error": {"code": -32603}}
                await ctx.session.send_notification(Notification(params=ended))
                await ctx.session.send_notification(Notification(params=ended))
                return {"content": []}
        return handle

    async def get(ctx, params):
        return dict(states[ctx.params["taskId"]])

    async def cancel(ctx, params):
        states[ctx.params["taskId"]] = {"taskId": ctx.params["taskId"], "status": "cancelled"}
        return {}

    async def listen(ctx, params):
        ended = Notification(method="notifications/cancelled", params={"requestId": ctx.request_id})
        await ctx.session.send_notification(ended, ctx.request_id)
        await anyio.sleep_forever()

    server = mcp_otel.instrument(Server("main", on_call_tool=call_tool))
    for method, handler in {"get": get, "cancel": cancel, "update": cancel}.items():
        server.add_request_handler(f"tasks/{method}", types.RequestParams, handler)
    server.add_request_handler("subscriptions/listen", types.RequestParams, listen)
    anyio.run(serve, server)


def with_mcp_1():
    from mcp.shared.message import SessionMessage

    server = mcp_otel.instrument(Server("main"))
    server.experimental.enable_tasks()

    @server.list_tools()
    async def list_tools():
        return [types.Tool(name="job", inputSchema={"type": "object"})]

    @server.call_tool()
    async def call_tool(name, arguments):
        ctx, messages = server.request_context, [types.SamplingMessage(**MESSAGES[0])]

        async def run(task):
            if arguments["how"] == "by hand":
                request = types.JSONRPCRequest(jsonrpc="2.0", id="own", **QUESTION)
                await ctx.session.send_message(SessionMessage(types.JSONRPCMessage(request)))
            answer = await getattr(task, arguments["how"])(messages, max_tokens=9)
            return types.CallToolResult(content=[answer.content])

        return await ctx.experimental.run_task(run)

    anyio.run(serve, server)


async def serve(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


globals()[sys.argv[1]]()
