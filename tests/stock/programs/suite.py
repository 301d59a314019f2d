"""All that a program imports from the suite, and the only code that knows which run it is in."""

import gc
import os
import sys
from contextlib import contextmanager


def instrument(server=None):
    """Instrument `server`, unless the run is stock. The default server sets up no logging."""
    if server is None:
        with _quick_imports():
            from mcp.server.lowlevel import Server
        server = Server("demo")
    if os.environ["INSTRUMENTED"] == "yes":
        import mcp_otel

        mcp_otel.instrument(server)
    return server


def new_server(**options):
    """The installed SDK's high-level server, whose constructor calls `logging.basicConfig`."""
    with _quick_imports():
        try:
            from mcp.server.mcpserver import MCPServer
        except ImportError:
            from mcp.server.fastmcp import FastMCP as MCPServer
    return MCPServer("demo", **options)


def note(*values):
    """Add a line to the outcome's `notes`, by a way that needs neither logging nor a stream."""
    descriptor = os.open("notes", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, " ".join(map(str, values)).encode() + b"\n")
    os.close(descriptor)


@contextmanager
def _quick_imports():
    """Importing the SDK is most of a run, and collecting its objects a good part of that."""
    first = "mcp" not in sys.modules
    gc.disable()
    yield
    if first:
        gc.freeze()
    gc.enable()
