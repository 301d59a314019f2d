"""Keep the folder within its size and age. Any number of processes may do this at once."""

import math
import os
import threading
import time
from contextlib import suppress
from contextvars import Context
from pathlib import Path

from mcp_otel.history.files import liveness
from mcp_otel.history.files.layout import (
    EXPIRED,
    KEPT_S,
    PRUNED,
    SLACK_S,
    STATE,
    File,
    date_of,
    listing,
)
from mcp_otel.history.files.segments import compress, for_the_owner

_SETTLED_S = 60
"""A younger file with no word of its process may be that of one that is just starting or ending."""
_EVERY_S = 60
_DOUBT_S = 86_400
"""How long a clock that jumped forward must stay there before files are aged by it."""
_AFTER_PRUNING = 0.9
"""The share of the limit that is left, so that the next line does not call for pruning again."""


class Pruner:
    """Prunes in a thread of its own, so that a large folder holds up no line."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._room, self._written, self._pruned_s = 0, 0, -math.inf
        self._thread: threading.Thread | None = None
        self._agreed_s = time.monotonic()
        self._clock_offset_s = time.time() - self._agreed_s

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
            self._room = prune(self._folder, self._limit, self._trusted_now_s())

    def _trusted_now_s(self) -> float:
        """Return the time, leaving out a recent jump forward, which may yet be taken back."""
        steady_s = time.monotonic()
        offset_s = time.time() - steady_s
        if offset_s < self._clock_offset_s + SLACK_S or steady_s - self._agreed_s > _DOUBT_S:
            self._clock_offset_s, self._agreed_s = offset_s, steady_s
        return steady_s + self._clock_offset_s


def prune(folder: Path, limit: int, now_s: float | None = None) -> int:
    """Compress what killed processes left, delete what is oldest, and return the room left."""
    files = listing(folder).files
    if plain := [file for file in _spare(files) if file.path.suffix == ".jsonl"]:
        for file in plain:
            compress(file.path)
        files = listing(folder).files
    size = sum(file.size for file in files)
    goal = limit * _AFTER_PRUNING if size > limit else limit
    oldest_s = (now_s or time.time()) - KEPT_S
    deleted_until_s: dict[str, float] = {}
    for file in sorted(_spare(files), key=lambda file: file.end_s):
        is_old, is_waste = file.end_s < oldest_s, file.path.suffix == ".tmp"
        if size > goal or is_old or is_waste:
            with suppress(OSError):  # On Windows, a file that is being read stays until next time.
                file.path.unlink(missing_ok=True)
                size -= file.size
                if not is_waste:
                    deleted_until_s[EXPIRED if is_old else PRUNED] = file.end_s
    for marker, until_s in deleted_until_s.items():
        if until_s > date_of(folder / marker):
            with suppress(OSError):
                os.close(for_the_owner(str(folder / marker), os.O_WRONLY | os.O_CREAT))
                os.utime(folder / marker, (until_s, until_s))
    return limit - size


def _spare(files: list[File]) -> list[File]:
    """Return the files that no process will write to again."""
    states = [file for file in files if file.signal == STATE]
    alive = {file.process for file in states if liveness.is_held(file.path)}
    killed = {file.process for file in states if file.size and file.path.exists()} - alive
    settled_s = time.time() - _SETTLED_S
    return [
        file
        for file in files
        if file.path.suffix == ".gz"
        or (file.process in killed and file.path.suffix != ".tmp")
        or (file.process not in alive and file.end_s < settled_s)
    ]
