"""Resident memory over the bare server's, after 10,000 and 100,000 calls of three lines."""

import socket
import time

from benchmarks import targets
from benchmarks.contestants import CONTESTANTS, Running, heading, row

_STEP = 10_000


def main(_: int) -> None:
    heading("Memory on stdio", "Collector", "MB added at 10,000 calls", "At 100,000", "All arrived")
    bare = _run("bare")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for state, endpoint in (
            ("live", ""),
            ("dead", f"http://127.0.0.1:{refusing.getsockname()[1]}"),
        ):
            early, late, arrived = _run("mcp-otel", endpoint)
            row(
                state, f"{early - bare[0]:.1f}", f"{late - bare[1]:.1f}", "yes" if arrived else "no"
            )
            if state == "live":
                added = [early - bare[0], late - bare[1]]
                targets.report("Memory over bare, MB", added, limit=22, digits=1)


def _run(name: str, endpoint: str = "") -> tuple[float, float, bool]:
    server = Running(CONTESTANTS[name], "stdio", endpoint)
    try:
        server.call(_STEP, 3)
        early = server.memory_mb()
        server.call(9 * _STEP, 3)
        return early, server.memory_mb(), server.delivered(time.monotonic() + 5)
    finally:
        server.stop()
