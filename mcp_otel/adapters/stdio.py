"""Notice when a stdio transport starts, and hand it the guarded stdout.

Servers import `stdio_server` by name before we arrive, so the hooks are on what it calls.
"""

import asyncio
import gc
import io
import sys
from functools import cache
from typing import Any, BinaryIO

from mcp.server import stdio

from mcp_otel.adapters.hooks import HookMoved
from mcp_otel.logs import config
from mcp_otel.runtime import streams
from mcp_otel.runtime.diagnostics import guarded

_module: Any = stdio

transport: str | None = None
"""`pipe`, once a stdio transport has started."""


def check() -> None:
    """Raise `HookMoved` unless the transport is as `install` expects."""
    if not hasattr(_module, "_claim_fd") and not hasattr(_module, "TextIOWrapper"):
        raise HookMoved("its stdio transport has changed")


@cache
def install() -> None:
    """Hook the transport, and catch up if it is running already."""
    if claim_fd := getattr(_module, "_claim_fd", None):  # 2.x

        def claim(fd: int, stream: Any, *args: Any) -> Any:
            private = _starting(stream.buffer)
            return (private, None) if private else claim_fd(fd, stream, *args)

        _module._claim_fd = claim
        # A running transport has a descriptor of its own already, and would put it back as 1.
        if (running := _module._claims.get(1)) and _starting(sys.stdout.buffer):
            running.private_fd = None
    else:

        def wrap(buffer: Any, *args: Any, **kwargs: Any) -> Any:
            return io.TextIOWrapper(_starting(buffer) or buffer, *args, **kwargs)

        _module.TextIOWrapper = wrap
        _catch_up()


def about_to_start() -> None:
    """Guard stdout already, for an SDK that prints on its way to the transport."""
    _starting(getattr(sys.stdout, "buffer", None))


@guarded
def _starting(buffer: Any) -> BinaryIO | None:
    global transport
    transport = "pipe"
    return streams.guard_stdout() if _wanted() and streams.is_on(buffer, 1) else None


def _wanted() -> bool:
    return config.settings.enabled and config.settings.stdout_guard != "false"


@guarded
def _catch_up() -> None:
    """A 1.x server may be built inside `async with stdio_server()`."""
    global transport
    if not any(task.get_name().startswith(f"{stdio.__name__}.") for task in _tasks()):
        return
    transport = "pipe"
    # A transport that was given a stream of its own on descriptor 1 cannot be moved.
    wrappers = (it for it in gc.get_referrers(sys.stdout.buffer) if type(it) is io.TextIOWrapper)
    if _wanted() and any(it not in (sys.stdout, sys.__stdout__) for it in wrappers):
        streams.guard_stdout_in_use()


def _tasks() -> set[Any]:
    try:
        return asyncio.all_tasks()
    except RuntimeError:
        return set()
