"""Filters on the console drop one record and rewrite another, and each sees a record once."""

import logging
import re

from suite import instrument, note

HIDDEN = ["/health", "4111"]
STOCK = {"console": ["GET /orders", "paid with ####"], "notes": ["3"]}


def no_health_checks(record):
    seen.append(record)
    return "/health" not in record.getMessage()


def no_card_numbers(record):
    record.msg, record.args = re.sub(r"\d{16}", "####", record.getMessage()), ()
    return True


seen = []
logging.basicConfig(level="INFO")
logging.root.handlers[0].addFilter(no_health_checks)
logging.root.handlers[0].addFilter(no_card_numbers)
instrument()
logging.info("GET /health")
logging.info("GET /orders")
logging.info("paid with %s", "4111111111111111")
note(len(seen))
