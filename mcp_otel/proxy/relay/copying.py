"""Copy the server's streams unread. The proxy does this when a package that it needs is broken."""

import os
from contextlib import suppress
from threading import Thread

from mcp_otel.proxy.relay.launch import RelayedProcess

_DRAIN_S = 2  # A child of the server may hold its streams open.


def copy_until_exit(child: RelayedProcess) -> int:
    """Copy all three streams, and return the server's status."""
    stdin, stderr = child.process.stdin, child.process.stderr
    assert stdin is not None and stderr is not None

    def feed() -> None:
        _copy(0, stdin.fileno())
        stdin.close()

    outputs = [
        Thread(target=_copy, args=ends, daemon=True)
        for ends in ((child.stdout, 1), (stderr.fileno(), 2))
    ]
    for thread in (Thread(target=feed, daemon=True), *outputs):
        thread.start()
    status = child.wait()
    for thread in outputs:
        thread.join(_DRAIN_S)
    return status


def _copy(source: int, target: int) -> None:
    with suppress(OSError):
        while data := os.read(source, 2**16):
            while data:
                data = data[os.write(target, data) :]
