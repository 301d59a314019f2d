"""Tell the proxy that its server is instrumented, so that only one of them records each request.

The server sees more (tracebacks, its own spans), so the proxy is the one that stops recording.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from mcp_otel.core.protocol import PROXY_VARIABLE
from mcp_otel.core.request import Server
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.streams.descriptors import identity
from mcp_otel.process.streams.stdout_guard import streams

METHOD = "notifications/mcp_otel/instrumented"
LINE = b'{"jsonrpc":"2.0","method":"%b"}\n' % METHOD.encode()
MAX_DESCRIPTORS = 256


@guarded
def announce(server: Server) -> None:
    """Notify the proxy, and give the server the name that the proxy has for it."""
    pipe, _, name = os.environ[PROXY_VARIABLE].partition(" ")
    if notify_proxy(pipe) and name:
        server.given_name = name


@cache
def notify_proxy(pipe: str) -> bool:
    """Write the notification to the proxy's pipe, and return whether this process has it."""
    for fd in _descriptors_of(pipe):
        with suppress(OSError):
            os.write(fd, LINE)
            return True
    return False


def _descriptors_of(pipe: str) -> Iterator[int]:
    if sys.platform == "win32":  # Windows gives a pipe no identity to search for.
        yield streams.protocol_fd or 1
    else:
        # A guard may have moved the pipe from descriptor 1. The server's children do not have it.
        for fd in range(1, MAX_DESCRIPTORS):
            if ":".join(map(str, identity(fd) or ())) == pipe:
                yield fd
