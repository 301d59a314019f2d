"""The console's formatter masks a key that has no shape that we know."""

import logging
import re

from suite import instrument

HIDDEN = ["lic-48151623"]
STOCK = {"console": ["activated with ****", "renewal failed", "ValueError: **** has run out"]}


class Masking(logging.Formatter):
    def format(self, record):
        return re.sub(r"lic-\d+", "****", super().format(record))


licence = "lic-" + "48151623"
console = logging.StreamHandler()
console.setFormatter(Masking("%(asctime)s %(levelname)s %(name)s: %(message)s"))
logging.basicConfig(level="INFO", handlers=[console])
instrument()
logging.info("activated with %s", licence)
try:
    raise ValueError(f"{licence} has run out")
except ValueError:
    logging.exception("renewal failed")
