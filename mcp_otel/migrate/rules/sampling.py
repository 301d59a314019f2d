"""Audit requests for the client's model."""

from mcp_otel.migrate.features import Feature

FEATURE = Feature(
    "sampling",
    "sampling is deprecated. Call an LLM provider with a model from the server's configuration; "
    "until then, ask through `InputRequiredResult`",
    methods={"sample", "sample_step", "create_message"},
    types={"Sample", "CreateMessageRequest"},
    wire_names={"sampling/createMessage"},
)
find = FEATURE.find
