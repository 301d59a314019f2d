"""Audit requests for the client's roots."""

from mcp_otel.migrate.analysis.features import DeprecatedFeature

find = DeprecatedFeature(
    "roots",
    "roots are deprecated. Take the path from a tool parameter, and check it against an allowlist "
    "with `mcp_otel.resolve_path`. Until then, MCP_OTEL_ROOTS answers where the client cannot",
    methods={"list_roots"},
    types={"ListRoots", "ListRootsRequest"},
    wire_names={"roots/list"},
).find
