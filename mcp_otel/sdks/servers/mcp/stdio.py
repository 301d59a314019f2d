"""Notice when a stdio transport starts and its input ends, and hand it the guarded stdout.

Servers import `stdio_server` by name before they are instrumented, so the hooks are on the
functions that it calls.
"""

import asyncio
import gc
import io
import sys
from functools import cache
from importlib import import_module
from typing import Any, BinaryIO
from weakref import ref

from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.process.streams.stdout_guard import fd_of, streams
from mcp_otel.telemetry import liveness

_MODULE = "mcp.server.stdio"

transport: str | None = None
"""`pipe`, once a stdio transport has started."""


@cache
@guarded
def install_v1() -> None:
    """Hook the transport of 1.x, and guard a running one if the server is built inside it."""
    global transport

    def wrapping(stock: Any) -> Any:
        def wrap(buffer: Any, *args: Any, **kwargs: Any) -> Any:
            return stock(_starting(buffer) or buffer, *args, **kwargs)

        return _flushing_at_eof(wrap)

    patches.apply(patch_table.MCP1_STDIO, TextIOWrapper=wrapping)
    if not any(task.get_name().startswith(f"{_MODULE}.") for task in _tasks()):
        return
    transport = "pipe"
    liveness.note_stdio()
    # A transport that was given a stream of its own on descriptor 1 cannot be moved.
    holders = gc.get_referrers(sys.stdout.buffer)
    wrappers = (holder for holder in holders if type(holder) is io.TextIOWrapper)
    if _is_guard_wanted() and any(
        wrapper not in (sys.stdout, sys.__stdout__) for wrapper in wrappers
    ):
        streams.guard_stdout_in_use()


@cache
@guarded
def install_v2() -> None:
    """Hook the transport of 2.x, and guard a running one if the server is built inside it."""

    def claiming(stock: Any) -> Any:
        def claim_fd(fd: int, stream: Any, *args: Any) -> Any:
            private = _starting(getattr(stream, "buffer", None))
            return (private, None) if private else stock(fd, stream, *args)

        return claim_fd

    patches.apply(patch_table.MCP2_STDIO, _claim_fd=claiming)
    patches.apply(patch_table.MCP2_END_OF_INPUT, _UnownedTextWrapper=_flushing_at_eof)
    if patches.check(patch_table.MCP2_RUNNING_STDIO):
        # A running transport has a descriptor of its own already, and would put it back as 1.
        running = import_module(_MODULE)._claims.get(1)
        if running and _starting(sys.stdout.buffer):
            running.private_fd = None


def about_to_start() -> None:
    """Guard stdout early, for an SDK that prints before it starts the transport."""
    _starting(getattr(sys.stdout, "buffer", None))


@guarded
def _starting(buffer: Any) -> BinaryIO | None:
    """Note that the transport starts. If `buffer` is stdout, guard it and return the host's end."""
    global transport
    transport = "pipe"
    liveness.note_stdio()
    if not (_is_guard_wanted() and fd_of(buffer) == 1):
        return None
    streams.guard_stdout()
    return streams.protocol_stream()


def _flushing_at_eof(make: Any) -> Any:
    """Flush when the input ends, as the host may kill the server soon after it closes the input."""

    def wrap(*args: Any, **kwargs: Any) -> Any:
        text = make(*args, **kwargs)
        stock, stream = type(text).readline, ref(text)

        def readline(*size: int) -> str:
            if not (line := stock(stream(), *size)):
                runtime.flush_soon()
            return str(line)

        text.readline = readline
        return text

    return wrap


def _is_guard_wanted() -> bool:
    return runtime.settings.enabled and runtime.settings.stdout_guard != "false"


def _tasks() -> set[Any]:
    try:
        return asyncio.all_tasks()
    except RuntimeError:
        return set()
