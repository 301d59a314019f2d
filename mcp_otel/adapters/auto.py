"""Instrument every server that this process builds, for `mcp-otel run`."""

from contextvars import ContextVar
from functools import partial
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook, wrap_function_wrapper

from mcp_otel.adapters import SERVER_CLASSES, instrument
from mcp_otel.runtime.diagnostics import guarded

_building: ContextVar[bool] = ContextVar("mcp_otel.building", default=False)


def install() -> None:
    """Hook each server class as its module is imported."""
    for module, name in SERVER_CLASSES.items():
        register_post_import_hook(partial(_hook, name), module)


@guarded
def _hook(name: str, module: ModuleType) -> None:
    wrap_function_wrapper(module, f"{name}.__init__", _build)


def _build(wrapped: Any, server: Any, args: Any, kwargs: Any) -> None:
    # A high-level server builds a low-level one, which is instrumented through its owner.
    is_part = _building.get()
    token = _building.set(True)
    try:
        wrapped(*args, **kwargs)
    finally:
        _building.reset(token)
    if not is_part:
        instrument(server, {}, by_run=True)
