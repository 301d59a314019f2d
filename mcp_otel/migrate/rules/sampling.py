"""Audit requests for the client's model."""

from mcp_otel.migrate.analysis.features import DeprecatedFeature

FEATURE = DeprecatedFeature(
    "sampling",
    "sampling is deprecated. Call `mcp_otel.generate`; --sampling rewrites a plain `ctx.sample`. "
    "Until then, set MCP_OTEL_SAMPLING=fallback, or ask through `InputRequiredResult`",
    methods={"sample", "sample_step", "create_message"},
    types={"Sample", "CreateMessageRequest"},
    wire_names={"sampling/createMessage"},
)
find = FEATURE.find
