"""Keep the folder within its size and age. Any number of processes may do this at once."""

import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from mcp_otel.history.files import layout, liveness
from mcp_otel.history.files.layout import SLACK_S, STATE, HistoryFile
from mcp_otel.history.files.segments import compress, open_private
from mcp_otel.process.threads import background_thread

_SETTLED_S = 60
"""A newer file that has no state file may belong to a process that is starting or ending."""
_INTERVAL_S = 60
_CLOCK_JUMP_DISTRUST_S = 86_400
"""How long a clock that jumped forward must stay there before files are aged by it."""
_TARGET_SHARE = 0.9
"""The share of the limit to prune down to, so that the next line does not prompt pruning again."""


class Pruner:
    """Prunes in a thread of its own, so that a large folder does not delay the writer."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._room, self._written, self._pruned_s = 0, 0, -math.inf
        self._thread: threading.Thread | None = None
        self._agreed_s = time.monotonic()
        self._clock_offset_s = time.time() - self._agreed_s

    def add_written(self, size: int) -> None:
        """Count bytes that this process writes."""
        self._written += size

    def prune_if_due(self) -> None:
        """Start to prune each minute, or after a tenth of the free room, as others write too."""
        is_due = self._written > self._room / 10 or time.monotonic() - self._pruned_s > _INTERVAL_S
        if self._written and is_due and not (self._thread and self._thread.is_alive()):
            self._written, self._pruned_s = 0, time.monotonic()
            thread = background_thread("mcp-otel-pruning", self._prune)
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:  # Python 3.12 starts no thread during exit.
                self._prune()

    def wait(self, deadline: float) -> None:
        """Wait for pruning to finish, so that short-lived processes prune too."""
        if self._thread:
            self._thread.join(max(0, deadline - time.monotonic()))

    def _prune(self) -> None:
        with suppress(OSError):  # The writer warns of a folder that cannot be used.
            self._room = prune(self._folder, self._limit, self._trusted_now_s())

    def _trusted_now_s(self) -> float:
        """Return the time without any recent forward jump of the clock, which may be corrected."""
        monotonic_s = time.monotonic()
        offset_s = time.time() - monotonic_s
        has_jumped = offset_s >= self._clock_offset_s + SLACK_S
        if not has_jumped or monotonic_s - self._agreed_s > _CLOCK_JUMP_DISTRUST_S:
            self._clock_offset_s, self._agreed_s = offset_s, monotonic_s
        return monotonic_s + self._clock_offset_s


def prune(folder: Path, limit: int, now_s: float | None = None) -> int:
    """Compress what killed processes left, delete what is oldest, and return the room left."""
    files = layout.listing(folder).files
    if plain := [file for file in _finished_files(files) if file.path.suffix == ".jsonl"]:
        for file in plain:
            compress(file.path)
        files = layout.listing(folder).files
    size = sum(file.size for file in files)
    goal = limit * _TARGET_SHARE if size > limit else limit
    oldest_s = (now_s or time.time()) - layout.RETENTION_S
    deleted_until_s: dict[str, float] = {}
    for file in sorted(_finished_files(files), key=lambda file: file.end_s):
        is_old, is_temporary = file.end_s < oldest_s, file.path.suffix == ".tmp"
        if size > goal or is_old or is_temporary:
            with suppress(OSError):  # On Windows, a file that is being read stays until next time.
                file.path.unlink(missing_ok=True)
                size -= file.size
                if not is_temporary:
                    deleted_until_s[layout.EXPIRED if is_old else layout.PRUNED] = file.end_s
    for marker, until_s in deleted_until_s.items():
        if until_s > layout.marker_time_s(folder / marker):
            with suppress(OSError):
                os.close(open_private(str(folder / marker), os.O_WRONLY | os.O_CREAT))
                os.utime(folder / marker, (until_s, until_s))
    return limit - size


def _finished_files(files: list[HistoryFile]) -> list[HistoryFile]:
    """Return the files that no process will write to again."""
    states = [file for file in files if file.signal == STATE]
    alive = {file.process for file in states if liveness.is_locked(file.path)}
    killed = {file.process for file in states if file.size and file.path.exists()} - alive
    settled_s = time.time() - _SETTLED_S
    return [
        file
        for file in files
        if file.path.suffix == ".gz"
        or (file.process in killed and file.path.suffix != ".tmp")
        or (file.process not in alive and file.end_s < settled_s)
    ]
