"""A library is silenced with a `NullHandler`, by not propagating, or by being disabled."""

import logging

from suite import instrument

HIDDEN = ["silenced"]
STOCK = {"console": ["from the application"]}

logging.basicConfig(level="INFO")
instrument()
nulled, disabled, cut_off = map(logging.getLogger, ["nulled", "disabled", "cut_off"])
nulled.addHandler(logging.NullHandler())
nulled.propagate = cut_off.propagate = False
disabled.disabled = True
nulled.error("silenced by its handler")
disabled.error("silenced by a flag")
cut_off.info("silenced, as the last resort takes only warnings")
logging.info("from the application")
