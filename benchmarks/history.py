"""`python -m benchmarks.history`: what the history costs to write, to keep and to report on."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.contestants import heading, row, spread
from benchmarks.made_up_history import write_copies, write_trouble
from benchmarks.receiver import Receiver
from tests.support.process import StdioHost, environment

CALLS, LINES = 10_000, 3
"""Of each server. A larger history is made of copies of theirs."""
_SERVER = [sys.executable, Path(__file__).with_name("server.py"), "mcp-otel"]
_MCP_OTEL = [sys.executable, "-m", "mcp_otel"]
_SLOW_CALLS, _FAILED_CALLS, _DAYS = 20, 1000, 29
_COMMANDS = (
    "report --since 30d",
    "report",
    "history --since 30d --failed",
    "history --since 30d --slower-than 1s",
    "history --trace TRACE",
)
_QUESTIONS: dict[str, dict[str, object]] = {
    "report": {"since": "30d"},
    "find_requests": {"since": "30d", "failed": True},
    "get_trace": {"trace": "TRACE"},
}
# A child's peak memory starts from its parent's, so the parent has to be small.
_MEASURED = """
import resource, subprocess, sys, time
start_s = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak_mb = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(time.perf_counter() - start_s, used.ru_utime + used.ru_stime, peak_mb)
"""


def main(rounds: int = 3) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        written = Path(scratch, "written")
        _writing(written)
        _reading(written, Path(scratch), rounds)


def _writing(folder: Path) -> None:
    """Two servers take turns, and each one's CPU time runs until all is delivered."""
    receiver = Receiver()
    settings = {
        "OTLP export": {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.endpoint},
        "history": {"MCP_OTEL_HISTORY": str(folder)},
    }
    hosts = [StdioHost(_SERVER, env, stderr=subprocess.DEVNULL) for env in settings.values()]

    def turn(calls: int) -> list[float]:
        processes = [psutil.Process(host.popen.pid) for host in hosts]
        before = [sum(process.cpu_times()[:2]) for process in processes]
        for _ in range(10):
            for host in hosts:
                for _ in range(calls // 10):
                    assert host.call("work", lines=LINES).text == "done"
                host.received.clear()
        time.sleep(1.5)
        after = [sum(process.cpu_times()[:2]) for process in processes]
        return [(end - start) / calls * 1e6 for start, end in zip(before, after, strict=True)]

    with hosts[0], hosts[1]:
        turns = [turn(CALLS // 10) for _ in range(10)][1:]  # The first one loads the exporters.
    assert receiver.counts() == (CALLS, CALLS * LINES)
    heading(f"Writing, {LINES} lines a call", "Output", "CPU µs a call")
    for name, cpu_us in zip(settings, zip(*turns, strict=True), strict=True):
        row(name, spread(cpu_us, 0))
    print("\nHistory over export:", spread([history / export for export, history in turns]))
    size = sum(path.stat().st_size for path in folder.iterdir())
    print(f"On disk: {size / CALLS:.0f} bytes a call")


def _reading(written: Path, scratch: Path, rounds: int) -> None:
    """A month of ten servers. In the last history each call is alone, and so has its own lines."""
    with StdioHost(_SERVER, {"MCP_OTEL_HISTORY": str(scratch / "slow")}) as host:
        for _ in range(_SLOW_CALLS):
            host.call("work", lines=LINES)
            time.sleep(0.9)
    histories = {
        "100,000 calls in bursts": (written, 10, 1),
        "1,000,000 calls in bursts": (written, 100, 1),
        "100,000 single calls": (scratch / "slow", 250, 20),
    }
    columns = []
    for title, (source, processes, repeats) in histories.items():
        folder = scratch / title
        write_copies(source, folder, processes=processes, repeats=repeats, days=_DAYS)
        trace = write_trouble(folder, calls=_FAILED_CALLS, days=_DAYS)
        calls = int(title.split()[0].replace(",", ""))
        turns, cells = range(rounds if calls < 10**6 else 1), []
        for words in _COMMANDS:
            command = [*_MCP_OTEL, *words.replace("TRACE", trace).split(), "--dir", str(folder)]
            runs = [_run(command) for _ in turns]
            assert words != _COMMANDS[0] or f"{calls + _FAILED_CALLS:,} tool" in runs[0].output
            cells.append(_cell(runs))
        with StdioHost([*_MCP_OTEL, "serve", "--dir", folder], {}) as host:
            for tool, arguments in _QUESTIONS.items():
                asked = {name: trace if name == "trace" else one for name, one in arguments.items()}
                cells.append(_cell([_ask(host, tool, asked) for _ in turns]))
        columns.append(cells)
    heading("Reading a month: wall time (CPU time), peak memory", "Command", *histories)
    titles = [f"`{words}`" for words in _COMMANDS] + [f"`serve`: `{tool}`" for tool in _QUESTIONS]
    for cells in map(list, zip(titles, *columns, strict=True)):
        row(*cells)


class _Run(NamedTuple):
    """The CPU time is that of all processes, and the memory that of the largest."""

    output: str
    wall_s: float
    cpu_s: float
    peak_mb: float


def _run(command: list[str]) -> _Run:
    measured = [sys.executable, "-c", _MEASURED, *command]
    output = subprocess.check_output(measured, env=environment(), encoding="utf-8")
    return _Run(output, *map(float, output.splitlines()[-1].split()))


def _ask(host: StdioHost, tool: str, arguments: dict[str, object]) -> _Run:
    """Ask a running `serve`. Its memory is what it holds afterwards."""
    process = psutil.Process(host.popen.pid)
    start_s, cpu_s = time.perf_counter(), sum(process.cpu_times()[:4])
    text = host.call(tool, **arguments).text
    wall_s, cpu_s = time.perf_counter() - start_s, sum(process.cpu_times()[:4]) - cpu_s
    return _Run(text, wall_s, cpu_s, process.memory_info().rss / 1e6)


def _cell(runs: list[_Run]) -> str:
    assert all("no card" in run.output for run in runs)
    wall_s, cpu_s = median(run.wall_s for run in runs), median(run.cpu_s for run in runs)
    return f"{wall_s:.1f} s ({cpu_s:.1f} s), {max(run.peak_mb for run in runs):.0f} MB"


if __name__ == "__main__":
    main()
