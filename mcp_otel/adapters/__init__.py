"""One thin module for each SDK family. All patching of the SDKs lives in this package.

An adapter has `attach(server) -> Server`. It checks every hook it needs before it changes
anything, translates each request into a `Request`, and leaves all decisions to `serving`.
"""

import sys
from collections.abc import Mapping
from importlib import import_module

from mcp_otel import process
from mcp_otel.adapters.hooks import HookMoved
from mcp_otel.core.settings import PROCESS_WIDE, resolve
from mcp_otel.runtime import identity
from mcp_otel.runtime.diagnostics import guarded, say_once

SERVER_CLASSES = {
    "fastmcp.server.server": "FastMCP",
    "mcp.server.mcpserver.server": "MCPServer",
    "mcp.server.fastmcp.server": "FastMCP",
    "mcp.server.lowlevel.server": "Server",
}


def official() -> str:
    """Return the adapter for the installed major version of `mcp`."""
    return "mcp2" if "mcp.server.runner" in sys.modules else "mcp1"


@guarded
def instrument(server: object, keywords: Mapping[str, object], *, by_run: bool = False) -> None:
    """Attach to `server` unless that is done, and apply the keywords."""
    if not process.configure(keywords):
        return
    homes = [
        home
        for home, name in SERVER_CLASSES.items()
        if isinstance(server, getattr(sys.modules.get(home), name, ()))
    ]
    if not homes:
        kind = (
            f"the class {server.__name__}"
            if isinstance(server, type)
            else f"an object of type {type(server).__name__}"
        )
        say_once(
            f"instrument() was given {kind}, which is not an MCP server, so nothing is "
            "instrumented. Pass the MCPServer, FastMCP or low-level Server object itself."
        )
        return

    package = homes[0].partition(".")[0]
    try:
        adapter = import_module(f"{__name__}.{package if package == 'fastmcp' else official()}")
        served = adapter.attach(server)
    except (HookMoved, ImportError) as error:
        version = import_module("importlib.metadata").version(package)
        say_once(
            f"{package} {version} is not supported ({error}), so the server runs untouched. "
            "Use a version from the support table, or a newer mcp-otel."
        )
        return

    served.is_named_in_code |= not by_run
    served.keywords.update({key: it for key, it in keywords.items() if key not in PROCESS_WIDE})
    served.settings, _, problems = resolve(served.keywords)
    for problem in problems:
        say_once(problem)
    served.declare_logging(served.settings.bridge != "off")
    identity.note_instrumented(served)
    process.start_export()
    process.take_over_logging()
    process.watch_llm_clients()  # Last, since an instrumentor may log as it starts.
