"""The classic daemon: fork twice, close every descriptor, and open the standard ones again."""

import logging
import os
import signal
import sys
from pathlib import Path

from suite import instrument, note

STOCK = {
    "console": ["going to the background"],
    "files": {"daemon.out": ["printed by the daemon"], "data": ["row"]},
    "notes": ["daemon ended"],
}

instrument()
logging.warning("going to the background")
ended, running = os.pipe()
if os.fork():
    os.close(running)
    os.read(ended, 1)
    note("daemon ended")
    sys.exit()
os.setsid()
if os.fork():
    os._exit(0)
signal.alarm(30)  # It has left the group that the deadline ends.

os.closerange(0, running)
os.closerange(running + 1, 256)
os.open(os.devnull, os.O_RDONLY)
os.open("daemon.out", os.O_WRONLY | os.O_CREAT)
os.dup(1)
with Path("data").open("w") as data:  # It gets a number that was in use before.
    print("printed by the daemon", file=sys.stderr, flush=True)
    data.write("row\n")
