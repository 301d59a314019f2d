"""CPU and latency per call. The contestants take turns, and each ratio is taken within a round."""

import time
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks.contestants import CONTESTANTS, Running, heading, row, spread

# By transport and lines a call: the calls of one turn, and the turns of one round.
_WORK = {
    "stdio": {0: (100, 10), 3: (100, 10), 100: (20, 3)},
    "http": {0: (150, 5), 3: (150, 5), 100: (50, 1)},
}
_DELIVERY_S = 7
_OURS = "mcp-otel"


class _Result(NamedTuple):
    cpu_s: float
    latencies: list[float]


Round = dict[str, _Result]


def main(rounds: int) -> None:
    for transport, workloads in _WORK.items():
        names = [name for name in CONTESTANTS if name != "mcp-otel run"]
        results: dict[int, list[Round]] = {lines: [] for lines in workloads}
        for _ in range(rounds):
            # New processes, as one may be a few percent quicker than its twin for all its life.
            servers = [Running(CONTESTANTS[name], transport) for name in names]
            try:
                _round(servers, 3, 100, 2)
                for lines, size in workloads.items():
                    results[lines].append(_round(servers, lines, *size))
            finally:
                for server in servers:
                    server.stop()
        _print_costs(transport, names, results)
        _print_ratios(transport, results)


def _round(servers: list[Running], lines: int, calls: int, turns: int) -> Round:
    """Return a result for each contestant whose telemetry all arrived."""
    before = [server.cpu_s() for server in servers]
    latencies: list[list[float]] = [[] for _ in servers]
    for _ in range(turns):  # Short turns, so that the machine's drift hits all alike.
        for server, taken in zip(servers, latencies, strict=True):
            taken += server.call(calls, lines)
    deadline = time.monotonic() + _DELIVERY_S
    whole = [server.delivered(deadline) for server in servers]
    return {
        server.contestant.name: _Result((server.cpu_s() - cpu_s) / len(taken), taken)
        for server, cpu_s, taken, is_whole in zip(servers, before, latencies, whole, strict=True)
        if is_whole
    }


def _added_s(result: Round, name: str) -> float:
    baseline = CONTESTANTS[name].baseline
    return result[name].cpu_s - (0 if name == baseline else result[baseline].cpu_s)


def _percentile_s(results: list[Round], name: str, percent: int) -> float:
    latencies = [value for result in results for value in result[name].latencies]
    return quantiles(latencies, n=100)[percent - 1]


def _print_costs(transport: str, names: list[str], results: dict[int, list[Round]]) -> None:
    title = "Added CPU in µs (for a bare server, its whole CPU), and latency in ms with 3 lines"
    heading(title, transport, *(f"{lines} lines" for lines in results), "p50", "p99")
    for name in names:
        kept = {lines: [each for each in results[lines] if name in each] for lines in results}
        costs = [
            f"{median(_added_s(each, name) for each in some) * 1e6:,.0f}" if some else "dropped"
            for some in kept.values()
        ]
        percents = (50, 99) if kept[3] else ()
        row(name, *costs, *(f"{_percentile_s(kept[3], name, p) * 1e3:.2f}" for p in percents))


def _print_ratios(transport: str, results: dict[int, list[Round]]) -> None:
    def with_both(lines: int, ours: str, theirs: str) -> list[Round]:
        return [result for result in results[lines] if ours in result and theirs in result]

    heading("Ratios", "mcp-otel, 3 lines unless stated", transport)
    for ours in (_OURS, "mcp-otel, opted in"):
        ratios = [each[ours].cpu_s / each["stock"].cpu_s for each in with_both(3, ours, "stock")]
        row(f"Whole CPU of {ours}, over stock", spread(ratios))
    others = [(3, name) for name in ("hand-written", "Logfire", "Sentry", "fastmcp telemetry")]
    for lines, name in ((0, "hand-written"), *others):
        both = with_both(lines, _OURS, name)
        ratios = [_added_s(each, _OURS) / _added_s(each, name) for each in both]
        row(f"Added CPU over {name}, {lines} lines", spread(ratios))
    ratios = [
        _percentile_s([each], _OURS, 99) / _percentile_s([each], "hand-written", 99)
        for each in with_both(3, _OURS, "hand-written")
    ]
    row("p99 over hand-written", spread(ratios))
