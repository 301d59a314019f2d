"""Build the edits that rules share: a logger call, a logger, and the import of `mcp_otel`."""
