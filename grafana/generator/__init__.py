"""Generates `grafana/dashboards/` and `collector/alerts.yaml` from `mcp_otel.names`.

Run `python -m grafana.generator` in the repository's root.
"""
