"""Run a stdio server for `check`. Every wait on the server has a deadline."""

import errno
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import IO, NamedTuple, cast

MAX_LINE_BYTES = 16 * 2**20
HOST_EXIT_TIMEOUT_S = 2
"""How long the official clients wait after closing stdin, and again after SIGTERM."""
EXIT_WAIT_S = 5
ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_DRAIN_TIMEOUT_S = 1
_MAX_STDERR_BYTES = 2**17


class Exit(NamedTuple):
    """A server's exit status, and how long after its stdin closed it exited."""

    status: int
    after_s: float


class ServerProcess:
    """A server process. Calls `on_line` for each line of stdout, and `on_end` after the last.

    Whatever `on_line` returns is written to stdin. A line longer than `MAX_LINE_BYTES` arrives in
    pieces, the first of which is over that size. A command that cannot be run raises `OSError`.
    """

    def __init__(
        self,
        command: list[str],
        env: Mapping[str, str],
        cwd: Path | None,
        on_line: Callable[[bytes], bytes | None],
        on_end: Callable[[], None],
    ) -> None:
        self._process = _start(command, env, cwd)
        self._on_line, self._on_end = on_line, on_end
        self._input: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._stderr = b""
        self._exited = threading.Event()
        self._readers = [start_thread(self._read_stdout), start_thread(self._read_stderr)]
        start_thread(self._write)
        start_thread(self._wait)

    @property
    def stderr(self) -> str:
        """The last part of what the server wrote to stderr."""
        text = self._stderr.decode(errors="replace")
        # A line that has lost its start may show a secret without its name.
        return text.partition("\n")[2] if len(self._stderr) == _MAX_STDERR_BYTES else text

    def send(self, line: bytes) -> None:
        """Queue a line, so that a server that does not read cannot block the caller."""
        self._input.put(line)

    def close_input(self, wait_s: float = EXIT_WAIT_S) -> Exit | None:
        """Close stdin as a host does. Return None if the server has not exited in `wait_s`."""
        closed_s = time.monotonic()
        self._input.put(None)
        if not self._exited.wait(wait_s):
            return None
        return Exit(self._process.returncode, time.monotonic() - closed_s)

    def end(self) -> None:
        """End the server and its children, and read what is left in the pipes."""
        self._input.put(None)
        if sys.platform == "win32":
            if not self._exited.is_set():
                tree = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
                subprocess.run(tree, capture_output=True, check=False)
        else:
            for number in (signal.SIGTERM, signal.SIGKILL):
                # macOS raises PermissionError for a process group that has exited.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, number)
                self._exited.wait(HOST_EXIT_TIMEOUT_S)
        self._drain()

    def _drain(self) -> None:
        deadline_s = time.monotonic() + _DRAIN_TIMEOUT_S
        for reader in self._readers:
            reader.join(max(0, deadline_s - time.monotonic()))

    def _wait(self) -> None:
        self._process.wait()
        self._exited.set()
        # A child of the server may keep stdout open, so `on_end` cannot wait for end of file.
        self._drain()
        self._on_end()

    def _write(self) -> None:
        with suppress(OSError), cast(IO[bytes], self._process.stdin) as stdin:
            while (line := self._input.get()) is not None:
                stdin.write(line)
                stdin.flush()

    def _read_stdout(self) -> None:
        with cast(IO[bytes], self._process.stdout) as stdout:
            while line := stdout.readline(MAX_LINE_BYTES + 1):
                if reply := self._on_line(line):
                    self.send(reply)
        self._on_end()

    def _read_stderr(self) -> None:
        with cast(BufferedReader, self._process.stderr) as stderr:
            while data := stderr.read1():
                self._stderr = (self._stderr + data)[-_MAX_STDERR_BYTES:]


def _start(
    command: list[str], env: Mapping[str, str], cwd: Path | None
) -> "subprocess.Popen[bytes]":
    program = os.path.expanduser(command[0])  # noqa: PTH111  Path's can raise.
    # Windows finds `npx.cmd` from `npx` only through `which`.
    found = shutil.which(program, path=os.pathsep.join(os.get_exec_path(env))) or program
    try:
        return subprocess.Popen(
            [found if sys.platform == "win32" else program, *command[1:]],
            env=env,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A new session lets `end` signal a launcher's children too.
            start_new_session=True,
        )
    except OSError as error:
        if error.errno != errno.ENOEXEC or sys.platform == "win32":
            raise
    return _start(["/bin/sh", found, *command[1:]], env, cwd)  # Node does this without a `#!`.


def start_thread(job: Callable[[], None]) -> threading.Thread:
    """Run `job` on a daemon thread, so that a server that hangs cannot keep us from exiting."""
    thread = threading.Thread(target=job, daemon=True)
    thread.start()
    return thread
