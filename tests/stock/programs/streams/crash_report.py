"""A crash in C code is reported by `faulthandler`, after the last record."""

import faulthandler
import logging
import resource
import signal

from suite import instrument

STOCK = {
    "status": "SIGSEGV",
    "console": [
        "calling the library",
        "Fatal Python error: Segmentation fault",
        "Stack (most recent call first)",
        "Extension modules",
    ],
}

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
instrument()
faulthandler.enable(all_threads=False)
logging.warning("calling the library")
signal.raise_signal(signal.SIGSEGV)
