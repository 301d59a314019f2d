"""A shell beside the server, which does two things that the proxy cannot do on POSIX.

It kills the server when the proxy is killed. And as it is in our process group, its death tells
that a signal was sent to the whole group, and so has reached the server without our help.
"""

import subprocess
from contextlib import suppress

_SCRIPT = 'ulimit -c 0; while read -r _; do echo; done; kill -s KILL "$0"'


class Watchdog:
    """Kills the process `pid` when this process ends, unless `stop` is called first."""

    def __init__(self, pid: int) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        with suppress(OSError):  # A container may have no shell, but there all end together.
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, str(pid)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={},
            )

    def fatal_signal(self) -> int | None:
        """Return the signal that has ended the shell, or None if the shell still answers."""
        shell = self._shell
        if not (shell and shell.stdin and shell.stdout):
            return None
        with suppress(OSError):
            shell.stdin.write(b"\n")
            if shell.stdout.read(1):
                return None
        return -shell.wait()

    def stop(self) -> None:
        """End the shell and leave the server alone."""
        if self._shell:
            with self._shell:
                self._shell.kill()
