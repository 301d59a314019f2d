"""One module for each thing that `mcp-otel migrate` looks for."""
