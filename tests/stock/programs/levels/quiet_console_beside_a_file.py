"""The cookbook's two destinations: everything in a file, and only warnings on the console."""

import logging

from suite import instrument

HIDDEN = ["row 7", "starting"]
STOCK = {
    "console": ["disk is low"],
    "files": {"app.log": ["DEBUG row 7", "INFO starting", "WARNING disk is low"]},
}

logging.basicConfig(level="DEBUG", filename="app.log", format="%(levelname)s %(message)s")
console = logging.StreamHandler()
console.setLevel("WARNING")
logging.root.addHandler(console)
logging.getLogger("mcp").setLevel("INFO")
instrument()
logging.debug("row 7")
logging.info("starting")
logging.warning("disk is low")
