"""Children are forked while another thread logs. None hangs, and no line comes twice."""

import logging
import os
import threading
import time

from suite import instrument, note

ENV = {"PYTHONUNBUFFERED": "1"}  # Or a child may inherit a held lock of Python's own buffer.
ANY_ORDER = True
STOCK = {"console": ["from the thread"] * 500 + ["from a child"] * 5, "notes": ["0"] * 5}


def chatter():
    for _ in range(500):
        logging.warning("from the thread")
        time.sleep(0.0002)


logging.basicConfig()
instrument()
threading.Thread(target=chatter).start()
for _ in range(5):
    if not (pid := os.fork()):
        logging.warning("from a child")
        os._exit(0)
    note(os.waitpid(pid, 0)[1])
