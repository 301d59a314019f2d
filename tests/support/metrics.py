"""The metrics that the package defines."""

from mcp_otel.core import names

METRICS = [metric for metric in vars(names).values() if isinstance(metric, names.Metric)]
SERVER_METRICS = [metric.name for metric in METRICS if names.HOST_SERVER not in metric.labels]
"""Without those of the host's guard."""
