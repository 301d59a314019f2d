"""An exit hook from before `instrument` logs 40 lines, and waits for the collector on none."""

import atexit
import logging
import time

from suite import instrument, note

COLLECTOR = "slow"
STOCK = {"console": ["closing"] * 40, "notes": ["quick"]}


@atexit.register
def close_connections():
    started = time.monotonic()
    for _ in range(40):
        logging.warning("closing")
    took_s = time.monotonic() - started
    note("quick" if took_s < 3 else f"{took_s:.1f} s")


instrument()
