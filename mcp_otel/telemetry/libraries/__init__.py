"""Switch on the instrumentors that `MCP_OTEL_LIBRARIES` names. The user installs them."""
