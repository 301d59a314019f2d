- id: mcp-otel-migrate
  name: mcp-otel migrate
  description: Rewrite MCP context log calls. With `args [--check]`, only fail on deprecated uses.
  entry: mcp-otel migrate
  language: python
  # pre-commit installs from a clone of this repository, so `.` is this package.
  additional_dependencies: [".[migrate]"]
  types: [python]
  # Each process reads the whole project, so several would repeat the work and the advice.
  require_serial: true
