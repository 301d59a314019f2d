"""The exit message, a late thread, exit hooks and a finalizer all get their say, in order."""

import atexit
import logging
import os
import sys
import threading

from suite import instrument

STOCK = {
    "status": 1,
    "console": [
        "no config file",
        "late thread",
        "hook from after",
        "hook from before",
        "finalizer",
    ],
}


class Connection:
    def __del__(self, write=os.write):
        write(2, b"finalizer\n")


def linger():
    threading.main_thread().join()
    logging.warning("late thread")


logging.basicConfig()
atexit.register(logging.warning, "hook from before")
instrument()
atexit.register(logging.warning, "hook from after")
connection = Connection()
threading.Thread(target=linger).start()
sys.exit("no config file")
