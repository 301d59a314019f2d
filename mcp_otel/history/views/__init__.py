"""Show spans and logs as trees, for `tail`, `history` and the report's page."""
