"""Audit log notifications that are sent through the session instead of the context."""

from mcp_otel.migrate.analysis.features import DeprecatedFeature

find = DeprecatedFeature(
    "log-message",
    "left: this low-level call may be on a stored session, outside any request, where a logger "
    "reaches only the operator. Inside a request, write `log.log(level, data)`",
    unique_methods={"send_log_message"},
).find
