"""An adapter, a record factory and a level of the application's own reach its file unchanged."""

import logging

from suite import instrument

STOCK = {
    "console": ["[acme] order placed", "worth noting", "old call"],
    "files": {
        "app.log": [
            "eu INFO <module> [acme] order placed",
            "eu NOTICE <module> worth noting",
            "eu WARNING <module> old call",
        ]
    },
}


class ForTenant(logging.LoggerAdapter):
    def process(self, msg, kwargs):
        return f"[{self.extra['tenant']}] {msg}", kwargs


def with_region(*args, **kwargs):
    record = logging.LogRecord(*args, **kwargs)
    record.region = "eu"
    return record


def deprecated():
    logging.warning("old call", stacklevel=2)


logging.setLogRecordFactory(with_region)
logging.addLevelName(25, "NOTICE")
instrument()
logging.basicConfig(
    level="INFO",
    format="%(region)s %(levelname)s %(funcName)s %(message)s",
    handlers=[logging.StreamHandler(), logging.FileHandler("app.log")],
)
ForTenant(logging.getLogger("app"), {"tenant": "acme"}).info("order placed")
logging.log(25, "worth noting")
deprecated()
