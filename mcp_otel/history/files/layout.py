"""Where the history is, and what its files are called. `docs/history.md` describes the format.

A file's name gives the time of its first item and its modification time gives that of its last,
so no file has to be opened to learn its age.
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
"""The `signal` of a process's state file."""
PRUNED = f".mcp-otel-v{VERSION}-pruned"
"""An empty marker, with the date of the newest file that was deleted to meet the size limit."""
EXPIRED = f".mcp-otel-v{VERSION}-expired"
"""An empty marker, with the date of the newest file that was deleted for its age."""
RETENTION_S = 30 * 86_400
SLACK_S = 60
"""How far a file's name and modification time may differ from the times of its items."""

_VERSIONED = re.compile(r"mcp-otel-v([0-9]{1,9})-")
_NAME = re.compile(
    rf"mcp-otel-v{VERSION}-(?P<start>[0-9]{{8}}T[0-9]{{6}}Z)-(?P<process>[0-9a-f]{{12}})"
    rf"(?:\.{STATE}|-[0-9]+\.(?P<signal>{'|'.join(SIGNALS)})\.jsonl(?:\.gz|\.[0-9]+\.tmp)?)"
)


class HistoryFile(NamedTuple):
    """A file in this version of the format."""

    path: Path
    process: str
    signal: str
    start_s: float
    end_s: float
    size: int


class FolderContents(NamedTuple):
    """A folder's files, oldest first, and the names of those that this version cannot read."""

    files: list[HistoryFile]
    newer: list[str]
    foreign: list[str]


def folder_of(setting: bool | str) -> Path:
    """Return the folder that a value of `MCP_OTEL_HISTORY` names, or else the default one."""
    if isinstance(setting, str):
        return Path(os.path.expanduser(setting)).absolute()  # noqa: PTH111 - Path's can raise.
    from platformdirs import user_state_path

    return user_state_path("mcp-otel") / "history"


def data_name(start_s: float, process: str, number: int, signal: str) -> str:
    """Return the name of an open data file. `compressed` gives its name once it is closed."""
    return f"{_stem(start_s, process)}-{number}.{signal}.jsonl"


def state_name(start_s: float, process: str) -> str:
    """Return the name of a process's state file."""
    return f"{_stem(start_s, process)}.{STATE}"


def compressed(path: Path) -> Path:
    """Return the path that a data file has once it is closed."""
    return path.with_name(f"{path.name}.gz")


def listing(folder: Path) -> FolderContents:
    """Classify a folder's entries by their names. A symbolic link counts as a foreign file."""
    found = FolderContents([], [], [])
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
    """Return the time up to which files were deleted before they were due to expire."""
    expired_s = marker_time_s(folder / EXPIRED)
    was_clock_ahead = expired_s > time.time() - RETENTION_S
    return max(marker_time_s(folder / PRUNED), expired_s if was_clock_ahead else 0)


def marker_time_s(marker: Path) -> float:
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


def _file(entry: os.DirEntry[str]) -> HistoryFile | None:
    if not ((name := _NAME.fullmatch(entry.name)) and entry.is_file(follow_symlinks=False)):
        return None
    try:
        start_s = datetime.fromisoformat(name["start"]).timestamp()
    except ValueError:
        return None
    path = Path(entry.path)
    status = path.stat()  # On Windows, the entry's own figures lag behind a file that is open.
    signal = name["signal"] or STATE
    return HistoryFile(path, name["process"], signal, start_s, status.st_mtime, status.st_size)
