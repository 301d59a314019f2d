"""One process's files in the folder. No file has two writers, so writing takes no lock."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp_otel.history.files import layout
from mcp_otel.history.files.liveness import Claim
from mcp_otel.history.files.segments import append, compress

MAX_FILE = 4 * 2**20
"""Small enough to compress in the moment that a host waits for an exit."""
_SMALLEST_FILE = 16 * 2**10
MAX_OPEN_S = 86_400


@dataclass(slots=True)
class _Open:
    path: Path
    opened_s: float
    named_s: float
    latest_s: float

    def takes(self, start_s: float) -> bool:
        """Readers need a file's items to be no older than its name, and roughly in order."""
        was_clock_set_back = self.latest_s > time.time() + layout.SLACK_S
        return start_s >= (self.latest_s if was_clock_set_back else self.named_s) - layout.SLACK_S


class Store:
    """For one thread at a time. It creates nothing until there is something to write."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder = folder
        # Open files cannot be pruned, so a small limit needs small ones.
        self._largest = max(_SMALLEST_FILE, min(MAX_FILE, limit // 20))
        self._process, self._opened = "", 0
        self._claim: Claim | None = None
        self._open: dict[str, _Open] = {}

    @property
    def is_claimed(self) -> bool:
        """Whether this process has a state file."""
        return self._claim is not None

    def is_open(self, signal: str) -> bool:
        """Say whether this signal's next line joins earlier ones in a file."""
        return signal in self._open

    def append(self, signal: str, line: bytes, start_s: float, end_s: float = 0) -> None:
        """Add a line whose items are from `start_s` to `end_s`. Raises `OSError`."""
        self._claimed()
        if signal in self._open and not self._open[signal].takes(start_s):
            compress(self._open.pop(signal).path)
        if signal not in self._open:
            self._opened += 1
            name = layout.data_name(start_s, self._process, self._opened, signal)
            self._open[signal] = _Open(self._folder / name, time.time(), start_s, start_s)
        file = self._open[signal]
        file.latest_s = max(file.latest_s, start_s, end_s)
        if append(file.path, line, file.latest_s) >= self._largest:
            compress(self._open.pop(signal).path)

    def state(self, facts: dict[str, Any]) -> None:
        """Leave word for the case that this process is killed. Raises `OSError`."""
        (self._claimed() if facts["in_flight"] or not self._claim else self._claim).state(facts)

    def close_old_files(self) -> None:
        """Close what has been open for a day, so that it can grow old and be pruned."""
        for signal, file in list(self._open.items()):
            open_for_s = time.time() - file.opened_s
            if open_for_s > 2 * MAX_OPEN_S:
                # The clock has jumped forward, so the file would look older than it is.
                with suppress(OSError):
                    os.utime(file.path)
            if abs(open_for_s) > MAX_OPEN_S:
                compress(self._open.pop(signal).path)

    def close(self) -> None:
        """End cleanly. A later `append` begins again, as if in a new process."""
        left, claim, self._open, self._claim = self._open, self._claim, {}, None
        if claim:  # First, as a process that is killed while it compresses has lost nothing.
            claim.release()
        for file in left.values():
            compress(file.path)

    def abandon(self) -> None:
        """Let go of every file and change none, as a forked child must."""
        claim, self._open, self._claim = self._claim, {}, None
        if claim:
            claim.close()

    def _claimed(self) -> Claim:
        if self._claim and not self._claim.stands:
            self.close()
        if not self._claim:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._process, self._opened = os.urandom(6).hex(), 0
            self._claim = Claim(self._folder / layout.state_name(time.time(), self._process))
        return self._claim
