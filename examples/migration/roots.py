import os
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

import mcp_otel

ALLOWED = [Path(it).resolve(strict=True) for it in os.environ["NOTES_DIRS"].split(os.pathsep) if it]

server = mcp_otel.instrument(MCPServer("notes"))


def allowed(path: str) -> Path:
    resolved = (ALLOWED[0] / path).resolve()
    if not any(resolved.is_relative_to(directory) for directory in ALLOWED):
        raise ToolError(f"{path} is outside the allowed directories")
    return resolved


@server.tool()
def read_note(path: str) -> str:
    return allowed(path).read_text(encoding="utf-8")


@server.resource("notes://{name}")
def note(name: str) -> str:
    return allowed(name).read_text(encoding="utf-8")


if __name__ == "__main__":
    server.run()
