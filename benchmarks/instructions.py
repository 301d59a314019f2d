"""Machine instructions per call on stdio, which other load on the machine does not change.

It leaves out the kernel and the caches, so it is for tuning; `calls` has what a server pays.
"""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.contestants import CONTESTANTS, Running, heading, row

_CALLS = 300
_NAMES = ("bare", "mcp-otel", "hand-written")


def main(_: int) -> None:
    heading("Thousands of instructions a call", "Contestant", "0 lines", "3 lines")
    for name in _NAMES:
        row(name, *(f"{count / 1e3:,.0f}" for count in count_for(name)))


def count_for(name: str) -> list[float]:
    """Return the instructions of all threads for a call of no lines, and for one of three."""
    with tempfile.TemporaryDirectory() as folder:
        dumps = Path(folder, "dump")
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--instr-atstart=no"]
        valgrind.append(f"--callgrind-out-file={dumps}")
        server = Running(CONTESTANTS[name], "stdio", under=valgrind)
        try:
            _work(server, 50, 3)
            _control(server, "--instr=on")
            for lines in (0, 3):
                _work(server, _CALLS, lines)
                _control(server, "--dump")
        finally:
            server.stop()
        texts = (dumps.with_suffix(f".{part}").read_text() for part in (1, 2))
        return [int(re.findall(r"(?m)^totals: (\d+)", text)[0]) / _CALLS for text in texts]


def _work(server: Running, calls: int, lines: int) -> None:
    server.call(calls, lines)
    if not server.delivered(time.monotonic() + 120):
        raise SystemExit(f"{server.contestant.name} dropped telemetry")


def _control(server: Running, option: str) -> None:
    command = ["callgrind_control", option, str(server.process.popen.pid)]
    subprocess.run(command, check=True, capture_output=True)
