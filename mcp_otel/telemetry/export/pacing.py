"""Keep the encoding of a batch from holding up the server's requests.

The encoders are pure Python, and a thread that waits for the interpreter lock gets it only every
5 ms. A request needs it several times, so one batch could delay it for many milliseconds.
"""

from collections.abc import Iterator, Sequence
from time import monotonic, sleep
from typing import TypeVar

T = TypeVar("T")

_ITEMS_IN_A_ROW = 32
_MAX_DELAY_S = 0.1
"""The most that one pass over a batch waits, so that a busy server cannot starve the export."""


def paced(items: Sequence[T]) -> Iterator[T]:
    """Iterate over the items, and let other threads run every few of them."""
    spare_s = _MAX_DELAY_S
    for start in range(0, len(items), _ITEMS_IN_A_ROW):
        if start and spare_s > 0:
            before_s = monotonic()
            sleep(0)
            spare_s -= monotonic() - before_s
        yield from items[start : start + _ITEMS_IN_A_ROW]
