"""Instrument every server and client that this process builds, for `mcp-otel run`.

A launcher or a server's child may import an SDK and build neither. Such a process is left alone.
"""

from contextvars import ContextVar
from functools import cache, partial
from types import ModuleType
from typing import Any

from opentelemetry.trace import TracerProvider
from wrapt import register_post_import_hook

from mcp_otel import entry, startup
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patch_table import Feature
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks import clients, lifespans, registry
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.export import global_providers
from mcp_otel.telemetry.export.targets import target

_building: ContextVar[bool] = ContextVar("mcp_otel.building", default=False)


def install() -> None:
    """Hook each server and client class as its module is imported."""
    for package in registry.packages():
        for module, name in registry.adapter_of(package).SERVER_CLASSES.items():
            register_post_import_hook(partial(_hook_server, package, name), module)
    register_post_import_hook(_hook_client, clients.SESSION_MODULE)
    clients.watch()  # A transport is opened before its session is built.
    _set_up_at_first_span()
    startup.guard_stdout_early()
    startup.trace_libraries()  # A connection may be opened before the server is built.


@guarded
def record_crash(error: BaseException) -> None:
    """Record the exception that ends the program, which may not have built its server yet."""
    if not runtime.is_worker and entry.start_export():
        lifespans.record_uncaught(error)


@guarded
def _hook_client(_: ModuleType) -> None:
    patches.apply(patch_table.CLIENT_UNDER_RUN, __init__=wrapping(_init_client))


def _init_client(wrapped: Any, _: Any, args: Any, kwargs: Any) -> None:
    _set_up()
    wrapped(*args, **kwargs)


@cache
def _set_up() -> None:
    entry.setup({})


@guarded
def _set_up_at_first_span() -> None:
    """Set up when a span is first asked for, as an agent may open one before it connects."""
    if runtime.sinks.tracer_provider is None and target("traces").exporters:
        runtime.sinks.tracer_provider = _set_up_for_span
        global_providers.offer_traces()


def _set_up_for_span() -> TracerProvider:
    runtime.sinks.tracer_provider = None
    _set_up()
    return spans.provider()


@guarded
def _hook_server(package: str, name: str, module: ModuleType) -> None:
    row = f"{module.__name__}:{name}.__init__"
    patches.apply(Feature(package, patch_table.UNTOUCHED, (row,)), __init__=wrapping(_init_server))


def _init_server(wrapped: Any, server: Any, args: Any, kwargs: Any) -> None:
    # A high-level server builds a low-level one, which is instrumented through its owner.
    is_nested = _building.get()
    token = _building.set(True)
    try:
        wrapped(*args, **kwargs)
    finally:
        _building.reset(token)
    if not is_nested:
        entry.instrument(server, {}, by_run=True)
