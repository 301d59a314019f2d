"""A handler calls the one before it if it can, and else raises the signal with its default."""

import logging
import signal

from suite import instrument, new_server

CALLS = []
STOP = "SIGTERM"
STOCK = {"status": "SIGTERM", "console": ["cleaning up"]}

mcp = instrument(new_server())


def on_term(number, frame):
    logging.warning("cleaning up")
    if callable(previous):
        previous(number, frame)
    else:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


previous = signal.signal(signal.SIGTERM, on_term)
mcp.run()
