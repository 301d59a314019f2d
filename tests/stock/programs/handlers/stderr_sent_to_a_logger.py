"""The cookbook's logger that stands in for `sys.stderr`. Nothing goes round in a loop."""

import logging
import sys

from suite import instrument

STOCK = {"console": ["printed", "logged"], "files": {"app.log": ["stderr printed", "root logged"]}}


class LoggerWriter:
    def write(self, text):
        if text.strip():
            logging.getLogger("stderr").warning(text.strip())

    def flush(self):
        pass


handlers = [logging.StreamHandler(), logging.FileHandler("app.log")]
logging.basicConfig(format="%(name)s %(message)s", handlers=handlers)
sys.stderr = LoggerWriter()
instrument()
print("printed", file=sys.stderr)
logging.warning("logged")
