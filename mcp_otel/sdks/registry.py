"""Find the adapter for a server, and attach it."""

import os
import pkgutil
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from mcp_otel import startup
from mcp_otel.core.protocol import PROXY_VARIABLE
from mcp_otel.core.request import Server, current
from mcp_otel.core.settings import PROCESS_WIDE, resolve
from mcp_otel.process import identity
from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks import clients, servers


def packages() -> list[str]:
    """Return the top-level package of each SDK that has an adapter. This reads the disk."""
    return [module.name for module in pkgutil.iter_modules(servers.__path__)]


@cache
def adapter_of(package: str) -> Any:
    """Import an SDK's adapter, or return None if the package has none."""
    name = f"{servers.__name__}.{package}"
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        return None


def is_watched(server: Server) -> bool:
    """Whether to record a request.

    `run` also finds the servers that another one calls in memory, as a mount or a proxy does.
    Their requests are parts of the outer one, which `instrument(outer)` would not record either.
    """
    return runtime.settings.enabled and (server.is_named_in_code or current.get() is None)


def instrument(server: object, keywords: Mapping[str, object], *, by_run: bool) -> bool:
    """Attach to `server` unless that is done, and apply the keywords. Return whether it worked."""
    adapter = _adapter_for(server)
    if adapter is None:
        kind = (
            f"the class {server.__name__}"
            if isinstance(server, type)
            else f"an object of type {type(server).__name__}"
        )
        warn_once(
            f"instrument() was given {kind}, which is not an MCP server, so nothing is "
            "instrumented. Pass the MCPServer, FastMCP or low-level Server object itself."
        )
    served: Server | None = adapter and adapter.attach(server)
    if not served:
        return False
    served.is_named_in_code |= not by_run
    if PROXY_VARIABLE in os.environ:
        from mcp_otel.process import proxy_announcement

        proxy_announcement.announce(served)
    configure(served, keywords)
    startup.start()
    clients.watch()
    return True


def configure(served: Server, keywords: Mapping[str, object]) -> None:
    """Put a server's own settings in force: its keywords, over those that `setup` was given."""
    served.keywords |= {key: value for key, value in keywords.items() if key not in PROCESS_WIDE}
    served.settings, _, problems = resolve(runtime.keywords | served.keywords)
    for problem in problems:
        warn_once(problem)
    served.declare_logging(served.settings.bridge != "off")
    identity.note_instrumented(served)
    if served.settings.captures_content:
        startup.collect_llm_content()


def _adapter_for(server: object) -> Any:
    for package in (kind.__module__.partition(".")[0] for kind in type(server).__mro__):
        if adapter := adapter_of(package):
            homes = adapter.SERVER_CLASSES.items()
            if any(isinstance(server, getattr(sys.modules.get(m), name, ())) for m, name in homes):
                return adapter
    return None
