"""Where the history is, and what its files are called. `docs/history.md` describes the format.

A name says when a file began and its modification time says when it ended, so nobody opens a
file to learn whether it is old.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

VERSION = 1
SIGNALS = ("traces", "logs", "metrics")
STATE = "state"
"""Stands in the place of a signal, for the file that says that a process is alive."""
PRUNED = f".mcp-otel-v{VERSION}-pruned"
"""An empty file, dated as the newest one that was deleted to keep the folder within its limit."""
EXPIRED = f".mcp-otel-v{VERSION}-expired"
"""The same, for the newest file that was deleted for its age."""
KEPT_S = 30 * 86_400
SLACK_S = 60
"""How far a file's name and modification time may be from the times of what is in it."""

_VERSIONED = re.compile(r"mcp-otel-v([0-9]{1,9})-")
_NAME = re.compile(
    rf"mcp-otel-v{VERSION}-(?P<start>[0-9]{{8}}T[0-9]{{6}}Z)-(?P<process>[0-9a-f]{{12}})"
    rf"(?:\.{STATE}|-[0-9]+\.(?P<signal>{'|'.join(SIGNALS)})\.jsonl(?:\.gz|\.[0-9]+\.tmp)?)"
)


class File(NamedTuple):
    """A file in this version of the format."""

    path: Path
    process: str
    signal: str
    start_s: float
    end_s: float
    size: int


class Listing(NamedTuple):
    """A folder's files, oldest first, and the names of those that this version cannot read."""

    files: list[File]
    newer: list[str]
    foreign: list[str]


def folder_of(setting: bool | str) -> Path:
    """Return the folder that a value of `MCP_OTEL_HISTORY` names, or else the default one."""
    if isinstance(setting, str):
        return Path(os.path.expanduser(setting)).absolute()  # noqa: PTH111 - it never raises.
    from platformdirs import user_state_path

    return user_state_path("mcp-otel") / "history"


def data_name(start_s: float, process: str, number: int, signal: str) -> str:
    """Name a file that is open. `compressed` gives its name once it is closed."""
    return f"{_stem(start_s, process)}-{number}.{signal}.jsonl"


def state_name(start_s: float, process: str) -> str:
    """Name the file that a process holds for as long as it writes."""
    return f"{_stem(start_s, process)}.{STATE}"


def compressed(path: Path) -> Path:
    """Return where an open file goes when it is closed."""
    return path.with_name(f"{path.name}.gz")


def listing(folder: Path) -> Listing:
    """Sort a folder's entries by their names alone. A link is never one of ours."""
    found = Listing([], [], [])
    for entry in _entries(folder):
        with suppress(FileNotFoundError):  # Its writer has just compressed it, or it was pruned.
            if file := _file(entry):
                found.files.append(file)
            elif (version := _VERSIONED.match(entry.name)) and int(version[1]) > VERSION:
                found.newer.append(entry.name)
            elif not entry.name.startswith("."):
                found.foreign.append(entry.name)
    found.files.sort(key=lambda file: (file.start_s, file.end_s, file.path.name))
    return found


def pruned_until_s(folder: Path) -> float:
    """Return the time up to which files are missing that are not yet old enough to go."""
    expired_s = date_of(folder / EXPIRED)
    was_clock_ahead = expired_s > time.time() - KEPT_S
    return max(date_of(folder / PRUNED), expired_s if was_clock_ahead else 0)


def date_of(marker: Path) -> float:
    """Return the time that a marker file stands for, or 0 if there is none."""
    try:
        return marker.stat().st_mtime
    except OSError:
        return 0


def _stem(start_s: float, process: str) -> str:
    return f"mcp-otel-v{VERSION}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(start_s))}-{process}"


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        yield from entries


def _file(entry: os.DirEntry[str]) -> File | None:
    if not ((name := _NAME.fullmatch(entry.name)) and entry.is_file(follow_symlinks=False)):
        return None
    try:
        start_s = datetime.fromisoformat(name["start"]).timestamp()
    except ValueError:
        return None
    path = Path(entry.path)
    status = path.stat()  # On Windows, the entry's own figures lag behind a file that is open.
    signal = name["signal"] or STATE
    return File(path, name["process"], signal, start_s, status.st_mtime, status.st_size)
