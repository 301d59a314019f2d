"""The root logger has a file, and no console."""

import logging

from suite import instrument

HIDDEN = ["starting"]
STOCK = {"files": {"app.log": ["starting", "disk is low"]}}
INTENDED = {
    "why": "With only file handlers on the root logger, warnings and above are shown.",
    "console": ["disk is low"],
}

logging.basicConfig(level="INFO", filename="app.log", format="%(message)s")
instrument()
logging.info("starting")
logging.warning("disk is low")
