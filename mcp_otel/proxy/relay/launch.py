"""Start the server as a child process that gets our signals and ends when we do.

Only this module is imported before the server starts, so it must import little.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from os import _exit  # These two are bound before the runtime patches them.
from signal import signal as set_handler

from mcp_otel.core.protocol import PROXY_VARIABLE

_FORWARDED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_GRACE_S, MAX_SHUTDOWN_S = 0.25, 10
# This process cannot handle SIGKILL. So a shell waits for our end of a pipe to close, and then
# kills the server's process group.
_WATCHDOG_SCRIPT = 'read -r _; kill -s KILL -- "-$0"'


class ServerProcess:
    """The server, in a process group of its own on POSIX and in our job on Windows."""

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

        line: list[str] | str = command
        if sys.platform == "win32":
            from mcp_otel.proxy.relay import windows

            windows.end_descendants_with_us()
            line = windows.command_line(command)
        self.stdout, child_end = os.pipe()
        pipe, status = subprocess.PIPE, os.fstat(child_end)
        announcement = f"{status.st_dev}:{status.st_ino} {name or ''}"
        self.process = subprocess.Popen(
            line,
            bufsize=0,
            stdin=pipe,
            stdout=child_end,
            stderr=pipe,
            env=_given_environment() | {PROXY_VARIABLE: announcement},
            close_fds=sys.platform == "win32",  # The server inherits the host's descriptors.
            # In our process group, the server would get a signal to the group twice.
            start_new_session=True,
        )
        os.close(child_end)
        self._watchdog = self._start_watchdog()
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
                # If a signal ended only a launcher, the real server gets longer to shut down.
                deadline_s = time.monotonic() + _GRACE_S * (8 if self.was_signalled else 1)
                while time.monotonic() < deadline_s:
                    time.sleep(0.01)
                    os.killpg(self.process.pid, 0)
                os.killpg(self.process.pid, signal.SIGKILL)
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.wait()
        return status

    def _start_watchdog(self) -> "subprocess.Popen[bytes] | None":
        if sys.platform != "win32":
            # A container may have no shell, but there all processes end together.
            with suppress(OSError):
                return subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG_SCRIPT, str(self.process.pid)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        return None


def _given_environment() -> dict[str, str]:
    """Return the environment as the host gave it. In the C locale, Python adds `LC_CTYPE`."""
    environment = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as given:  # noqa: PTH123  pathlib is slow to load.
        if b"\0LC_CTYPE=" not in b"\0" + given.read():
            environment.pop("LC_CTYPE", None)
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


def ending(status: int) -> str:
    """Describe an exit status, as the rest of a sentence that begins "The server"."""
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
