"""A timer's handler logs, wherever the main thread happens to be in its own logging."""

import logging
import signal
import time

from suite import instrument

ENV = {"PYTHONUNBUFFERED": "1"}  # Python's own buffer refuses a write from within a write.
ANY_ORDER = True
STOCK = {"console": ["working"] * 1000 + ["tick"] * 20}


def tick(number, frame):
    logging.warning("tick")
    ticked.append(True)


ticked = []
logging.basicConfig()
instrument()
signal.signal(signal.SIGALRM, tick)
for count in range(1, 21):
    signal.setitimer(signal.ITIMER_REAL, 0.0002)
    for _ in range(50):
        logging.warning("working")
    while len(ticked) < count:
        time.sleep(0.001)
