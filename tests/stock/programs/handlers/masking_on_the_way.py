"""One console's stream masks and counts what it is given. Another handler drops in `handle`."""

import logging
import sys

from suite import instrument, note

HIDDEN = ["lic-48151623"]
STOCK = {"console": ["activated with ****"], "notes": ["1"]}


class Masking:
    writes = 0

    def write(self, text):
        self.writes += 1
        return sys.stderr.write(text.replace("lic-48151623", "****"))

    def __getattr__(self, name):
        return getattr(sys.stderr, name)


class Dropping(logging.StreamHandler):
    def handle(self, record):
        return "lic-" not in record.getMessage() and super().handle(record)


stream = Masking()
logging.basicConfig(level="INFO", handlers=[logging.StreamHandler(stream), Dropping()])
instrument()
logging.info("activated with %s", "lic-48151623")
note(stream.writes)
