"""The high-level server of whichever major version of `mcp` is installed."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

from mcp_otel.core.version import VERSION

if find_spec("mcp.server.mcpserver"):
    _package = import_module("mcp.server.mcpserver")
    Server = partial(_package.MCPServer, version=VERSION)
else:
    _package = import_module("mcp.server.fastmcp")
    Server = _package.FastMCP

ToolError = import_module(f"{_package.__name__}.exceptions").ToolError
"""The exception whose text the SDK shows to the model."""
ToolAnnotations = import_module("mcp.types").ToolAnnotations
