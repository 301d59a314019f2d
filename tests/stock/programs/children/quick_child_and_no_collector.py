"""A child that logs one line ends at once, though the collector refuses."""

import logging
import multiprocessing
import time

from suite import instrument, note

COLLECTOR = "refusing"
STOCK = {"console": ["in the child"] * 5, "notes": ["quick"]}


def time_a_child():
    child = multiprocessing.get_context("fork").Process(
        target=logging.warning, args=["in the child"]
    )
    started = time.monotonic()
    child.start()
    child.join()
    return time.monotonic() - started


instrument()
best_s = min(time_a_child() for _ in range(5))  # The best, since the machine may be busy.
note("quick" if best_s < 0.7 else f"{best_s:.1f} s")
