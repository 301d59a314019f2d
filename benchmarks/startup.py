"""Time from spawning a server to its first answer, and to the answer of its first tool call."""

import time
from statistics import median

from benchmarks.contestants import CONTESTANTS, Contestant, Running, heading, row, spread

_SAME_AS_ANOTHER = ("stock", "mcp-otel, opted in")


def main(rounds: int) -> None:
    contestants = [it for it in CONTESTANTS.values() if it.name not in _SAME_AS_ANOTHER]
    for contestant in contestants:  # Fills the file and bytecode caches.
        _start(contestant)
    results = [{it.name: _start(it) for it in contestants} for _ in range(3 * rounds)]
    heading(
        "Start-up on stdio",
        "Contestant",
        "First answer ms",
        "Over bare",
        "First tool answer, over bare",
    )
    for it in contestants:
        row(
            it.name,
            f"{median(result[it.name][0] for result in results) * 1e3:.0f}",
            *(spread([r[it.name][i] / r[it.baseline][i] for r in results]) for i in (0, 1)),
        )


def _start(contestant: Contestant) -> tuple[float, float]:
    server = Running(contestant, "stdio")
    first_s = time.perf_counter() - server.started
    server.call(1, 3)
    tool_s = time.perf_counter() - server.started
    server.stop()
    return first_s, tool_s
