"""Levels are set after `instrument`, and changed later, on the root and on one logger."""

import logging

from suite import instrument

HIDDEN = ["hidden"]
STOCK = {"console": ["at info", "at error", "from the verbose logger", "enabled again"]}

instrument()
log = logging.getLogger("app")
logging.basicConfig(level="INFO")
log.info("at info")
logging.root.setLevel("ERROR")
log.warning("hidden by the root")
log.error("at error")
logging.getLogger("verbose").setLevel("INFO")
logging.getLogger("verbose").info("from the verbose logger")
logging.root.setLevel("INFO")
logging.getLogger("noisy").setLevel("ERROR")
logging.getLogger("noisy.part").warning("hidden by its parent")
logging.disable(logging.ERROR)
log.error("hidden by disable")
logging.disable(logging.NOTSET)
log.info("enabled again")
