# The Collector, its monitor, the alerts and the dashboards, for a cluster that has the Prometheus
# Operator, Loki, Tempo and Grafana. Check the three marked settings, then `kubectl apply -k .`
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# 1. A namespace that exists, and in which Prometheus and Grafana look for these objects.
namespace: monitoring

labels:
  - pairs:
      app.kubernetes.io/part-of: mcp-otel
      # 2. What your Prometheus's podMonitorSelector and ruleSelector ask for.
      release: kube-prometheus-stack

resources:
  - collector.yaml
  - monitor.yaml
  - rules.yaml

configMapGenerator:
  - name: mcp-otel-backends
    # 3. Where Loki and Tempo take OTLP over HTTP.
    literals:
      - LOGS_ENDPOINT=http://loki:3100/otlp
      - TRACES_ENDPOINT=http://tempo:4318
  - name: mcp-otel-collector
    files: [config.yaml=otel-collector.yaml]

  # Grafana's sidecar loads what has this label. One each, since `kubectl apply` takes 256 KiB.
  - name: mcp-otel-dashboard-overview
    files: [mcp-otel-overview.json=dashboards/overview.json]
    options: &dashboard
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
  - name: mcp-otel-dashboard-tool
    files: [mcp-otel-tool.json=dashboards/tool.json]
    options: *dashboard
  - name: mcp-otel-dashboard-releases
    files: [mcp-otel-releases.json=dashboards/releases.json]
    options: *dashboard
  - name: mcp-otel-dashboard-agents
    files: [mcp-otel-agents.json=dashboards/agents.json]
    options: *dashboard
  - name: mcp-otel-dashboard-llm
    files: [mcp-otel-llm.json=dashboards/llm.json]
    options: *dashboard
  - name: mcp-otel-dashboard-migration
    files: [mcp-otel-migration.json=dashboards/migration.json]
    options: *dashboard
