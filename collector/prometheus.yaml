# Needs --enable-feature=created-timestamp-zero-ingestion, which writes a zero before the first
# sample of a series. Without it, the first calls of every tool go uncounted.

global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # Where the alerts' links lead, if not to http://127.0.0.1:3000.
  # external_labels:
  #   grafana_url: https://grafana.example.com

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: mcp-servers
    honor_labels: true # Keeps each server's service.name as `job`.
    static_configs:
      - targets: ["collector:8889"]

  - job_name: otel-collector
    static_configs:
      - targets: ["collector:8888"]
