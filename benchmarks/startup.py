"""Time from spawning a server to its first answer, and to the answer of its first tool call."""

import time
from statistics import median

from benchmarks import targets
from benchmarks.contestants import CONTESTANTS, Contestant, Running, heading, row, spread

_NAMES = ("bare", "mcp-otel", "mcp-otel run", "hand-written")


def main(rounds: int) -> None:
    contestants = [CONTESTANTS[name] for name in _NAMES]
    for contestant in contestants:  # Fills the file and bytecode caches.
        _start(contestant)
    results = [{each.name: _start(each) for each in contestants} for _ in range(3 * rounds)]
    heading(
        "Start-up on stdio",
        "Contestant",
        "First answer ms",
        "Over bare",
        "First tool answer, over bare",
    )
    for each in contestants:
        row(
            each.name,
            f"{median(result[each.name][0] for result in results) * 1e3:.0f}",
            *(spread([r[each.name][i] / r[each.baseline][i] for r in results]) for i in (0, 1)),
        )
    ratios = [result["mcp-otel"][1] / result["bare"][1] for result in results]
    targets.report("First tool answer over bare", ratios, limit=1.12)


def _start(contestant: Contestant) -> tuple[float, float]:
    server = Running(contestant, "stdio")
    first_s = time.perf_counter() - server.started
    server.call(1, 3)
    tool_s = time.perf_counter() - server.started
    server.stop()
    return first_s, tool_s
