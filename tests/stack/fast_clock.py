"""The stack and its servers with every window and interval divided by `SPEED`."""

import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import requests
import yaml

from tests.stack.programs import ROOT, Prometheus, free_port, wait_until
from tests.support.process import bare_environment

SPEED = 15
MINUTE_S = 60 / SPEED
COMMAND = [sys.executable, str(Path(__file__).with_name("troubled_server.py")), str(SPEED)]
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def faster(text):
    """Divide each of Prometheus's durations in a text."""

    def divide(match):
        return f"{int(match[1]) * _UNITS_S[match[2]] * 1000 // SPEED}ms"

    return re.sub(r"(?<![\w.])(\d+)([smhd])\b", divide, text)


class FastPrometheus(Prometheus):
    def configure(self, root=ROOT):
        super().configure(root)
        for name in ("prometheus.yaml", "alerts.yaml"):
            path = self._directory / name
            path.write_text(faster(yaml.safe_dump(yaml.safe_load(path.read_text()))))
        self.command.append(faster("--query.lookback-delta=5m"))


class Scene:
    """One server's processes and callers. Its times are minutes of the fast clock."""

    def __init__(self, name, otelcol, directory):
        self.name, self.otelcol, self.began = name, otelcol, None
        self.environment = bare_environment() | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": otelcol.endpoint,
            "OTEL_METRIC_EXPORT_INTERVAL": str(10_000 // SPEED),
        }
        self.is_over = threading.Event()
        self._log, self._spares, self._cleanup = directory / f"{name}.log", [], ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def prepare(self, processes):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        for _ in range(processes):
            with self._log.open("ab") as log:
                process = subprocess.Popen(COMMAND, env=self.environment, stderr=log, **pipes)
            self._cleanup.enter_context(process)
            self._cleanup.callback(process.kill)
            self._spares.append(process)

    def wait_until_prepared(self):
        for process in self._spares:
            assert process.stdout.readline() == b"imported\n", self._log.read_text()

    def start(self, flaw="none"):
        """Start a process, and unless it has a flaw, wait until it has served a call."""
        process = self._spares.pop()
        process.port = free_port()
        process.stdin.write(f"{self.name} {process.port} {flaw}\n".encode())
        process.stdin.flush()
        if flaw == "none":
            wait_until(lambda: self._answers(process), f"{self.name} to answer", 30)
        return process

    def until(self, minute):
        """Wait for that minute, and return whether the play is still going on."""
        return not self.is_over.wait(max(0, self.began + minute * MINUTE_S - time.time()))

    def every(self, minutes):
        """Yield the minute, at this interval, to the end of the play."""
        while self.until((now := (time.time() - self.began) / MINUTE_S) + minutes):
            yield now + minutes

    def request(self, process, method, params, token="good"):
        headers = {"Accept": "application/json", "MCP-Protocol-Version": "2025-11-25"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        url = f"http://127.0.0.1:{process.port}/mcp"
        return requests.post(url, json=message, headers=headers, timeout=120)

    def call(self, process, tool="search", token="good", **arguments):
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}}
        return self.request(process, "tools/call", params, token)

    def call_aside(self, process, tool, **arguments):
        """Call without waiting for the answer, which the end of the play may cut off."""

        def call():
            with suppress(requests.ConnectionError):
                self.call(process, tool, **arguments)

        threading.Thread(target=call, daemon=True).start()

    def _answers(self, process):
        with suppress(requests.ConnectionError):
            return self.call(process).ok
        return False
