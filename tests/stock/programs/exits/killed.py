"""A line on stderr needs no flush to outlive SIGKILL, since the stream is line-buffered."""

import logging
import os
import signal
import sys

from suite import instrument

STOCK = {"status": "SIGKILL", "console": ["logged", "printed"]}

instrument()
logging.warning("logged")
print("printed", file=sys.stderr)
os.kill(os.getpid(), signal.SIGKILL)
