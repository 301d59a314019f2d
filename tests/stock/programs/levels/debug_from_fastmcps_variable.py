"""`FASTMCP_LOG_LEVEL` opens the loggers that the application takes from fastmcp."""

from fastmcp import FastMCP
from fastmcp.utilities.logging import get_logger
from suite import instrument

SDK = "fastmcp<5"
ENV = {"FASTMCP_LOG_LEVEL": "DEBUG"}
STOCK = {"console": ["row 7"]}

instrument(FastMCP("demo"))
get_logger("app").debug("row 7")
