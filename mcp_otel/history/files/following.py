"""Read what is added to a history, across its processes and the rotation of their files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcp_otel.history.files import layout
from mcp_otel.history.files.layout import HistoryFile
from mcp_otel.history.files.reading import MAX_LINE_BYTES

_SIGNALS = ("traces", "logs")


class Follower:
    """Gives each line of spans or logs that is written after it was made, once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read_to: dict[str, int | None] = {
            name: None if _is_closed(file) else file.size for name, file in self._files().items()
        }
        """By a file's name while it is open: the bytes that were read, or None once that is all."""

    def new_lines(self) -> Iterator[tuple[str, bytes]]:
        """Yield the signal and the text of each line that was added since the last call."""
        for name, file in self._files().items():
            offset = self._read_to.get(name, 0)
            if offset is None or (offset == file.size and not _is_closed(file)):
                continue
            opened = gzip.open if _is_closed(file) else open
            # The file may be damaged, or may have been compressed or pruned since it was listed.
            with suppress(OSError, EOFError, zlib.error), opened(file.path, "rb") as stream:
                stream.seek(offset)
                for line in iter(lambda: stream.readline(MAX_LINE_BYTES), b""):
                    if not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                        break  # Its writer has not finished it.
                    self._read_to[name] = stream.tell()
                    yield file.signal, line
            if _is_closed(file):
                self._read_to[name] = None

    def _files(self) -> dict[str, HistoryFile]:
        """Return the data files. Of one that is being compressed, either form will do."""
        return {
            file.path.name.removesuffix(".gz"): file
            for file in layout.listing(self._folder).files
            if file.signal in _SIGNALS and file.path.suffix != ".tmp"
        }


def _is_closed(file: HistoryFile) -> bool:
    return file.path.suffix == ".gz"
