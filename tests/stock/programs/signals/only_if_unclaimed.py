"""A library installs its handler only where nobody has one yet."""

import signal
import sys

from suite import instrument, note

STOCK = {"status": 143, "notes": ["released the lock"]}

instrument()
if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
try:
    signal.raise_signal(signal.SIGTERM)
finally:
    note("released the lock")
