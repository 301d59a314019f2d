"""Time `mcp-otel migrate` on published servers: `python -m benchmarks.migrate`.

Each figure is the wall time of the whole command, writes included, on a fresh copy.
The exit status is 1 if a median is over the budget.
"""

import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.ecosystem.migrate_servers import CALLS, WRAPS_ITS_CONTEXT, copy_of

BUDGET_S_PER_100K_LINES = 10
RUNS = 3
CORPORA = {
    "13 servers": [*CALLS, WRAPS_ITS_CONTEXT],
    "Python 3.12 syntax": ["basic-memory==0.24.1"],
    "dense in calls": [WRAPS_ITS_CONTEXT, "dash-mcp-server==1.1.1"] * 10,
}


def measure(requirements: list[str]) -> tuple[int, int, float]:
    """Return the lines read, the calls rewritten and the seconds taken."""
    with tempfile.TemporaryDirectory() as name:
        for number, requirement in enumerate(requirements):
            copy_of(requirement, Path(name, str(number)))
        lines = sum(path.read_bytes().count(b"\n") for path in Path(name).rglob("*.py"))
        command = [sys.executable, "-m", "mcp_otel", "migrate", "--force", "--format=json", name]
        started = time.perf_counter()
        report = subprocess.run(command, capture_output=True, check=True).stdout
        elapsed_s = time.perf_counter() - started
    calls = sum(finding["status"] == "rewrite" for finding in json.loads(report)["findings"])
    return lines, calls, elapsed_s


def main() -> int:
    print(f"Python {platform.python_version()}, median of {RUNS} runs")
    print(f"{'corpus':<20}{'lines':>9}{'calls':>7}{'seconds':>9}{'per 100,000 lines':>19}")
    rates = []
    for title, requirements in CORPORA.items():
        runs = [measure(requirements) for _ in range(RUNS)]
        lines, calls, _ = runs[0]
        median_s = statistics.median(run[2] for run in runs)
        rates.append(median_s * 100_000 / lines)
        print(f"{title:<20}{lines:>9,}{calls:>7,}{median_s:>9.1f}{rates[-1]:>19.1f}")
    return int(max(rates) > BUDGET_S_PER_100K_LINES)


if __name__ == "__main__":
    sys.exit(main())
