"""The metrics that the package defines."""

from mcp_otel.core import names

METRICS = [it for it in vars(names).values() if isinstance(it, names.Metric)]
SERVER_METRICS = [it.name for it in METRICS if names.HOST_SERVER not in it.labels]
"""Without those of the host's guard."""
