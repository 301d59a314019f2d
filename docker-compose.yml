# The backends for mcp-otel, on one machine. After `docker compose up -d`, send OTLP to
# http://127.0.0.1:4318 and open http://127.0.0.1:3000.
#
# Only Grafana's admin has a password, so every port is published on loopback alone.
name: mcp-otel

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: ["--config=/etc/otelcol-contrib/config.yaml"]
    restart: unless-stopped
    mem_limit: 512m # Above the memory_limiter's limit_mib.
    ports:
      - 127.0.0.1:${OTLP_GRPC_PORT:-4317}:4317
      - 127.0.0.1:${OTLP_HTTP_PORT:-4318}:4318
    volumes:
      - ./collector/otel-collector.yaml:/etc/otelcol-contrib/config.yaml:ro
      - collector-queue:/var/lib/otelcol
    depends_on:
      queue-owner:
        condition: service_completed_successfully

  # The Collector's image has no directory of its own, so a new volume belongs to root.
  queue-owner:
    image: busybox:1.37.0
    command: ["chown", "10001:10001", "/var/lib/otelcol"]
    network_mode: none
    volumes:
      - collector-queue:/var/lib/otelcol

  prometheus:
    image: prom/prometheus:v3.14.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --enable-feature=created-timestamp-zero-ingestion
    restart: unless-stopped
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./collector/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./collector/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus-data:/prometheus
    healthcheck:
      test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9090/-/ready"]
      <<: &patiently
        interval: 10s
        timeout: 5s
        retries: 5
        start_period: 2m

  loki:
    image: grafana/loki:3.7.6
    command: ["-config.file=/etc/loki/local-config.yaml"]
    restart: unless-stopped
    volumes:
      - ./collector/loki.yaml:/etc/loki/local-config.yaml:ro
      - loki-data:/loki
    healthcheck:
      test: ["CMD", "/usr/bin/loki", "-health"]
      <<: *patiently

  tempo:
    image: grafana/tempo:3.0.3
    command: ["-config.file=/etc/tempo.yaml"]
    restart: unless-stopped
    volumes:
      - ./collector/tempo.yaml:/etc/tempo.yaml:ro
      - tempo-data:/var/tempo
    healthcheck:
      test: ["CMD", "/tempo", "-health"]
      <<: *patiently

  grafana:
    image: grafana/grafana:13.1.3
    # Grafana reads the admin's password only when it creates its database. Unless one is given,
    # it is random, and is kept beside that database.
    entrypoint:
      - /bin/sh
      - -ec
      - |
        file=$$GF_PATHS_DATA/admin-password
        if [ -z "$$GF_SECURITY_ADMIN_PASSWORD" ]; then
          password=$$(head -c 18 /dev/urandom | base64)
          [ -n "$$password" ]
          [ -e "$$GF_PATHS_DATA/grafana.db" ] || [ -s "$$file" ] || (umask 077; echo "$$password" >"$$file")
          if [ -s "$$file" ]; then
            password=$$(cat "$$file")
            echo "The first password of the user admin is in $$file, in this container."
          fi
          export GF_SECURITY_ADMIN_PASSWORD="$$password"
        fi
        exec /run.sh
    restart: unless-stopped
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      # Opens Explore, where trace links lead, to viewers. They still cannot save anything.
      GF_USERS_VIEWERS_CAN_EDIT: "true"
      GF_SNAPSHOTS_ENABLED: "false"
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:-}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-data:/var/lib/grafana
    healthcheck:
      test: ["CMD", "curl", "-fsS", "-o", "/dev/null", "http://127.0.0.1:3000/api/health"]
      <<: *patiently

volumes:
  collector-queue:
  prometheus-data:
  loki-data:
  tempo-data:
  grafana-data:
