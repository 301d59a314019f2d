"""Capture the application's own logging: stdlib logging, loguru and structlog."""
