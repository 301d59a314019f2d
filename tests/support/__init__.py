"""Real peers for the tests: an OTLP receiver and MCP hosts."""
