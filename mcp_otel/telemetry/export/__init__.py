"""The OpenTelemetry SDK, for the signals that the application has not set up itself."""
