# One Tempo process, with its data on a local volume.

server:
  http_listen_port: 3200
  log_level: warn

distributor:
  receivers:
    otlp:
      protocols:
        http:
          endpoint: 0.0.0.0:4318

storage:
  trace:
    backend: local
    local:
      path: /var/tempo/blocks
    wal:
      path: /var/tempo/wal

backend_worker:
  compaction:
    block_retention: 168h

usage_report:
  reporting_enabled: false
