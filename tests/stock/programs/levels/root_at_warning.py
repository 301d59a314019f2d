"""The root's level keeps a library's info line, with a person's name in it, off the console."""

import logging

from suite import instrument, note

HIDDEN = ["Lovelace"]
STOCK = {"console": ["slow answer"], "notes": ["False"]}

logging.basicConfig(level="WARNING")
instrument()
logging.getLogger("httpx").info("HTTP Request: GET https://example.com/?name=Lovelace")
logging.getLogger("app").info("looking up Lovelace")
logging.getLogger("app").warning("slow answer")
note(logging.getLogger("app").isEnabledFor(logging.INFO))
