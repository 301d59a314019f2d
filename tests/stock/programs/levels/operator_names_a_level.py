"""The operator asks for more than the application does. Its file gets no more than before."""

import logging

from suite import instrument

ENV = {"MCP_OTEL_LOG_LEVEL": "debug"}
HIDDEN = ["Lovelace"]
STOCK = {"console": ["disk is low"], "files": {"app.log": ["disk is low"]}}
INTENDED = {
    "why": "MCP_OTEL_LOG_LEVEL stands in for the root's level, except for HTTP clients.",
    "console": ["row 7", "disk is low"],
}

handlers = [logging.StreamHandler(), logging.FileHandler("app.log")]
logging.basicConfig(level="WARNING", format="%(message)s", handlers=handlers)
instrument()
logging.getLogger("app").debug("row 7")
logging.getLogger("httpx").info("HTTP Request: GET https://example.com/?name=Lovelace")
logging.getLogger("app").warning("disk is low")
