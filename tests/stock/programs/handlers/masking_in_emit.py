"""A subclass of the console handler masks in `emit`, and counts what it writes."""

import logging
import re

from suite import instrument, note

HIDDEN = ["lic-48151623"]
STOCK = {"console": ["activated with ****"], "notes": ["1"]}


class Masking(logging.StreamHandler):
    written = 0

    def emit(self, record):
        self.written += 1
        self.stream.write(re.sub(r"lic-\d+", "****", self.format(record)) + "\n")
        self.flush()


console = Masking()
logging.basicConfig(level="INFO", handlers=[console])
instrument()
logging.info("activated with %s", "lic-48151623")
note(console.written)
