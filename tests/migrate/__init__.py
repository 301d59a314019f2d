"""Tests of `mcp-otel migrate`."""
