"""Instrument every server that this process builds, for `mcp-otel run`."""

from contextvars import ContextVar
from functools import partial
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from mcp_otel import entry, startup
from mcp_otel.adapters import registry
from mcp_otel.runtime import patch_table
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.patch_table import Feature
from mcp_otel.runtime.patches import patches, wrapping

_building: ContextVar[bool] = ContextVar("mcp_otel.building", default=False)


def install() -> None:
    """Hook each server class as its module is imported."""
    for package in registry.packages():
        for module, name in registry.adapter_of(package).SERVER_CLASSES.items():
            register_post_import_hook(partial(_hook, package, name), module)
    startup.guard_stdout_early()


@guarded
def _hook(package: str, name: str, module: ModuleType) -> None:
    row = f"{module.__name__}:{name}.__init__"
    patches.apply(Feature(package, patch_table.UNTOUCHED, (row,)), __init__=wrapping(_build))


def _build(wrapped: Any, server: Any, args: Any, kwargs: Any) -> None:
    # A high-level server builds a low-level one, which is instrumented through its owner.
    is_part = _building.get()
    token = _building.set(True)
    try:
        wrapped(*args, **kwargs)
    finally:
        _building.reset(token)
    if not is_part:
        entry.instrument(server, {}, by_run=True)
