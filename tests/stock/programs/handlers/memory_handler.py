"""The cookbook's buffer: a job's lines reach the console only if the job fails."""

import logging
import logging.handlers

from suite import instrument

HIDDEN = ["step of the good job"]
STOCK = {"console": ["step of the bad job", "the job failed"]}

memory = logging.handlers.MemoryHandler(100, logging.ERROR, logging.StreamHandler())
logging.basicConfig(level="INFO", handlers=[memory])
instrument()
logging.info("step of the good job")
memory.buffer.clear()
logging.info("step of the bad job")
logging.error("the job failed")
