"""Logs, traces and metrics for Python MCP servers. Importing this package changes nothing."""

from mcp_otel.api import get_logger, instrument, llm_call

__all__ = ["get_logger", "instrument", "llm_call"]
