"""`dictConfig` disables the earlier loggers, and keeps an audit log to its own file."""

import logging
import logging.config

from suite import instrument

HIDDEN = ["from an earlier logger", "Lovelace", "starting"]
STOCK = {"console": ["disk is low"], "files": {"audit.log": ["Lovelace was refused"]}}

earlier = logging.getLogger("earlier")
instrument()
logging.config.dictConfig(
    {
        "version": 1,
        "formatters": {"plain": {"format": "{levelname} {name} {message}", "style": "{"}},
        "handlers": {
            "console": {"class": "logging.StreamHandler", "formatter": "plain", "level": "WARNING"},
            "audit": {"class": "logging.FileHandler", "filename": "audit.log"},
        },
        "loggers": {"audit": {"handlers": ["audit"], "propagate": False}},
        "root": {"level": "INFO", "handlers": ["console"]},
    }
)
earlier.error("from an earlier logger")
logging.getLogger("audit").warning("Lovelace was refused")
logging.getLogger("app").info("starting")
logging.getLogger("app").warning("disk is low")
