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

live_store:
  wal:
    # A span that waited longer than this in the Collector's queue is found only by its trace id.
    ingestion_time_range_slack: 24h

backend_worker:
  compaction:
    block_retention: 168h

usage_report:
  reporting_enabled: false
