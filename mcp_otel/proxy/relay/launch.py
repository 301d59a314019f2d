"""Start the server as a child process that gets our signals and ends when we do.

Only this module is imported before the server starts, so it must import little.
"""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from os import _exit  # These two are bound before the runtime patches them.
from signal import signal as set_handler

from mcp_otel.core.protocol import PROXY_VARIABLE
from mcp_otel.proxy.relay.watchdog import Watchdog

_FORWARDED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
MAX_SHUTDOWN_S = 10


class RelayedProcess:
    """The server, in the process group that the host gave us.

    What the host does to that group thus reaches the server's children as it would without us,
    and nothing else ends them.
    """

    def __init__(self, command: list[str], name: str | None) -> None:
        self._signalled_s: float | None = None
        self.signals = [
            number
            for name in _FORWARDED_SIGNALS
            if (number := getattr(signal, name, None))
            and signal.getsignal(number) != signal.SIG_IGN
        ]
        early: list[int] = []
        for number in self.signals:
            signal.signal(number, lambda number, _: early.append(number))

        # If the host closed a standard stream, one of our pipes would take its number.
        while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
            os.set_inheritable(spare, True)
        os.close(spare)
        self.stdout, child_end = os.pipe()
        status = os.fstat(child_end)
        announcement = {PROXY_VARIABLE: f"{status.st_dev}:{status.st_ino} {name or ''}"}
        self.process = _start(command, child_end, _given_environment() | announcement)
        os.close(child_end)
        self._watchdog: Watchdog | None = None
        if sys.platform != "win32" and self.process.stderr:
            self._watchdog = Watchdog(self.process.pid, self.process.stderr.fileno())
        for number in self.signals:
            signal.signal(number, lambda number, _: self.forward(number))
        for number in early:
            self.forward(number)

    @property
    def was_signalled(self) -> bool:
        """Whether the server was signalled recently. It may survive a signal and go on serving."""
        since_s = self._signalled_s
        return since_s is not None and time.monotonic() - since_s < MAX_SHUTDOWN_S

    def forward(self, number: int) -> None:
        """Pass a signal on, unless the server has it too, by its group or by a Windows console."""
        self._signalled_s, pid = time.monotonic(), self.process.pid
        if sys.platform != "win32" and self._watchdog and self.process.returncode is None:
            with suppress(OSError):
                if self._watchdog.signal_to_group() != number or os.getpgid(pid) != os.getpgrp():
                    os.kill(pid, number)

    def wait(self) -> int:
        """Wait for the server's status."""
        status = self.process.wait()
        # The server may die of a signal to the group before our own handler runs.
        if self._watchdog and self._watchdog.note_exit():
            self._signalled_s = time.monotonic()
        return status


def _start(command: list[str], stdout: int, env: dict[str, str]) -> "subprocess.Popen[bytes]":
    """Start whatever a host could have started."""

    def popen(line: list[str] | str) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            line,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=env,
            close_fds=sys.platform == "win32",  # The server inherits the host's descriptors.
        )

    program, *arguments = command
    program = os.path.expanduser(program)  # noqa: PTH111  pathlib is slow to load.
    if sys.platform == "win32":
        from mcp_otel.proxy.relay import windows

        process = popen(windows.command_line([program, *arguments]))
        windows.end_with_us(process.pid)
        return process
    try:
        return popen([program, *arguments])
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    import shutil

    # Node, like `execvp`, gives a script without `#!` to the shell.
    return popen(["/bin/sh", shutil.which(program) or program, *arguments])


def _given_environment() -> dict[str, str]:
    """Return the environment as the host gave it. In the C locale, Python sets `LC_CTYPE`."""
    environment = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as given:  # noqa: PTH123
        _, is_given, rest = (b"\0" + given.read()).partition(b"\0LC_CTYPE=")
        environment["LC_CTYPE"] = os.fsdecode(rest.partition(b"\0")[0])
        if not is_given:
            del environment["LC_CTYPE"]
    return environment


def exit_as(status: int) -> None:
    """Exit with the server's status, or by its signal. No exit hook runs."""
    if sys.platform == "win32":
        _exit(status - 2**32 if status >= 2**31 else status)
    elif status < 0:
        import resource

        # Our core dump would overwrite the server's.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler.
            set_handler(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    _exit(128 - status if status < 0 else status)
