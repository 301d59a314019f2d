from mcp.server.mcpserver import MCPServer

import mcp_otel

server = mcp_otel.instrument(MCPServer("summaries"))


@server.tool()
async def summarize(text: str) -> str:
    answer = await mcp_otel.generate(f"Summarize:\n{text}", profile="fast", max_tokens=200)
    return answer.text


if __name__ == "__main__":
    server.run()
