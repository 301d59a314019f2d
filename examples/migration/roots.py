from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

import mcp_otel

server = mcp_otel.instrument(MCPServer("notes"))


@server.tool()
def read_note(path: str) -> str:
    try:
        note = mcp_otel.resolve_path("notes", path)
    except ValueError as refusal:
        raise ToolError(str(refusal)) from None
    return note.read_text(encoding="utf-8")


if __name__ == "__main__":
    server.run()
