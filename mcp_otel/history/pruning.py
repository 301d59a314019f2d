"""Keep the folder within its size and age. Any number of processes may do this at once."""

import math
import os
import threading
import time
from contextlib import suppress
from contextvars import Context
from pathlib import Path

from mcp_otel.history import claims
from mcp_otel.history.layout import PRUNED, STATE, File, listing, pruned_until_s
from mcp_otel.history.segments import compress, for_the_owner

KEPT_DAYS = 30
_SETTLED_S = 60
"""A younger file with no word of its process may be that of one that is just starting or ending."""
_EVERY_S = 60
_AFTER_PRUNING = 0.9
"""The share of the limit that is left, so that the next line does not call for pruning again."""


class Pruner:
    """Prunes in a thread of its own, so that a large folder holds up no line."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._room, self._written, self._pruned_s = 0, 0, -math.inf
        self._thread: threading.Thread | None = None

    def note(self, size: int) -> None:
        """Hear of bytes that this process writes."""
        self._written += size

    def look(self) -> None:
        """Begin to prune if that is due. Other processes take their share of the room, too."""
        is_due = self._written > self._room / 10 or time.monotonic() - self._pruned_s > _EVERY_S
        if self._written and is_due and not (self._thread and self._thread.is_alive()):
            self._written, self._pruned_s = 0, time.monotonic()
            thread = threading.Thread(
                target=Context().run, args=(self._prune,), name="mcp-otel-pruning", daemon=True
            )
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:  # Python 3.12 starts no thread during exit.
                self._prune()

    def wait(self, deadline: float) -> None:
        """Let pruning finish, as a process that lives for a moment has to do its part."""
        if self._thread:
            self._thread.join(max(0, deadline - time.monotonic()))

    def _prune(self) -> None:
        with suppress(OSError):  # The writer warns of a folder that cannot be used.
            self._room = prune(self._folder, self._limit)


def prune(folder: Path, limit: int) -> int:
    """Compress what killed processes left, delete what is oldest, and return the room left."""
    files = listing(folder).files
    if plain := [file for file in _spare(files) if file.path.suffix == ".jsonl"]:
        for file in plain:
            compress(file.path)
        files = listing(folder).files
    size = sum(file.size for file in files)
    goal = limit * _AFTER_PRUNING if size > limit else limit
    oldest_s = time.time() - KEPT_DAYS * 86_400
    gaps_until_s = 0.0
    for file in sorted(_spare(files), key=lambda file: file.end_s):
        is_waste = file.end_s < oldest_s or file.path.suffix == ".tmp"
        if size > goal or is_waste:
            with suppress(OSError):  # On Windows, a file that is being read stays until next time.
                file.path.unlink(missing_ok=True)
                size -= file.size
                gaps_until_s = gaps_until_s if is_waste else file.end_s
    if gaps_until_s > pruned_until_s(folder):
        with suppress(OSError):
            os.close(for_the_owner(str(folder / PRUNED), os.O_WRONLY | os.O_CREAT))
            os.utime(folder / PRUNED, (gaps_until_s, gaps_until_s))
    return limit - size


def _spare(files: list[File]) -> list[File]:
    """Return the files that no process will write to again."""
    states = [file for file in files if file.signal == STATE]
    alive = {file.process for file in states if claims.is_held(file.path)}
    killed = {file.process for file in states if file.size and file.path.exists()} - alive
    settled_s = time.time() - _SETTLED_S
    return [
        file
        for file in files
        if file.path.suffix == ".gz"
        or (file.process in killed and file.path.suffix != ".tmp")
        or (file.process not in alive and file.end_s < settled_s)
    ]
