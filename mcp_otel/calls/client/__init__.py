"""Spans, metrics and trace context for the requests that this process sends as an MCP client."""
