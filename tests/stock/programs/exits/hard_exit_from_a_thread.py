"""A watchdog thread calls `os._exit`, so no exit hook runs and stdout's buffer is lost."""

import atexit
import logging
import os
import threading
import time

from suite import instrument, note

STOCK = {"status": 9, "console": ["watchdog fired"]}


def watchdog():
    logging.error("watchdog fired")
    os._exit(9)


instrument()
atexit.register(note, "an exit hook ran")
print("never flushed")
threading.Thread(target=watchdog).start()
time.sleep(60)
