"""CPU and latency per call. The contestants take turns, and each ratio is taken within a round."""

import time
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks import targets
from benchmarks.contestants import CONTESTANTS, Running, heading, row

# By transport and lines a call: the calls of one turn, and the turns of one round.
WORK = {
    "stdio": {0: (100, 10), 3: (100, 10), 100: (20, 3)},
    "http": {0: (150, 5), 3: (150, 5), 100: (50, 1)},
}
_DELIVERY_S = 7
OURS, _OPTED_IN, _BY_HAND = "mcp-otel", "mcp-otel, opted in", "hand-written"


class _Result(NamedTuple):
    cpu_s: float
    latencies: list[float]


Round = dict[str, _Result]


def main(rounds: int) -> None:
    for transport in WORK:
        results = measure(transport, ["bare", "stock", OURS, _OPTED_IN, _BY_HAND], rounds)
        if transport == "stdio":
            _report_stdio_targets(results[3])
        for lines, some in results.items():
            figure = f"Added CPU over hand-written, {transport}, {lines} lines"
            targets.report(figure, added_over(some, _BY_HAND), limit=1)


def measure(transport: str, names: list[str], rounds: int) -> dict[int, list[Round]]:
    """Print the contestants' costs, and return each round's results by the lines of a call."""
    results: dict[int, list[Round]] = {lines: [] for lines in WORK[transport]}
    for _ in range(rounds):
        # New processes, as one may be a few percent quicker than its twin for all its life.
        servers = [Running(CONTESTANTS[name], transport) for name in names]
        try:
            _round(servers, 3, 100, 2)
            for lines, size in WORK[transport].items():
                results[lines].append(_round(servers, lines, *size))
        finally:
            for server in servers:
                server.stop()
    _print_costs(transport, names, results)
    return results


def added_over(results: list[Round], name: str) -> list[float]:
    """Return the CPU that mcp-otel adds, over what another contestant adds, in each round."""
    return [_added_s(each, OURS) / _added_s(each, name) for each in _with(results, OURS, name)]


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


def _with(results: list[Round], *names: str) -> list[Round]:
    return [result for result in results if result.keys() >= set(names)]


def _report_stdio_targets(results: list[Round]) -> None:
    for name, figure, limit in (
        (OURS, "Whole CPU over stock protocol logging, stdio, 3 lines", 0.65),
        (_OPTED_IN, "The same when the client opts in", 1.25),
    ):
        ratios = [each[name].cpu_s / each["stock"].cpu_s for each in _with(results, name, "stock")]
        targets.report(figure, ratios, limit=limit)
    ratios = [
        _percentile_s([each], OURS, 99) / _percentile_s([each], _BY_HAND, 99)
        for each in _with(results, OURS, _BY_HAND)
    ]
    targets.report("p99 over hand-written, stdio, 3 lines", ratios, limit=1.05)
