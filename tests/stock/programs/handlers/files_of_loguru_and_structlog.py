"""Files name each line's call site, which loguru and structlog find by counting frames."""

import inspect
import logging
import sys
from pathlib import Path

import structlog
from loguru import logger
from suite import instrument

HIDDEN = ["for the file"]
STOCK = {
    "console": ["direct", "fixed", "walked"],
    "files": {
        "loguru.log": ["work direct", "work for the file", "work fixed", "work walked"],
        "structlog.log": ["event='for the file' func_name='work'"],
    },
}


class FixedDepth(logging.Handler):
    def emit(self, record):
        logger.opt(depth=6).log(record.levelname, record.getMessage())


class Walking(logging.Handler):
    def emit(self, record):
        frame, depth = inspect.currentframe(), 0
        while depth == 0 or frame.f_code.co_filename == logging.__file__:
            frame, depth = frame.f_back, depth + 1
        logger.opt(depth=depth).log(record.levelname, record.getMessage())


def work():
    logger.info("direct")
    logger.debug("for the file")
    logging.getLogger("fixed").warning("fixed")
    logging.getLogger("walked").warning("walked")
    structlog.get_logger().info("for the file")


logger.remove()
logger.add(sys.stderr, level="INFO")
logger.add("loguru.log", format="{function} {message}")
logging.getLogger("fixed").addHandler(FixedDepth())
logging.getLogger("walked").addHandler(Walking())
with Path("structlog.log").open("w") as file:
    structlog.configure(
        processors=[
            structlog.processors.CallsiteParameterAdder(
                [structlog.processors.CallsiteParameter.FUNC_NAME]
            ),
            structlog.processors.KeyValueRenderer(),
        ],
        logger_factory=structlog.WriteLoggerFactory(file),
    )
    instrument()
    work()
