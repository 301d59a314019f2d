"""Spans and metrics, on the OpenTelemetry API alone."""
