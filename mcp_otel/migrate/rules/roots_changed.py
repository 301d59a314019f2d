"""Audit uses of the notification that the client's roots have changed."""

from mcp_otel.migrate.analysis.features import DeprecatedFeature

find = DeprecatedFeature(
    "roots-changed",
    "`notifications/roots/list_changed` is gone from protocol 2026-07-28. Take the path with "
    "each request instead of keeping a list",
    unique_methods={"send_roots_list_changed"},
    types={"RootsListChangedNotification"},
    keywords={"on_roots_list_changed"},
    wire_names={"notifications/roots/list_changed"},
).find
