"""The state file, which shows that a process is alive and lists the requests it has in flight.

The process holds a lock on the file, and the system releases the lock however the process ends.
A clean exit removes the file, so a state file that is not locked means that its process was killed.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from mcp_otel.history.files.segments import open_private

MAX_STATE_BYTES = 2**20

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int, *, owner: bool) -> None:
        # A Windows lock blocks readers, so this one is on a byte far past the file's content.
        os.lseek(descriptor, 2**30, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if owner else msvcrt.LK_NBRLCK, 1)
        if not owner:
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int, *, owner: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX if owner else fcntl.LOCK_SH | fcntl.LOCK_NB)


class StateFile:
    """This process's state file, which is created and locked by the constructor."""

    def __init__(self, path: Path) -> None:
        self.path = path
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        self._descriptor = open_private(str(path), flags)
        self._identity = os.fstat(self._descriptor)
        self._written = b""
        with suppress(OSError):  # On a file system without locks, `is_locked` is always true.
            _lock(self._descriptor, owner=True)

    @property
    def is_intact(self) -> bool:
        """False if the file was deleted, or if the server has closed its descriptor."""
        return self._has_descriptor() and self.path.exists()

    def write(self, state: dict[str, Any] | None) -> None:
        """Replace the file's one line with `state`, or empty the file if that is None."""
        line = orjson.dumps(state, option=orjson.OPT_APPEND_NEWLINE) if state else b""
        if line != self._written and self._has_descriptor():
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            os.write(self._descriptor, line)
            os.ftruncate(self._descriptor, len(line))
            self._written = line

    def close(self) -> None:
        """Close the descriptor and keep the file. After a fork, the parent still holds the lock."""
        if self._has_descriptor():
            os.close(self._descriptor)

    def remove(self) -> None:
        """Remove the file, which shows that the process ended cleanly."""
        with suppress(OSError):
            self.write(None)  # Windows cannot remove a file that a reader has open.
        self.close()
        with suppress(OSError):
            self.path.unlink()

    def _has_descriptor(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._descriptor), self._identity)
        except OSError:
            return False


def is_locked(path: Path) -> bool:
    """Say whether a state file's process may be alive."""
    try:
        with path.open("rb") as file:
            _lock(file.fileno(), owner=False)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def read_state(path: Path) -> bytes:
    """Return a state file's content, which is empty while its process starts or ends."""
    with path.open("rb") as file:
        return file.readline(MAX_STATE_BYTES)
