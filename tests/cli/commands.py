"""Run `mcp-otel` as a user would: in a process of its own."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "mcp_otel"]
DEADLINE_S = 100


def environment(**variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("OTEL_", "MCP_OTEL_", "COLUMNS"))
        and not name.upper().endswith("_PROXY")
    }
    return {**inherited, "FASTMCP_CHECK_FOR_UPDATES": "off", **variables}


def run(*arguments, cwd=None, command=COMMAND, **variables):
    done = subprocess.run(
        [*command, *map(str, arguments)],
        env=environment(**variables),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=DEADLINE_S,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def refusing_endpoint():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


class Running:
    """A command that runs until it is stopped, with its output so far in `out` and `err`."""

    def __init__(self, *arguments, **variables):
        self.out = self.err = ""
        self._changed = threading.Condition()
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            env=environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._readers = [
            threading.Thread(target=self._read, args=pair, daemon=True)
            for pair in (("out", self.process.stdout), ("err", self.process.stderr))
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.finish()
        assert "Traceback" not in self.err, self.err

    def wait_for(self, text, stream="out"):
        with self._changed:
            found = self._changed.wait_for(lambda: text in getattr(self, stream), DEADLINE_S)
        assert found, f"{text!r} never came:\n{self.out}\n{self.err}"

    def finish(self):
        status = self.process.wait(DEADLINE_S)
        for reader in self._readers:
            reader.join(DEADLINE_S)
        return status

    def _read(self, name, stream):
        with stream:
            for line in stream:
                with self._changed:
                    setattr(self, name, getattr(self, name) + line.decode().replace("\r\n", "\n"))
                    self._changed.notify_all()
