# One Loki process, with its data on a local volume.

auth_enabled: false

server:
  http_listen_port: 3100
  log_level: warn

common:
  path_prefix: /loki
  instance_addr: 127.0.0.1
  replication_factor: 1
  ring:
    kvstore:
      store: inmemory
  storage:
    filesystem:
      chunks_directory: /loki/chunks
      rules_directory: /loki/rules

schema_config:
  configs:
    - from: "2025-01-01"
      store: tsdb
      object_store: filesystem
      schema: v13
      index:
        prefix: index_
        period: 24h

compactor:
  retention_enabled: true
  delete_request_store: filesystem

limits_config:
  retention_period: 720h
  # Grafana's anonymous users can reach Loki's API through the data source. This makes
  # Loki log "deletion is not available" at queries, which is harmless.
  deletion_mode: disabled
  # Otherwise a record that waited in the Collector's queue is refused once its stream has one
  # that is an hour newer.
  shard_streams:
    time_sharding_enabled: true
  max_line_size_truncate: true
  # A record's fields and traceback are structured metadata, and Loki refuses a record with more.
  max_structured_metadata_size: 1MB
  max_structured_metadata_entries_count: 1024
  otlp_config:
    resource_attributes:
      # The defaults include service.instance.id, which would open a stream for each process.
      ignore_defaults: true
      attributes_config:
        - action: index_label
          attributes: [service.name]

analytics:
  reporting_enabled: false
