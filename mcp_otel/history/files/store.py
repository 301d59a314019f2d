"""One process's files in the folder. No file has two writers, so writing takes no lock."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp_otel.history.files import layout
from mcp_otel.history.files.liveness import StateFile
from mcp_otel.history.files.segments import append, compress

MAX_FILE_BYTES = 4 * 2**20
"""A file of this size can be compressed in the short time that a host waits for an exit."""
_MIN_FILE_BYTES = 16 * 2**10
MAX_OPEN_S = 86_400


@dataclass(slots=True)
class _OpenFile:
    path: Path
    opened_s: float
    named_s: float
    latest_s: float

    def accepts(self, start_s: float) -> bool:
        """Say whether a line fits here. Items must be no older than the name, and nearly sorted."""
        was_clock_set_back = self.latest_s > time.time() + layout.SLACK_S
        return start_s >= (self.latest_s if was_clock_set_back else self.named_s) - layout.SLACK_S


class Store:
    """Opens, rotates and closes files. It is not thread-safe, and creates nothing until needed."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder = folder
        # Open files cannot be pruned, so a small limit needs small ones.
        self._max_file_bytes = max(_MIN_FILE_BYTES, min(MAX_FILE_BYTES, limit // 20))
        self._process, self._file_count = "", 0
        self._state_file: StateFile | None = None
        self._open: dict[str, _OpenFile] = {}

    @property
    def has_state_file(self) -> bool:
        """Whether this process has a state file."""
        return self._state_file is not None

    def is_open(self, signal: str) -> bool:
        """Say whether this signal has an open file."""
        return signal in self._open

    def append(self, signal: str, line: bytes, start_s: float, end_s: float = 0) -> None:
        """Add a line whose items are from `start_s` to `end_s`. Raises `OSError`."""
        self._ensure_state_file()
        if signal in self._open and not self._open[signal].accepts(start_s):
            compress(self._open.pop(signal).path)
        if signal not in self._open:
            self._file_count += 1
            name = layout.data_name(start_s, self._process, self._file_count, signal)
            self._open[signal] = _OpenFile(self._folder / name, time.time(), start_s, start_s)
        file = self._open[signal]
        file.latest_s = max(file.latest_s, start_s, end_s)
        if append(file.path, line, file.latest_s) >= self._max_file_bytes:
            compress(self._open.pop(signal).path)

    def write_state(self, state: dict[str, Any]) -> None:
        """Write the state file, which readers find if the process is killed. Raises `OSError`."""
        # A deleted state file is created again only if there is a request to list in it.
        if state["in_flight"] or not self._state_file:
            self._ensure_state_file().write(state)
        else:
            self._state_file.write(state)

    def close_old_files(self) -> None:
        """Close the files that have been open for a day, because open files are never pruned."""
        for signal, file in list(self._open.items()):
            open_for_s = time.time() - file.opened_s
            if open_for_s > 2 * MAX_OPEN_S:
                # The clock has jumped forward, so the file would look older than it is.
                with suppress(OSError):
                    os.utime(file.path)
            if abs(open_for_s) > MAX_OPEN_S:
                compress(self._open.pop(signal).path)

    def close(self) -> None:
        """Close all files. A later `append` starts new ones, under a new process id."""
        files, state_file, self._open, self._state_file = self._open, self._state_file, {}, None
        # The state file goes first, because a kill during the compression loses nothing.
        if state_file:
            state_file.remove()
        for file in files.values():
            compress(file.path)

    def abandon(self) -> None:
        """Forget all files without changing them, as a forked child must."""
        state_file, self._open, self._state_file = self._state_file, {}, None
        if state_file:
            state_file.close()

    def _ensure_state_file(self) -> StateFile:
        if self._state_file and not self._state_file.is_intact:
            self.close()
        if not self._state_file:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._process, self._file_count = os.urandom(6).hex(), 0
            self._state_file = StateFile(
                self._folder / layout.state_name(time.time(), self._process)
            )
        return self._state_file
