"""No logging is set up at all, so Python's handler of last resort writes."""

import logging

from suite import instrument

HIDDEN = ["row 7", "Lovelace"]
STOCK = {"console": ["disk is low"]}
INTENDED = {
    "why": "With no logging set up, info records are shown, except those of HTTP clients.",
    "console": ["starting", "disk is low"],
}

instrument()
log = logging.getLogger("app")
log.debug("row 7")
log.info("starting")
logging.getLogger("httpx").info("HTTP Request: GET https://example.com/?name=Lovelace")
log.warning("disk is low")
