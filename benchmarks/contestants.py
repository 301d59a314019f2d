"""Each contestant's environment, and a running instance of it."""

import ctypes
import socket
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil

from benchmarks.receiver import Receiver
from tests.support.environments import python_with
from tests.support.http import HttpHost
from tests.support.process import Process, StdioHost

HTTP_CLIENTS = 50
_SERVER = Path(__file__).with_name("server.py")
_OTEL = ("opentelemetry-sdk>=1.46", "opentelemetry-exporter-otlp")


class Contestant(NamedTuple):
    """`lines` says where its log lines go: `export`, `client`, `both` or nowhere."""

    name: str
    requirements: tuple[str, ...]
    traces: bool = True
    lines: str | None = "export"

    @property
    def baseline(self) -> str:
        return "bare fastmcp" if "fastmcp" in self.name else "bare"

    def command(self) -> list[Any]:
        python = python_with(*self.requirements, ours=self.name.startswith("mcp-otel"))
        prefix = [python.with_name("mcp-otel"), "run", "--"] if self.name.endswith("run") else []
        return [*prefix, python, _SERVER, self.name]


CONTESTANTS = {
    contestant.name: contestant
    for contestant in (
        Contestant("bare", ("mcp",), traces=False, lines=None),
        Contestant("stock", ("mcp",), traces=False, lines="client"),
        Contestant("mcp-otel", ("mcp",)),
        Contestant("mcp-otel, opted in", ("mcp",), lines="both"),
        Contestant("mcp-otel run", ("mcp",)),
        Contestant("hand-written", ("mcp", "structlog", *_OTEL)),
        Contestant("Logfire", ("mcp", "logfire")),
        Contestant("Sentry", ("mcp", "sentry-sdk")),
        Contestant("bare fastmcp", ("fastmcp",), traces=False, lines=None),
        Contestant("fastmcp telemetry", ("fastmcp", *_OTEL), lines="client"),
    )
}


class Running:
    """A server process with its clients. Its stderr goes to a pipe that another process reads."""

    def __init__(
        self, contestant: Contestant, transport: str, endpoint: str = "", under: Sequence[str] = ()
    ) -> None:
        self.contestant, self.receiver = contestant, Receiver()
        command = [*under, *contestant.command()]
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint or self.receiver.endpoint}
        self._reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        self.started = time.perf_counter()
        if transport == "stdio":
            self.process = StdioHost(command, env, stderr=self._reader.stdin)
            self.hosts = [self.process.handshake()]
        else:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                fd, port = listener.fileno(), listener.getsockname()[1]
                self.process = Process([*command, fd], env, self._reader.stdin, pass_fds=[fd])
            self.hosts = [HttpHost(port).handshake() for _ in range(HTTP_CLIENTS)]
        self._usage = psutil.Process(self.process.popen.pid)
        self._calls = self._lines = self._notified = 0
        self._lost = 0, 0

    def call(self, calls: int, lines: int) -> list[float]:
        """Make the calls, each client one after another, and return their latencies."""

        level = "info" if self.contestant.lines == "both" else None

        def one_client(host: Any) -> list[tuple[float, int]]:
            results = []
            for _ in range(max(1, calls // len(self.hosts))):
                started = time.perf_counter()
                reply = host.call("work", lines=lines, level=level)
                results.append((time.perf_counter() - started, len(reply.logs)))
                assert reply.text == "done"
                host.received.clear()
            return results

        with ThreadPoolExecutor(len(self.hosts)) as pool:
            results = [result for some in pool.map(one_client, self.hosts) for result in some]
        self._calls += len(results)
        self._lines += len(results) * lines
        self._notified += sum(notified for _, notified in results)
        return [latency for latency, _ in results]

    def delivered(self, deadline: float) -> bool:
        """Wait for the telemetry of all calls since the last check, and return whether it came."""
        while True:
            spans, exported = self.receiver.counts()
            lines = {"export": exported, "client": self._notified, None: self._lines}
            lines["both"] = min(exported, self._notified)
            missing = (
                (self._calls - spans) * self.contestant.traces,
                self._lines - lines[self.contestant.lines],
            )
            if missing == self._lost:
                return True
            if time.monotonic() > deadline:
                self._lost = missing
                return False
            time.sleep(0.1)

    def cpu_s(self) -> float:
        """CPU time of the whole process, all threads included, finer than a scheduler's tick."""
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.process.popen.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def memory_mb(self) -> float:
        return float(self._usage.memory_info().rss / 1e6)

    def stop(self) -> None:
        self.process.clean_up()
        self._reader.communicate()


def spread(values: Sequence[float], digits: int = 2) -> str:
    """Return the median, with the lowest and highest value."""
    if not values:
        return "dropped"
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))
