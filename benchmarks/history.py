"""`python -m benchmarks.history`: what the history costs to write, to keep and to report on."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.contestants import heading, row, spread
from benchmarks.receiver import Receiver
from tests.support.process import StdioHost, environment

CALLS, LINES = 10_000, 3
"""Of each server. A larger history is made of copies of theirs."""
_SERVER = [sys.executable, Path(__file__).with_name("server.py"), "mcp-otel"]
_PARSE_ALONE = """
import gc, gzip, pathlib, sys, orjson
gc.disable()
for path in pathlib.Path(sys.argv[1]).iterdir():
    for line in gzip.decompress(path.read_bytes()).splitlines():
        orjson.loads(line)
"""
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
        _reading(written, Path(scratch, "copies"), rounds)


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


def _reading(written: Path, folder: Path, rounds: int) -> None:
    heading("Reading", "Calls", "Command", "CPU s", "Over parsing alone", "Peak MB")
    folder.mkdir()
    report = [sys.executable, "-m", "mcp_otel", "report", "--dir", str(folder)]
    commands = {
        "gzip and orjson alone": [sys.executable, "-c", _PARSE_ALONE, str(folder)],
        "report": report,
        "report --format html": [*report, "--format", "html"],
    }
    for calls, repeats in ((100_000, rounds), (1_000_000, 1)):
        for copy in range(calls // CALLS):
            for path in written.iterdir():
                shutil.copy2(path, folder / re.sub(r"Z-\w{12}", f"Z-{copy:012}", path.name))
        runs = [{name: _run(words) for name, words in commands.items()} for _ in range(repeats)]
        assert f"{calls:,} tool calls" in runs[0]["report"][0]
        for name in commands:
            ratios = [run[name][1] / run["gzip and orjson alone"][1] for run in runs]
            cpu_s, peak_mb = median(run[name][1] for run in runs), runs[0][name][2]
            row(f"{calls:,}", name, f"{cpu_s:.1f}", f"{median(ratios):.2f}", f"{peak_mb:.0f}")


def _run(command: list[str]) -> tuple[str, float, float]:
    """Return a command's output, its CPU time, and its peak memory in MB."""
    measured = [sys.executable, "-c", _MEASURED, *command]
    output = subprocess.check_output(measured, env=environment(), encoding="utf-8")
    cpu_s, peak_mb = map(float, output.splitlines()[-1].split())
    return output, cpu_s, peak_mb


if __name__ == "__main__":
    main()
