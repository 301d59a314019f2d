"""A scrape endpoint for `OTEL_METRICS_EXPORTER=prometheus`."""

from typing import Any

from mcp_otel.process.diagnostics import warn_once
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.export import variables
from mcp_otel.telemetry.export.targets import read


def serve() -> tuple[Any, Any] | None:
    """Listen, and return the metric reader and the HTTP server. If that fails, say why."""
    try:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader
        from prometheus_client import REGISTRY, start_http_server
    except ImportError:
        warn_once(
            "OTEL_METRICS_EXPORTER=prometheus needs a package that is not installed, so there is "
            "nothing to scrape. Install mcp-otel[prometheus]."
        )
        return None

    class UpToDateReader(PrometheusMetricReader):
        def collect(self, timeout_millis: float = 10_000) -> None:  # type: ignore[misc]
            metrics.hand_over()
            super().collect(timeout_millis)

    host = read("OTEL_EXPORTER_PROMETHEUS_HOST") or "127.0.0.1"
    port = int(variables.valid("OTEL_EXPORTER_PROMETHEUS_PORT") or 9464)
    try:
        server, _ = start_http_server(port, host, REGISTRY)
    except (OSError, OverflowError) as error:
        warn_once(
            f"the scrape endpoint cannot listen on {host}:{port} ({error}), so this process's "
            "metrics cannot be scraped. Give each process its own OTEL_EXPORTER_PROMETHEUS_PORT, "
            "or export OTLP."
        )
        return None
    return UpToDateReader(), server
