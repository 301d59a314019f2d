"""Logs, traces and metrics for Python MCP servers. Importing this package changes nothing."""
