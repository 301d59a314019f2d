"""The lines below the log level that one request keeps, in case it fails."""

from collections import deque
from collections.abc import Callable

MAX_LINES = 200
MAX_BYTES = 256 << 10


class HeldLines:
    """Keeps the newest lines, each as its size and the function that writes it."""

    def __init__(self) -> None:
        self.lines: deque[tuple[int, Callable[[], None]]] = deque()
        self.dropped = 0
        self._bytes = 0

    def add(self, size: int, write: Callable[[], None]) -> None:
        """Keep a line, and drop the oldest ones if there is no room for it."""
        self.lines.append((size, write))
        self._bytes += size
        while len(self.lines) > MAX_LINES or (self._bytes > MAX_BYTES and len(self.lines) > 1):
            self._bytes -= self.lines.popleft()[0]
            self.dropped += 1
