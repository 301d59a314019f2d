"""A formatter writes JSON, and masks as it does so."""

import json
import logging
import re

from suite import instrument

HIDDEN = ["ada@example.com"]
STOCK = {"console": ["started", "mail sent to <address>"]}


class Json(logging.Formatter):
    def format(self, record):
        message = re.sub(r"\S+@\S+", "<address>", record.getMessage())
        return json.dumps({"severity": record.levelname, "message": message})


console = logging.StreamHandler()
console.setFormatter(Json())
logging.basicConfig(level="INFO", handlers=[console])
instrument()
logging.info("started")
logging.info("mail sent to %s", "ada@example.com")
