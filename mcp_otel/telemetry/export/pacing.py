"""Keep the encoding of a batch from holding up the server's requests.

The encoders are pure Python, and a thread that waits for the interpreter lock gets it only every
5 ms. A request needs it several times, so one batch could delay it for tens of milliseconds.
"""

from collections.abc import Iterator
from time import monotonic, sleep
from typing import TypeVar

T = TypeVar("T")

_ITEMS_IN_A_ROW = 16
_MAX_DELAY_S = 0.1
"""The most that one pass over a batch waits, so that a busy server cannot starve the export."""


class Paced(list[T]):
    """A list whose iterator lets other threads run every few items."""

    def __iter__(self) -> Iterator[T]:
        spare_s = _MAX_DELAY_S
        for start in range(0, len(self), _ITEMS_IN_A_ROW):
            if start and spare_s > 0:
                before_s = monotonic()
                sleep(0)
                spare_s -= monotonic() - before_s
            yield from self[start : start + _ITEMS_IN_A_ROW]
