"""The file by which a process says that it is alive, and which calls it is in the middle of.

Its owner holds a lock on it, which the system releases however the process ends. A clean exit
removes the file, so one that is there and not locked is that of a process that was killed.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from mcp_otel.history.files.segments import for_the_owner

MAX_STATE = 2**20

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int, *, owner: bool) -> None:
        # Locks are mandatory here, so this one is on a byte that nobody reads.
        os.lseek(descriptor, 2**30, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if owner else msvcrt.LK_NBRLCK, 1)
        if not owner:
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int, *, owner: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX if owner else fcntl.LOCK_SH | fcntl.LOCK_NB)


class Claim:
    """This process's state file, from its creation until `release`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        self._descriptor = for_the_owner(str(path), flags)
        self._identity = os.fstat(self._descriptor)
        self._stated = b""
        with suppress(OSError):  # Where there are no locks, `is_held` always says yes.
            _lock(self._descriptor, owner=True)

    @property
    def stands(self) -> bool:
        """False if the file was deleted, or the server has closed a descriptor that is ours."""
        return self._has_descriptor() and self.path.exists()

    def state(self, facts: dict[str, Any] | None) -> None:
        """Replace the first line, which is all that is ever read. None leaves the file empty."""
        line = orjson.dumps(facts, option=orjson.OPT_APPEND_NEWLINE) if facts else b""
        if line != self._stated and self._has_descriptor():
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            os.write(self._descriptor, line)
            os.ftruncate(self._descriptor, len(line))
            self._stated = line

    def close(self) -> None:
        """Let go of the descriptor. A forked child does this, and the parent keeps its lock."""
        if self._has_descriptor():
            os.close(self._descriptor)

    def release(self) -> None:
        """Say that the process ended well."""
        with suppress(OSError):
            self.state(None)  # On Windows it cannot be removed while anyone has it open.
        self.close()
        with suppress(OSError):
            self.path.unlink()

    def _has_descriptor(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._descriptor), self._identity)
        except OSError:
            return False


def is_held(path: Path) -> bool:
    """Say whether a state file's process may be alive."""
    try:
        with path.open("rb") as file:
            _lock(file.fileno(), owner=False)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def first_line(path: Path) -> bytes:
    """Return what a state file says. It is empty as its process starts, and as it ends."""
    with path.open("rb") as file:
        return file.readline(MAX_STATE)
