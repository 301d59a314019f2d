"""Audit handlers and senders of `logging/setLevel`."""

from mcp_otel.migrate.analysis.features import DeprecatedFeature

find = DeprecatedFeature(
    "set-level",
    "`logging/setLevel` is gone from protocol 2026-07-28. Delete this: the operator sets "
    "MCP_OTEL_LOG_LEVEL, and a client puts `io.modelcontextprotocol/logLevel` in each request",
    unique_methods={"set_logging_level"},
    types={"SetLevelRequest"},
    keywords={"on_set_logging_level"},
    wire_names={"logging/setLevel"},
).find
