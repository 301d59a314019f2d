"""`python -m benchmarks.history`: what the history costs to write, to keep and to report on."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.contestants import heading, row, spread
from benchmarks.made_up_history import write_copies
from benchmarks.receiver import Receiver
from tests.support.process import StdioHost, environment

CALLS, LINES = 10_000, 3
"""Of each server. A larger history is made of copies of theirs."""
_SERVER = [sys.executable, Path(__file__).with_name("server.py"), "mcp-otel"]
_SLOW_CALLS = 20
_COMMANDS = (
    "report --since 30d",
    "report",
    "history --since 30d --failed",
    "history --since 30d --slower-than 1s",
    "history --trace 0001aaaa",
)
# A child's peak memory starts from its parent's, so the parent has to be small.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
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
        write_copies(source, folder, processes=processes, repeats=repeats, days=29)
        cells = []
        for words in _COMMANDS:
            command = [sys.executable, "-m", "mcp_otel", *words.split(), "--dir", str(folder)]
            runs = [_run(command) for _ in range(rounds if processes == 10 else 1)]
            assert words != _COMMANDS[0] or f"{title.split()[0]} tool calls" in runs[0][0]
            cells.append(f"{median(run[1] for run in runs):.1f} s, {runs[0][2]:.0f} MB")
        columns.append(cells)
    heading("Reading a month: CPU time and peak memory", "Command", *histories)
    for words, *cells in zip(_COMMANDS, *columns, strict=True):
        row(f"`{words}`", *cells)


def _run(command: list[str]) -> tuple[str, float, float]:
    """Return a command's output, its CPU time, and its peak memory in MB."""
    measured = [sys.executable, "-c", _MEASURED, *command]
    output = subprocess.check_output(measured, env=environment(), encoding="utf-8")
    cpu_s, peak_mb = map(float, output.splitlines()[-1].split())
    return output, cpu_s, peak_mb


if __name__ == "__main__":
    main()
