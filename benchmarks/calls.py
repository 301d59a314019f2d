"""CPU and latency per call. The contestants take turns, and each ratio is taken within a round."""

import time
from collections import defaultdict
from statistics import median, quantiles

from benchmarks.contestants import CONTESTANTS, Running, heading, row, spread

CALLS = {"stdio": {0: 1500, 3: 1500, 100: 100}, "http": {0: 750, 3: 750, 100: 250}}
_TURNS = 5
_DELIVERY_S = 12


def main(rounds: int) -> None:
    for transport, workloads in CALLS.items():
        servers = [
            Running(it, transport) for it in CONTESTANTS.values() if it.name != "mcp-otel run"
        ]
        try:
            _round(servers, 200, 3)
            for lines, calls in workloads.items():
                results = [_round(servers, calls, lines) for _ in range(rounds)]
                _report(f"{transport}, {lines} lines a call", servers, results)
        finally:
            for server in servers:
                server.stop()


def _round(servers: list[Running], calls: int, lines: int) -> dict[str, tuple[float, list[float]]]:
    """Return CPU per call and latencies, for each contestant whose telemetry all arrived."""
    before = [server.cpu_s() for server in servers]
    latencies: list[list[float]] = [[] for _ in servers]
    for _ in range(_TURNS):  # Short turns, so that the machine's drift hits all alike.
        for server, taken in zip(servers, latencies, strict=True):
            taken += server.call(calls // _TURNS, lines)
    deadline = time.monotonic() + _DELIVERY_S
    return {
        server.contestant.name: ((server.cpu_s() - cpu_s) / len(taken), taken)
        for server, cpu_s, taken in zip(servers, before, latencies, strict=True)
        if server.delivered(deadline)
    }


def _report(
    title: str, servers: list[Running], results: list[dict[str, tuple[float, list[float]]]]
) -> None:
    heading(
        title,
        "Contestant",
        "CPU µs",
        "Added µs",
        "Ours added / theirs",
        "p50 ms",
        "p99 ms",
        "MB added",
    )
    memory = {server.contestant.name: server.memory_mb() for server in servers}
    for contestant in (server.contestant for server in servers):
        name, figures = contestant.name, defaultdict(list)
        for result in (result for result in results if name in result):
            added = result[name][0] - result[contestant.baseline][0]
            figures["cpu"].append(result[name][0] * 1e6)
            figures["added"].append(added * 1e6)
            figures["latency"] += result[name][1]
            if contestant.traces and "mcp-otel" in result and added > 0:
                figures["ratio"].append((result["mcp-otel"][0] - result["bare"][0]) / added)
        cuts = quantiles(figures["latency"], n=100) if figures["latency"] else None
        kept = len(figures["cpu"])
        row(
            name if kept == len(results) else f"{name} (whole in {kept} of {len(results)} rounds)",
            spread(figures["cpu"], 0),
            f"{median(figures['added']):.0f}" if kept else "",
            spread(figures["ratio"]) if figures["ratio"] and name != "mcp-otel" else "",
            *((f"{cuts[49] * 1e3:.2f}", f"{cuts[98] * 1e3:.2f}") if cuts else ("", "")),
            f"{memory[name] - memory[contestant.baseline]:.0f}",
        )
    whole = [it for it in results if {"mcp-otel", "stock"} <= it.keys()]
    print("\nOur CPU over stock:", spread([it["mcp-otel"][0] / it["stock"][0] for it in whole]))
