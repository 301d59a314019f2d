"""The bare Python server alone and behind the proxy: `python -m benchmarks proxy`.

The contestants take short turns, and each ratio is taken within a round.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks import targets
from benchmarks.contestants import heading, row, spread
from benchmarks.receiver import Receiver
from tests.support.process import environment

_SERVER = [sys.executable, str(Path(__file__).with_name("server.py")), "bare"]
_PROXY = [str(Path(sys.executable).with_name("mcp-otel")), "proxy", "--name", "bench", "--"]
_ABOUT = {"capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
_TURNS, _CALLS = 20, 100


class _Host:
    """The least that a host can do, so that its own time hides none of the proxy's."""

    def __init__(self, variables: dict[str, str]) -> None:
        started_s = time.perf_counter()
        self.process = subprocess.Popen(
            [*(_PROXY if variables else ()), *_SERVER],
            env=environment(**variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.calls = 0
        self._ask("initialize", {"protocolVersion": "2025-11-25", **_ABOUT})
        self.first_answer_s = time.perf_counter() - started_s
        self._send({"method": "notifications/initialized"})
        self._ask("tools/list", {})

    def call(self) -> float:
        started_s = time.perf_counter()
        self.calls += 1
        answer = self._ask("tools/call", {"name": "work", "arguments": {"lines": 0}})
        assert b'"done"' in answer
        return time.perf_counter() - started_s

    def _ask(self, method: str, params: object) -> bytes:
        self._send({"id": f"{method} {self.calls}", "method": method, "params": params})
        assert self.process.stdout
        return self.process.stdout.readline()

    def _send(self, message: dict[str, object]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


def main(rounds: int) -> None:
    receiver = Receiver()
    with tempfile.TemporaryDirectory() as folder:
        setups = {
            "bare": {},
            "proxy, OTLP": {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.endpoint},
            "proxy, history": {"MCP_OTEL_HISTORY": folder},
        }
        _first_answers(setups)  # Fills the file and bytecode caches.
        starts = [_first_answers(setups) for _ in range(3 * rounds)]
        hosts = {name: _Host(variables) for name, variables in setups.items()}
        usage = {name: psutil.Process(host.process.pid) for name, host in hosts.items()}
        _round_trips(hosts)
        before_s = {name: sum(process.cpu_times()[:2]) for name, process in usage.items()}
        trips = [_round_trips(hosts) for _ in range(rounds)]

        columns = ("Round trip ms", "Over bare", "First answer, over bare", "CPU µs a call")
        heading("Behind the proxy", "Contestant", *columns, "MB", "Private MB")
        for name, process in usage.items():
            cpu_s = sum(process.cpu_times()[:2]) - before_s[name]
            row(
                name,
                f"{median(trip[name] for trip in trips) * 1e3:.2f}",
                spread([trip[name] / trip["bare"] for trip in trips]),
                spread([start[name] / start["bare"] for start in starts]),
                f"{cpu_s / (rounds * _TURNS * _CALLS) * 1e6:.0f}",
                f"{process.memory_info().rss / 1e6:.0f}",
                f"{process.memory_full_info().uss / 1e6:.0f}",
            )
            if name != "bare":
                ratios = [trip[name] / trip["bare"] for trip in trips]
                targets.report(f"Round trip over direct, {name}", ratios, limit=1.4)
                memory_mb = process.memory_info().rss / 1e6
                targets.report(f"Memory in MB, {name}", [memory_mb], limit=32, digits=1)
        for host in hosts.values():
            host.process.communicate()
    requests = hosts["bare"].calls + len(starts) + 2  # Each start lists the tools.
    print(f"\n{receiver.counts()[0]:,} spans arrived for {requests:,} requests about tools.")


def _first_answers(setups: dict[str, dict[str, str]]) -> dict[str, float]:
    taken = {}
    for name, variables in setups.items():
        host = _Host(variables)
        host.process.communicate()
        taken[name] = host.first_answer_s
    return taken


def _round_trips(hosts: dict[str, _Host]) -> dict[str, float]:
    taken: dict[str, list[float]] = {name: [] for name in hosts}
    for _ in range(_TURNS):
        for name, host in hosts.items():
            taken[name] += [host.call() for _ in range(_CALLS)]
    return {name: median(times) for name, times in taken.items()}
