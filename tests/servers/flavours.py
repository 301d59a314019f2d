"""One way to build and serve a server with each SDK."""

import inspect
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version

import anyio
from mcp import types
from mcp.server.stdio import stdio_server

MCP_2 = version("mcp").startswith("2.")


def rpc_error(code, message, data=None):
    from mcp.shared import exceptions

    if MCP_2:
        return exceptions.MCPError(code, message, data)
    return exceptions.McpError(types.ErrorData(code=code, message=message, data=data))


class Facade:
    def __init__(self, ctx, message_first=False):
        self.ctx, self.message_first = ctx, message_first

    @property
    def session(self):
        return self.ctx.session

    @property
    def answers(self):
        return self.ctx.input_responses, self.ctx.request_state

    def tool_error(self, message):
        home = "mcp.server.mcpserver" if MCP_2 else "mcp.server.fastmcp"
        home = "fastmcp" if self.message_first else home
        return import_module(f"{home}.exceptions").ToolError(message)

    def error_result(self, text):
        content = [types.TextContent(type="text", text=text)]
        if self.message_first:
            return import_module("fastmcp.tools").ToolResult(content, is_error=True)
        return types.CallToolResult.model_validate({"content": content, "isError": True})

    async def at(self, level, message):
        await getattr(self.ctx, level)(message)

    async def log(self, level, message, name):
        order = (message, level) if self.message_first else (level, message)
        await self.ctx.log(*order, logger_name=name)


class LowLevelFacade(Facade):
    def tool_error(self, message):
        return rpc_error(-32000, message)

    @property
    def answers(self):
        params = types.CallToolRequestParams.model_validate(self.ctx.params)
        return params.input_responses, params.request_state

    async def at(self, level, message):
        await self.log(level, message, None)

    async def log(self, level, message, name):
        await self.session.send_log_message(level, message, name, self.ctx.request_id)


class High:
    """`MCPServer` of mcp 2.x, or `FastMCP` of mcp 1.x."""

    message_first = False

    def classes(self):
        if MCP_2:
            from mcp.server.mcpserver import Context, MCPServer

            return MCPServer, Context
        from mcp.server.fastmcp import Context, FastMCP

        return FastMCP, Context

    def __init__(self, name):
        kind, self.Context = self.classes()
        self.server = kind(name)

        @self.server.resource("notes://{topic}")
        def note(topic: str) -> str:
            return str(1 / len(topic.removeprefix("broken")))

        @self.server.resource("pages://{number}")
        def page(number: int) -> str:
            return "a page"

        @self.server.prompt()
        def greeting() -> str:
            return "hello"

    def add(self, tool):
        Context = self.Context

        async def call(ctx: Context, text: str = "", n: int = 0) -> str:
            return await tool(Facade(ctx, self.message_first), text, n)

        def call_sync(text: str = "", n: int = 0) -> str:
            return tool(None, text, n)

        if tool.__name__ in ("error_result", "unserializable"):  # No output schema fits these.
            del call.__annotations__["return"]
        self.server.tool(name=tool.__name__)(
            call if inspect.iscoroutinefunction(tool) else call_sync
        )

    def stdio(self):
        self.server.run()

    def http(self, stateless, json_response):
        if MCP_2:
            return self.server.streamable_http_app(
                stateless_http=stateless, json_response=json_response
            )
        self.server.settings.stateless_http = stateless
        self.server.settings.json_response = json_response
        return self.server.streamable_http_app()

    def sse(self):
        return self.server.sse_app()


class Fast(High):
    message_first = True

    def classes(self):
        from fastmcp import Context, FastMCP

        return FastMCP, Context

    def http(self, stateless, json_response):
        return self.server.http_app("/mcp/", stateless_http=stateless, json_response=json_response)

    def sse(self):
        return self.server.http_app("/sse", transport="sse")


class Low:
    """The low-level `Server`. As many do, it answers an unknown tool with a success."""

    def __init__(self, name):
        from mcp.server.lowlevel import Server

        self.tools = {}
        if MCP_2:
            self.server = Server(
                name,
                on_list_tools=lambda *_: self.shaped(types.ListToolsResult, tools=self.listed()),
                on_call_tool=self.call_tool_2,
                on_list_prompts=lambda *_: self.shaped(types.ListPromptsResult, prompts=PROMPTS),
                on_get_prompt=lambda *_: self.shaped(types.GetPromptResult, messages=[]),
                on_read_resource=self.read_resource_2,
            )
            return
        self.server = server = Server(name)

        @server.list_tools()
        async def list_tools():
            return [types.Tool(**tool) for tool in self.listed()]

        @server.call_tool()
        async def call_tool(name, arguments):
            return await self.call(server.request_context, name, arguments)

        @server.list_prompts()
        async def list_prompts():
            return [types.Prompt(**prompt) for prompt in PROMPTS]

        @server.get_prompt()
        async def get_prompt(name, arguments):
            return types.GetPromptResult(messages=[])

        @server.read_resource()
        async def read_resource(uri):
            return self.read(uri)

    async def shaped(self, kind, **fields):
        return kind.model_validate(fields)

    def listed(self):
        schema = {"type": "object", "properties": {"n": {"type": "integer"}, "text": {}}}
        return [{"name": name, "inputSchema": schema} for name in self.tools]

    def read(self, uri):
        return str(1 / len(str(uri).removeprefix("notes://").removeprefix("broken")))

    async def call(self, ctx, name, arguments):
        tool = self.tools.get(name)
        args = LowLevelFacade(ctx), arguments.get("text", ""), arguments.get("n", 0)
        if tool is None:
            text = "no such tool"
        elif inspect.iscoroutinefunction(tool):
            text = await tool(*args)
        else:
            text = await anyio.to_thread.run_sync(tool, *args)
        return [types.TextContent(type="text", text=text)] if isinstance(text, str) else text

    async def call_tool_2(self, ctx, params):
        result = await self.call(ctx, params.name, params.arguments)
        return types.CallToolResult(content=result) if isinstance(result, list) else result

    async def read_resource_2(self, ctx, params):
        contents = [{"uri": params.uri, "text": self.read(params.uri)}]
        return await self.shaped(types.ReadResourceResult, contents=contents)

    def add(self, tool):
        self.tools[tool.__name__] = tool

    async def serve(self, streams):
        await self.server.run(*streams, self.server.create_initialization_options())

    def stdio(self):
        async def main():
            async with stdio_server() as streams:
                await self.serve(streams)

        anyio.run(main)

    def http(self, stateless, json_response):
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
        from starlette.applications import Starlette
        from starlette.routing import Mount

        manager = StreamableHTTPSessionManager(
            self.server, stateless=stateless, json_response=json_response
        )

        @asynccontextmanager
        async def lifespan(_):
            async with manager.run():
                yield

        return Starlette(routes=[Mount("/", manager.handle_request)], lifespan=lifespan)

    def sse(self):
        from mcp.server.sse import SseServerTransport

        transport = SseServerTransport("/messages/")

        async def app(scope, receive, send):
            if scope.get("method") == "POST":
                await transport.handle_post_message(scope, receive, send)
            elif scope["type"] == "http":
                async with transport.connect_sse(scope, receive, send) as streams:
                    await self.serve(streams)

        return app


PROMPTS = [{"name": "greeting"}]
FLAVOURS = {"high": High, "low": Low, "fast": Fast}
