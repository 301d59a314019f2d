"""The application's hooks see what nobody caught, in a thread and in the main one."""

import logging
import sys
import threading

from suite import instrument

STOCK = {
    "status": 1,
    "console": ["thread died", "KeyError: 'row'", "crashed", "ValueError: bad config"],
}

logging.basicConfig()
threading.excepthook = lambda failure: logging.error("thread died", exc_info=failure.exc_value)
sys.excepthook = lambda *failure: logging.critical("crashed", exc_info=failure)
instrument()
thread = threading.Thread(target={}.pop, args=["row"])
thread.start()
thread.join()
raise ValueError("bad config")
