"""Store telemetry on disk, read it back or receive it over OTLP, and show it to people."""
