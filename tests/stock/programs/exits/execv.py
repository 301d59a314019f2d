"""A server restarts itself, just after it has said so."""

import logging
import os
import sys

from suite import instrument

STOCK = {"console": ["logged", "printed", "the new program"], "status": 7}

instrument()
logging.warning("logged")
print("printed", file=sys.stderr, flush=True)
os.execv("/bin/sh", ["sh", "-c", "echo the new program >&2; exit 7"])
