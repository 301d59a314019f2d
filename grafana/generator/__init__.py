"""Generates `grafana/dashboards/` and `collector/alerts.yaml` from `mcp_otel.core.names`.

Run `python -m grafana.generator` in the repository's root.
"""
