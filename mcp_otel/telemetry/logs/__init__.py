"""The log pipeline: one record in, and stderr, OTLP and the client out."""
