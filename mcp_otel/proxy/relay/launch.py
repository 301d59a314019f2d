"""Start a server in the proxy's place: it gets our signals, and ends when we do.

This is all that is imported before the server starts, so it imports little.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from os import _exit  # As they are before the runtime puts its own ending in front of them.
from signal import signal as set_handler

from mcp_otel.core.protocol import PROXY_VARIABLE

_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_GRACE_S, MAX_SHUTDOWN_S = 0.25, 10
# Nothing in this process can answer SIGKILL, but a shell notices that our end of a pipe has closed.
_GUARDIAN = 'read -r _; kill -s KILL -- "-$0"'


class Child:
    """The server, in a process group of its own on POSIX and in our job on Windows."""

    def __init__(self, command: list[str], name: str | None) -> None:
        self._signalled_s: float | None = None
        self.signals = [
            number
            for name in _FORWARDED
            if (number := getattr(signal, name, None))
            and signal.getsignal(number) != signal.SIG_IGN
        ]
        early: list[int] = []
        for number in self.signals:
            signal.signal(number, lambda number, _: early.append(number))

        line: list[str] | str = command
        if sys.platform == "win32":
            from mcp_otel.proxy.relay import windows

            windows.end_descendants_with_us()
            line = windows.command_line(command)
        self.stdout, theirs = os.pipe()
        pipe, status = subprocess.PIPE, os.fstat(theirs)
        note = f"{status.st_dev}:{status.st_ino} {name or ''}"
        self.process = subprocess.Popen(
            line,
            bufsize=0,
            stdin=pipe,
            stdout=theirs,
            stderr=pipe,
            env=_given_environment() | {PROXY_VARIABLE: note},
            close_fds=sys.platform == "win32",  # What the host passed on is the server's.
            # In our group it would get a signal to the group twice, once from us.
            start_new_session=True,
        )
        os.close(theirs)
        self._guardian = self._guard()
        for number in self.signals:
            signal.signal(number, lambda number, _: self.forward(number))
        for number in early:
            self.forward(number)

    @property
    def was_signalled(self) -> bool:
        """Whether it has just been told to end. A server may take a signal and serve on."""
        since_s = self._signalled_s
        return since_s is not None and time.monotonic() - since_s < MAX_SHUTDOWN_S

    def forward(self, number: int) -> None:
        """Pass a signal on. On Windows the console has sent it to the server too."""
        self._signalled_s = time.monotonic()
        if sys.platform != "win32" and self.process.returncode is None:
            with suppress(OSError):
                os.kill(self.process.pid, number)

    def wait(self) -> int:
        """Wait for the server's status, then end whatever it has left in its group."""
        status = self.process.wait()
        if sys.platform != "win32":
            with suppress(OSError):  # The group is empty.
                os.killpg(self.process.pid, signal.SIGTERM)
                # A launcher that a signal ends leaves the real server to shut down in peace.
                deadline_s = time.monotonic() + _GRACE_S * (8 if self.was_signalled else 1)
                while time.monotonic() < deadline_s:
                    time.sleep(0.01)
                    os.killpg(self.process.pid, 0)
                os.killpg(self.process.pid, signal.SIGKILL)
        if self._guardian:
            self._guardian.kill()
            self._guardian.wait()
        return status

    def _guard(self) -> "subprocess.Popen[bytes] | None":
        if sys.platform != "win32":
            with suppress(OSError):  # A container may have no shell, and ends as a whole.
                return subprocess.Popen(
                    ["/bin/sh", "-c", _GUARDIAN, str(self.process.pid)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        return None


def _given_environment() -> dict[str, str]:
    """Our environment as the host gave it: in the C locale, Python adds `LC_CTYPE` to its own."""
    environment = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as given:  # noqa: PTH123  pathlib is slow to load.
        if b"\0LC_CTYPE=" not in b"\0" + given.read():
            environment.pop("LC_CTYPE", None)
    return environment


def exit_as(status: int) -> None:
    """End this process as the server ended, be it by a signal. No exit hook runs."""
    if sys.platform == "win32":
        _exit(status - 2**32 if status >= 2**31 else status)
    elif status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the server's.
        with suppress(OSError):  # SIGKILL has no handler.
            set_handler(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    _exit(128 - status if status < 0 else status)


def ending(status: int) -> str:
    """Say how a process ended, to follow "it"."""
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
