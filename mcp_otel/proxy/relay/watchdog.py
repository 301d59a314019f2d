"""A shell beside the server, for three things that the proxy cannot do itself on POSIX.

It kills the server when the proxy is killed. It reads the server's stderr after the proxy has gone,
so that a detached job does not die of writing there. And as it is in our process group, its death
tells that a signal was sent to the whole group, and so has reached the server without our help.
"""

import os
import select
import subprocess
import threading
from contextlib import suppress

# Each line that the shell reads, and answers, names the process to kill. Its fd 2 is for reading.
_SCRIPT = """exec 3<&2 2>/dev/null; ulimit -c 0; pid=$0
while read -r line; do pid=$line; echo; done
[ -z "$pid" ] || kill -s KILL "$pid"
command -p cat <&3 >/dev/null"""


class Watchdog:
    """Watches over the server `pid`, whose stderr can be read from the descriptor `stderr`."""

    def __init__(self, pid: int, stderr: int) -> None:
        self._pid, self._stderr = str(pid), os.dup(stderr)
        self._lock = threading.RLock()
        self._shell = self._start()

    def signal_to_group(self) -> int | None:
        """Return the signal that our process group has had since the last call, if any."""
        with self._lock:
            # A second signal's handler may interrupt this call, and then finds no shell.
            shell, self._shell = self._shell, None
            if not (shell and shell.stdin and shell.stdout):
                return None
            with suppress(OSError):
                shell.stdin.write(f"{self._pid}\n".encode())
                if shell.stdout.read(1):
                    self._shell = shell
                    return None
            with shell:
                self._shell = self._start()
            return -shell.returncode

    def note_exit(self) -> int | None:
        """Forget the server, which has exited, and return what `signal_to_group` does.

        The shell stays only if a child of the server still holds its stderr.
        """
        with self._lock:
            self._pid = ""
            number, poll = self.signal_to_group(), select.poll()
            poll.register(self._stderr, select.POLLHUP)
            if self._shell and poll.poll(0):
                with self._shell as shell:
                    self._shell = None
                    shell.kill()
            return number

    def _start(self) -> "subprocess.Popen[bytes] | None":
        with suppress(OSError):  # A container may have no shell, but there all end together.
            return subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, self._pid],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                env={},
            )
        return None
