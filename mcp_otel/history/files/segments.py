"""Append to a data file, which holds one signal of one process, and compress it when it closes."""

import gzip
import os
import shutil
from contextlib import suppress
from pathlib import Path

from mcp_otel.history.files.layout import compressed

_GZIP_LEVEL = 6
_BLANKS = b" \t" * 128


def append(path: Path, line: bytes, latest_s: float) -> int:
    """Write a whole line or, if the disk is full, none of it. Return the file's new size.

    Nothing is buffered, so the line outlives the process. The file is opened each time, so it does
    no harm if it was deleted, or if the server has closed every descriptor. The file is dated no
    earlier than `latest_s`, the time of its latest item, even if the clock has been set back.
    """
    with open(path, "ab", buffering=0, opener=open_private) as file:
        size, written = file.tell(), 0
        if not size:
            line = _with_unique_prefix(line)
        try:
            while written < len(line):
                written += file.write(line[written:])
        except OSError:
            file.truncate(size)
            raise
    with suppress(OSError):
        if path.stat().st_mtime < latest_s - 1:
            os.utime(path, (latest_s, latest_s))
    return size + written


def _with_unique_prefix(line: bytes) -> bytes:
    """Put 64 random spaces and tabs after the opening brace, where no JSON parser sees them.

    The Collector identifies a file by its first 1,000 bytes and skips one that begins like another.
    A resource alone can be longer than that.
    """
    return line[:1] + os.urandom(64).translate(_BLANKS) + line[1:]


def compress(path: Path) -> None:
    """Replace a plain file with a compressed one. If that fails, the plain file stays.

    At every moment one of the two is whole, and readers prefer the compressed one.
    """
    partial = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        if (status := path.stat()).st_size and not compressed(path).exists():
            with (
                path.open("rb") as source,
                open(partial, "xb", opener=open_private) as file,
                gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed,
            ):
                shutil.copyfileobj(source, packed, 2**20)
            os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
            partial.replace(compressed(path))
        path.unlink()
    except OSError:  # The disk is full, another process was quicker, or Windows has a reader.
        with suppress(OSError):
            partial.unlink()


def open_private(path: str, flags: int) -> int:
    """Open a file, and create it with permissions for its owner only."""
    return os.open(path, flags, 0o600)
