# Scrapes each Collector at its own address, under the job names that dashboards and alerts use.
# For exact counts, give your Prometheus `enableFeatures: [created-timestamp-zero-ingestion]`.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: mcp-otel-collector
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: mcp-otel-collector
  podMetricsEndpoints:
    - port: totals
      interval: 15s
      honorLabels: true # Keeps each server's service.name as `job`.
      relabelings:
        - {action: replace, targetLabel: job, replacement: mcp-servers}
    - port: own-metrics
      interval: 15s
      relabelings:
        - {action: replace, targetLabel: job, replacement: otel-collector}
