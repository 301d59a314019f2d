"""A server that was written for mcp 1.x. Only `FastMCP` and its module have been renamed."""

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import SamplingMessage, TextContent

mcp = MCPServer("notes")


@mcp.tool()
async def describe_project(ctx: Context) -> str:
    listed = await ctx.session.list_roots()
    folders = ", ".join(root.name for root in listed.roots)
    await ctx.info(f"describing {folders}")
    prompt = TextContent(type="text", text=f"What might the folders {folders} hold?")
    result = await ctx.session.create_message(
        messages=[SamplingMessage(role="user", content=prompt)], max_tokens=40, temperature=0
    )
    return result.content.text


if __name__ == "__main__":
    mcp.run()
