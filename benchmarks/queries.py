"""The dashboards over a month of 1,200 request series: `python -m benchmarks.queries`.

It needs `tests/stack/install`. A run takes some ten minutes, and keeps its data in
`.cache/month`. The exit status is 1 if a budget is missed.
"""

import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import requests

from benchmarks import month
from tests.stack import queries, released
from tests.stack.programs import PROMETHEUS, ROOT, Program, free_port

SAMPLE_LIMIT = 50_000_000  # Prometheus's default for the samples that a query holds at once.
BUDGET = 0.1  # Of that limit, and of the CPU time of the first release's migration page.
RANGE_S = month.END_S - month.START_S
FOLDER: Path = ROOT / ".cache/month"


class Cost(NamedTuple):
    """What one query took."""

    query: str
    cpu_s: float
    peak_samples: int


def prometheus(folder: Path, gogc: int = 75) -> tuple[Any, str]:
    """A Prometheus on the month's data, and its URL. It has no limit, so every query ends."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "prometheus.yaml").write_text(f"runtime: {{gogc: {gogc}}}")  # 75 is the default.
    command = [
        PROMETHEUS,
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/data",
        "--storage.tsdb.retention.time=90d",
        # Blocks of one size are never merged, which would count as the queries' CPU time.
        "--storage.tsdb.min-block-duration=2d",
        "--storage.tsdb.max-block-duration=2d",
        f"--query.max-samples={10 * SAMPLE_LIMIT}",
        "--query.timeout=1h",
        "--web.enable-remote-write-receiver",
        f"--web.listen-address={address}",
    ]
    url = f"http://{address}"
    return Program(command, {}, f"{url}/-/ready", folder / "prometheus.log"), url


def prepare(scrape_s: int) -> Path:
    """Write a month, unless this version of it is there, and return its folder."""
    folder = FOLDER / f"every-{scrape_s}s"
    source, kept = Path(month.__file__).read_bytes(), folder / "month.py"
    if kept.exists() and kept.read_bytes() == source:
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # Otherwise much of the time goes on collecting garbage.
    program, url = prometheus(folder, gogc=1000)
    with program:
        month.write(url, scrape_s)
        program.stop()
    kept.write_bytes(source)
    return folder


def measure(query: Any, process: Any, url: str) -> Cost:
    """Run a query as its panel does for the last 30 days."""
    form = {"query": query.text(RANGE_S), "stats": "all"}
    form |= query.window(month.END_S, RANGE_S) if query.over_time else {"time": month.END_S}
    before_s = sum(process.cpu_times()[:2])
    path = "query_range" if query.over_time else "query"
    reply = requests.post(f"{url}/api/v1/{path}", form, timeout=3600)
    reply.raise_for_status()
    peak = reply.json()["data"]["stats"]["samples"]["peakSamples"]
    return Cost(str(query), sum(process.cpu_times()[:2]) - before_s, peak)


def promql_of(name: str, boards: dict[str, Any]) -> list[Any]:
    """Every Prometheus query of one dashboard."""
    found = queries.queries_of({name: boards[name]})
    return [query for query in found if query.source == "prometheus"]


def show(name: str, costs: list[Cost]) -> float:
    """Print a page's row, and return its CPU time."""
    cpu_s, largest = sum(cost.cpu_s for cost in costs), max(costs, key=lambda cost: cost[2])
    print(f"{name:<22}{cpu_s:>8.1f}{largest.peak_samples:>14,}  {largest.query}", flush=True)
    return cpu_s


def migration() -> tuple[list[Cost], list[Cost]]:
    """The first release's migration page and today's, on the dense month.

    They take turns by panel, since CPU time drifts with what else the machine is doing.
    """
    folder = prepare(month.DENSE_S)
    pages = queries.read_boards(released.unpack(folder / "released")), queries.BOARDS
    turns = [(side, query) for side in (0, 1) for query in promql_of("migration", pages[side])]
    costs: tuple[list[Cost], list[Cost]] = [], []
    program, url = prometheus(folder)
    with program:
        for side, query in sorted(turns, key=lambda turn: turn[1].panel):
            costs[side].append(measure(query, psutil.Process(program.process.pid), url))
    return costs


def other_pages() -> dict[str, list[Cost]]:
    """On the sparse month. What a query holds at once depends on series and steps, not scrapes."""
    program, url = prometheus(prepare(month.SPARSE_S))
    with program:
        process = psutil.Process(program.process.pid)
        names = (name for name in queries.BOARDS if name != "migration")
        return {
            name: [measure(query, process, url) for query in promql_of(name, queries.BOARDS)]
            for name in names
        }


def main() -> int:
    print(f"{'page':<22}{'CPU s':>8}{'most samples':>14}  in")
    before, now = migration()
    before_s, now_s = show("migration, released", before), show("migration", now)
    for name, costs in other_pages().items():
        show(f"{name}, sparse", costs)
        now += costs
    shares = (now_s / before_s, max(cost.peak_samples for cost in now) / SAMPLE_LIMIT)
    print(f"The migration page takes {shares[0]:.1%} of the CPU time that it took.")
    print(f"The largest query holds {shares[1]:.1%} of the sample limit.")
    return int(max(shares) > BUDGET)


if __name__ == "__main__":
    sys.exit(main())
