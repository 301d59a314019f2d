"""A signal is held back during a write, and then raised with the earlier handler back in place."""

import logging
import signal
from pathlib import Path

from suite import instrument, note

STOCK = {"status": "SIGTERM", "console": ["saved"], "files": {"state": ["whole"]}}

instrument()
held = []
previous = signal.signal(signal.SIGTERM, lambda number, _: held.append(number))
signal.raise_signal(signal.SIGTERM)
Path("state").write_text("whole")
logging.warning("saved")
signal.signal(signal.SIGTERM, previous)
signal.raise_signal(held[0])
note("ran on after the signal")
