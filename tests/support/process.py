"""A real server subprocess, and a host on its pipes."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

from mcp_otel.core.names import LOOP_BLOCKED_EVENT
from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.host import DEADLINE_S, LEGACY, Host

ROOT = Path(__file__).parents[2]
SERVERS = ROOT / "tests" / "servers"


def environment(**extra):
    """This process's environment, less whatever would steer the server or its exporters."""
    steering = (
        "OTEL_",
        "MCP_OTEL_",
        "PYTHONUNBUFFERED",
        "PYTHONDONTWRITE",
        "HTTP_PROXY",
        "HTTPS_PROXY",
    )
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith(steering)}
    return kept | {"FASTMCP_CHECK_FOR_UPDATES": "off"} | extra


def bare_environment():
    """The least that a process of ours needs: without it, it would write to the real home."""
    return {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"]}


class Process:
    """`stderr` is "read", "unread" (a pipe that nobody reads), or a file to write to."""

    def __init__(self, command, env, stderr="read", **options):
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env=environment(**env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if isinstance(stderr, str) else stderr,
            **options,
        )
        self.lines = []
        self._more = threading.Condition()
        self._threads = []
        if stderr == "read":
            self.read_stderr()

    def read_stderr(self):
        def read():
            for line in self.popen.stderr:
                with self._more:
                    self.lines.append(line.decode(errors="replace").removesuffix("\n"))
                    self._more.notify_all()

        self.in_background(read)

    def in_background(self, function):
        self._threads.append(threading.Thread(target=function, daemon=True))
        self._threads[-1].start()

    def wait_for_stderr(self, text):
        seen = 0

        def arrived():
            nonlocal seen
            fresh, seen = self.lines[seen:], len(self.lines)
            return any(text in line for line in fresh)

        with self._more:
            assert self._more.wait_for(arrived, DEADLINE_S), self.stderr[-3000:]

    @property
    def stderr(self):
        return "\n".join(self.lines)

    @property
    def records(self):
        """Less those of a blocked loop, which any tool may earn on a busy machine: see `logged`."""
        return [record for record in self._parsed() if record["event"] != LOOP_BLOCKED_EVENT]

    def logged(self, event):
        return [record for record in self._parsed() if record["event"] == event]

    def _parsed(self):
        return [json.loads(line) for line in self.lines if line.startswith('{"timestamp"')]

    def stop(self, signal=None):
        """End the server as a host does, by a signal or else by closing its input."""
        started = time.monotonic()
        if signal:
            self.popen.send_signal(signal)
        else:
            self.popen.stdin.close()
        status = self.popen.wait(DEADLINE_S)
        self.exit_s = time.monotonic() - started
        for thread in self._threads:
            thread.join(DEADLINE_S)
        return status

    def clean_up(self, check=True):
        self.popen.kill()
        self.popen.wait()
        for thread in self._threads:
            thread.join(5)
        if check:
            assert INTERNAL_ERROR not in self.stderr, self.stderr[-6000:]


class StdioHost(Host, Process):
    """Leaving a `with` block waits for the server to exit, which flushes its telemetry."""

    def __init__(
        self, command, env, *, revision=LEGACY, name="test-host", sampling=None, **options
    ):
        Host.__init__(self, revision, name, sampling)
        Process.__init__(self, command, env, **options)
        self.junk = []
        self._writing = threading.Lock()
        self.in_background(self._read)

    def __enter__(self):
        return self.handshake()

    def __exit__(self, kind, *_):
        if kind is None and self.popen.poll() is None:
            assert self.stop() == 0, self.stderr[-3000:]

    def why_silent(self):
        return self.stderr[-3000:]

    def transmit(self, message):
        with self._writing:
            self.popen.stdin.write(json.dumps(message).encode() + b"\n")
            self.popen.stdin.flush()

    def _read(self):
        for line in self.popen.stdout:
            if line.startswith(b"{") and b'"jsonrpc"' in line:
                self.receive(json.loads(line))
            else:
                self.junk.append(line)
        self.hang_up()
