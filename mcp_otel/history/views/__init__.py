"""Telemetry as a person reads it."""
