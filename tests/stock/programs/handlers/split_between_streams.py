"""The cookbook's split: info on stdout, and warnings on stderr."""

import logging
import sys

from suite import instrument

STOCK = {"stdout": ["starting"], "console": ["disk is low"]}
INTENDED = {
    "why": "Our records always go to the stderr that the server started with.",
    "stdout": [],
    "console": ["starting", "disk is low"],
}

ordinary, urgent = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
ordinary.addFilter(lambda record: record.levelno < logging.WARNING)
urgent.setLevel("WARNING")
logging.basicConfig(level="INFO", format="%(message)s", handlers=[ordinary, urgent])
instrument()
logging.info("starting")
logging.warning("disk is low")
