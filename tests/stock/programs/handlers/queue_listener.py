"""Records go through a queue to the console, whose level and masking formatter still count."""

import logging
import logging.handlers
import queue
import re

from suite import instrument

HIDDEN = ["starting", "lic-48151623"]
STOCK = {"console": ["**** has run out"]}


class Masking(logging.Formatter):
    def format(self, record):
        return re.sub(r"lic-\d+", "****", super().format(record))


records = queue.Queue()
console = logging.StreamHandler()
console.setLevel("WARNING")
console.setFormatter(Masking())
logging.root.setLevel("INFO")
logging.root.addHandler(logging.handlers.QueueHandler(records))
listener = logging.handlers.QueueListener(records, console, respect_handler_level=True)
instrument()
listener.start()
logging.info("starting")
logging.warning("%s has run out", "lic-48151623")
listener.stop()
