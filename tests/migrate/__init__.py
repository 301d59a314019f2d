"""Tests of `mcp-otel migrate`. A number in a test's id is its place in the catalogue of cases."""
