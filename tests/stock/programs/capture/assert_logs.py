"""`assertLogs` takes a logger's records for itself, and gives the logger back."""

import logging
import unittest

from suite import instrument, note

HIDDEN = ["under test"]
STOCK = {"console": ["afterwards"], "notes": ["['INFO:app:under test']"]}

logging.basicConfig(level="INFO")
instrument()
log = logging.getLogger("app")
with unittest.TestCase().assertLogs("app") as captured:
    log.debug("too fine")
    log.info("under test")
note(captured.output)
log.info("afterwards")
