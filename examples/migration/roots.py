from mcp.server.mcpserver import MCPServer

import mcp_otel

server = mcp_otel.instrument(MCPServer("notes"))


@server.tool()
def read_note(path: str) -> str:
    return mcp_otel.resolve_path("notes", path).read_text(encoding="utf-8")


if __name__ == "__main__":
    server.run()
