"""Telemetry on disk: writing, pruning and reading."""
