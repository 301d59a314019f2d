"""The instrumentors that `MCP_OTEL_LIBRARIES` names. None of them is a dependency of ours."""
