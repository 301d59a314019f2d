"""The official SDK. Its two major versions share a session and transports, but no request hook."""

import sys
from importlib import import_module
from typing import Any

from mcp_otel.core.causes import Cause
from mcp_otel.core.request import SdkErrors, Server
from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches
from mcp_otel.sdks import lifespans

SERVER_CLASSES = {
    "mcp.server.mcpserver.server": "MCPServer",
    "mcp.server.fastmcp.server": "FastMCP",
    "mcp.server.lowlevel.server": "Server",
}
ERRORS = SdkErrors(
    "mcp",
    classes={
        "FastMCPError": Cause.DELIBERATE_ERROR,
        "PromptError": Cause.DELIBERATE_ERROR,
        "ResourceError": Cause.DELIBERATE_ERROR,
        "ToolError": Cause.ERROR_RESULT,
        "UnexpectedResourceError": Cause.EXCEPTION,
        "UnexpectedToolError": Cause.EXCEPTION,
        "ResourceNotFoundError": Cause.UNKNOWN_NAME,
        "InvalidPromptParamsError": Cause.BAD_ARGUMENTS,
    },
    phrases={
        "Unknown tool": Cause.UNKNOWN_NAME,
        "Unknown prompt": Cause.UNKNOWN_NAME,
        "Unknown resource": Cause.UNKNOWN_NAME,
        "Missing required arg": Cause.BAD_ARGUMENTS,
    },
)


def is_v2() -> bool:
    """Whether the installed `mcp`, whose server is imported, is 2.x."""
    return "mcp.server.runner" in sys.modules


def installed() -> Any:
    """Return the module for the installed major version."""
    return import_module(f"{__name__}.{'v2' if is_v2() else 'v1'}")


def attach(server: Any) -> Server | None:
    """Instrument a high-level or a low-level server."""
    served: Server | None
    if hasattr(server, "create_initialization_options"):
        if served := installed().attach_low_level(server):
            watch_lifespan(server, served)
    elif served := installed().attach(server):
        watch_lifespan(server._lowlevel_server if is_v2() else server._mcp_server, served)
    return served


def watch_lifespan(low_level: Any, served: Server) -> None:
    """Record the server's start, which ends when its lifespan has been entered."""
    patches.apply(patch_table.MCP_LIFESPAN, low_level, lifespan=lifespans.watching(served))
