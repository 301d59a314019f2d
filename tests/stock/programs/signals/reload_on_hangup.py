"""SIGHUP reopens the log file, as logrotate expects, and the server goes on."""

import logging
import signal
from pathlib import Path

from suite import instrument

STOCK = {
    "console": ["before", "reopened", "after"],
    "files": {"app.log.1": ["before"], "app.log": ["reopened", "after"]},
}


def open_logs():
    handlers = [logging.StreamHandler(), logging.FileHandler("app.log")]
    logging.basicConfig(level="INFO", format="%(message)s", handlers=handlers, force=True)


def on_hangup(number, frame):
    open_logs()
    logging.info("reopened")


open_logs()
signal.signal(signal.SIGHUP, on_hangup)
instrument()
logging.info("before")
Path("app.log").rename("app.log.1")
signal.raise_signal(signal.SIGHUP)
logging.info("after")
