"""Trace the SDKs' clients, whenever they are imported.

`mcp` imports its client in every server too, so the code that records a request is loaded only
when one is sent.
"""

from functools import cache
from importlib import import_module
from types import ModuleType

from wrapt import register_post_import_hook

from mcp_otel.process.diagnostics import guarded
from mcp_otel.sdks.clients import transports

SESSION_MODULE = "mcp.client.session"


@cache
def watch() -> None:
    """Patch each client as its module is imported, or now if it has been."""
    register_post_import_hook(_patch_session, SESSION_MODULE)
    register_post_import_hook(transports.watch_sessions, SESSION_MODULE)
    register_post_import_hook(transports.watch_stdio, "mcp.client.stdio")
    register_post_import_hook(transports.watch_http, "mcp.client.streamable_http")
    register_post_import_hook(transports.watch_sse, "mcp.client.sse")
    register_post_import_hook(_patch_fastmcp, "fastmcp.client.telemetry")  # New in fastmcp 3.


@guarded
def _patch_session(module: ModuleType) -> None:
    version = "v1" if hasattr(module, "BaseSession") else "v2"
    import_module(f"{__name__}.{version}").install(module)


@guarded
def _patch_fastmcp(_: ModuleType) -> None:
    import_module(f"{__name__}.fastmcp").install()
