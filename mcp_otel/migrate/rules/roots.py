"""Audit requests for the client's roots."""

from mcp_otel.migrate.features import Feature

find = Feature(
    "roots",
    "roots are deprecated. Take the path from a tool parameter, a resource URI or configuration, "
    "resolve it, and check it against an allowlist",
    methods={"list_roots"},
    types={"ListRoots", "ListRootsRequest"},
    wire_names={"roots/list"},
).find
