apiVersion: 1

providers:
  - name: mcp-otel
    type: file
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
