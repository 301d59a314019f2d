"""Receive and decode OTLP, and send stored telemetry on to a collector."""
