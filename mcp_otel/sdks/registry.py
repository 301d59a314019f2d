"""Find the adapter for a server, and attach it."""

import os
import pkgutil
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from mcp_otel.calls.server.configuration import configure
from mcp_otel.core.protocol import PROXY_VARIABLE
from mcp_otel.core.redact import errors
from mcp_otel.core.request import SdkErrors, Server, current
from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks import servers


@cache
def packages() -> list[str]:
    """Return the top-level package of each SDK that has an adapter."""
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


def sdk_errors() -> list[SdkErrors]:
    """Return the exceptions and phrases of each adapter that is loaded. This reads no folder."""
    modules = (f"{servers.__name__}.{package}" for package in sorted(errors.sdk_packages))
    adapters: list[Any] = list(map(sys.modules.get, modules))
    return [adapter.ERRORS for adapter in adapters if hasattr(adapter, "ERRORS")]


def is_watched(server: Server) -> bool:
    """Whether to record a request.

    `run` also finds the servers that another one calls in memory, as a mount or a proxy does.
    Their requests are parts of the outer one, which `instrument(outer)` would not record either.
    """
    return runtime.settings.enabled and (server.is_named_in_code or current.get() is None)


def instrument(server: object, keywords: Mapping[str, object], *, by_run: bool) -> Server | None:
    """Attach to `server` unless that is done, and apply the keywords. Return None if it fails."""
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
        return None
    served.sdk_errors = sdk_errors
    errors.sdk_packages.add(adapter.__name__.rpartition(".")[2])
    served.is_named_in_code |= not by_run
    if PROXY_VARIABLE in os.environ:
        from mcp_otel.process import proxy_announcement

        proxy_announcement.announce(served)
    configure(served, keywords)
    return served


def _adapter_for(server: object) -> Any:
    for package in (kind.__module__.partition(".")[0] for kind in type(server).__mro__):
        if adapter := adapter_of(package):
            homes = adapter.SERVER_CLASSES.items()
            if any(isinstance(server, getattr(sys.modules.get(m), name, ())) for m, name in homes):
                return adapter
    return None
