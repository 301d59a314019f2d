"""A record is made while descriptor 2 points at a file."""

import logging
import os
from pathlib import Path

from suite import instrument

STOCK = {"files": {"captured": ["logged meanwhile"]}}

logging.basicConfig(format="%(message)s")
instrument()
saved = os.dup(2)
with Path("captured").open("w") as file:
    os.dup2(file.fileno(), 2)
    logging.warning("logged meanwhile")
    os.dup2(saved, 2)
