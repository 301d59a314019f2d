"""Read the history line by line. An unreadable line or file is counted, and the rest is read."""

import codecs
import gzip
import io
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson

from mcp_otel.history.files import layout, liveness
from mcp_otel.history.files.layout import SLACK_S, STATE, HistoryFile, compressed
from mcp_otel.history.files.workers import Workers
from mcp_otel.history.time_range import TimeRange, local

MAX_LINE_BYTES = 16 * 2**20
_BUFFER_BYTES = 2**16
MALFORMED_LINE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)

Progress = Callable[[int, int], None]
"""A callback that gets the bytes read so far and the total."""


@dataclass(slots=True)
class Skipped:
    """What could not be read, or was pruned. The fields are keys of the report's JSON."""

    pruned_until: datetime | None = None
    torn_lines: int = 0
    damaged_files: list[str] = field(default_factory=list)
    newer_files: list[str] = field(default_factory=list)
    foreign_files: list[str] = field(default_factory=list)

    def add_damaged(self, name: str) -> None:
        """Note a file once, however often it is read."""
        if name not in self.damaged_files:
            self.damaged_files.append(name)


Sift = Callable[[Iterable[bytes], Skipped], Iterable[Any]]
"""Reduces a file's lines to what is wanted of them. It can be pickled, and so can its results."""


class UnclosedProcess(NamedTuple):
    """A process that never closed its files. `state` is the content of its state file."""

    state: Any
    is_alive: bool
    last_seen_s: float


class History:
    """The files of a folder that may hold something from a time range."""

    def __init__(
        self, folder: Path, time_range: TimeRange, progress: Progress | None = None
    ) -> None:
        time_range = time_range.with_no_end_if_now()
        self.folder, self.time_range = folder, time_range
        self._all, newer, foreign = layout.listing(folder)
        self.skipped = Skipped(newer_files=sorted(newer), foreign_files=sorted(foreign))
        if (pruned_s := layout.pruned_until_s(folder)) > time_range.since_s:
            self.skipped.pruned_until = local(pruned_s)
        listed = {file.path.name for file in self._all}
        data = [
            file
            for file in self._all
            if file.path.suffix == ".gz"
            or (file.path.suffix == ".jsonl" and compressed(file.path).name not in listed)
        ]
        self.last_written_s = max((file.end_s for file in data), default=None)
        self._files = [file for file in data if overlaps(file, *time_range)]
        self._data = data
        self.is_all_in_range = all(
            time_range.since_s <= file.start_s and file.end_s <= time_range.until_s for file in data
        )
        self._progress, self._done, self._total = progress, 0, 0

    def files(self, *signals: str) -> list[HistoryFile]:
        """Return these signals' files, oldest first, and start to measure progress over them."""
        chosen = [file for file in self._files if file.signal in signals]
        self._done, self._total = 0, sum(file.size for file in chosen)
        return chosen

    def earlier_files(self, signal: str) -> list[HistoryFile]:
        """Return a signal's files from before the time range, newest first."""
        since_s = self.time_range.since_s
        earlier = (file for file in self._data if not overlaps(file, since_s, math.inf))
        chosen = [file for file in earlier if file.signal == signal]
        return sorted(chosen, key=lambda file: -file.end_s)

    def lines(self, file: HistoryFile, *, shows_progress: bool = True) -> Iterator[bytes]:
        """Yield a file's lines, as far as it can be read."""
        yield from _lines(file, self.skipped)
        if shows_progress:
            self._advance(file)

    def sifted(
        self, sifts: Mapping[str, Sift | None]
    ) -> Iterator[tuple[HistoryFile, Iterator[Any]]]:
        """Yield these signals' files, oldest first, each with its sift's results or its lines.

        Take all of a sift's results before the next file. Lines can be read at any time.
        """
        files = self.files(*sifts)
        given = {signal: sift for signal, sift in sifts.items() if sift}
        shared = [file for file in files if file.signal in given]
        with Workers(partial(_sift, given), shared) as workers:
            for file in files:
                is_sifted = file.signal in given
                yield file, self._sifted(file, workers) if is_sifted else self.lines(file)

    @contextmanager
    def skipping_a_torn_line(self) -> Iterator[None]:
        """Count, rather than raise, the errors from using a line that is not OTLP JSON."""
        try:
            yield
        except MALFORMED_LINE_ERRORS:
            self.skipped.torn_lines += 1

    @cached_property
    def unclosed(self) -> list[UnclosedProcess]:
        """The processes of the time range that are still running, or that were killed."""
        return list(self._read_state_files())

    def _read_state_files(self) -> Iterator[UnclosedProcess]:
        since_s, until_s = self.time_range
        last_seen_s: dict[str, float] = {}
        for file in self._all:
            last_seen_s[file.process] = max(file.end_s, last_seen_s.get(file.process, 0))
        for file in (file for file in self._all if file.signal == STATE):
            is_alive, seen_s = liveness.is_locked(file.path), last_seen_s[file.process]
            if file.start_s > until_s or not (is_alive or seen_s >= since_s):
                continue
            try:
                if line := liveness.read_state(file.path):
                    yield UnclosedProcess(orjson.loads(line), is_alive, seen_s)
            except FileNotFoundError:
                pass  # The process ended cleanly after the folder was listed.
            except (OSError, ValueError):
                self.skipped.add_damaged(file.path.name)

    def _sifted(self, file: HistoryFile, workers: Workers) -> Iterator[Any]:
        for result in workers.results(file):
            if type(result) is Skipped:
                self.skipped.torn_lines += result.torn_lines
                for name in result.damaged_files:
                    self.skipped.add_damaged(name)
            else:
                yield result
        self._advance(file)

    def _advance(self, file: HistoryFile) -> None:
        self._done += file.size
        if self._progress:
            self._progress(self._done, self._total)


def overlaps(file: HistoryFile, since_s: float, until_s: float) -> bool:
    """Say whether a file may hold an item from this time range."""
    # Release 0.2.0 kept a file open when the clock was set back, so its times can be reversed.
    if file.start_s > file.end_s + SLACK_S:
        return True
    return file.end_s >= since_s - SLACK_S and file.start_s <= until_s + SLACK_S


def _sift(sifts: Mapping[str, Sift], file: HistoryFile) -> Iterator[Any]:
    skipped = Skipped()
    yield from sifts[file.signal](_lines(file, skipped), skipped)
    yield skipped


def _lines(file: HistoryFile, skipped: Skipped) -> Iterator[bytes]:
    try:
        with _open(file.path) as stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    skipped.torn_lines += 1
                    while line and not line.endswith(b"\n"):
                        line = stream.readline(_BUFFER_BYTES)
                elif not line.isspace():
                    yield line.removeprefix(codecs.BOM_UTF8)
    except FileNotFoundError:
        pass  # The file was pruned after the folder was listed.
    except (OSError, EOFError, zlib.error):
        skipped.add_damaged(file.path.name)


class _Archive(gzip.GzipFile):
    """Can be given a larger buffer than its own, and still yields what comes before a cut."""

    def readinto(self, buffer: Any) -> int:
        return self.readinto1(buffer)


def _open(path: Path) -> BinaryIO:
    if path.suffix != ".gz":
        try:
            return path.open("rb", _BUFFER_BYTES)
        except FileNotFoundError:  # Its writer has closed it since the folder was listed.
            path = compressed(path)
    return io.BufferedReader(_Archive(path), _BUFFER_BYTES)
