# OTLP in. Logs go to Loki and spans to Tempo, through queues on disk. Metrics are added up
# across processes and served for Prometheus to scrape.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_ADDRESS:-0.0.0.0:4317}
      http:
        endpoint: ${env:OTLP_HTTP_ADDRESS:-0.0.0.0:4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 400
    spike_limit_mib: 100

  # Not for throughput: this feeds the steps below from one goroutine. Otherwise two
  # requests can be stamped in one order and added in the other, which drops the later one.
  batch/serialize:
    timeout: 200ms

  # The environment and the version become labels of at most 64 characters.
  transform/label_release:
    error_mode: propagate
    metric_statements:
      - context: datapoint
        conditions:
          - IsMatch(metric.name, "^mcp[._]")
        statements:
          - set(datapoint.attributes["deployment.environment.name"], String(resource.attributes["deployment.environment"]))
            where resource.attributes["deployment.environment"] != nil
          - set(datapoint.attributes["deployment.environment.name"], String(resource.attributes["deployment.environment.name"]))
            where resource.attributes["deployment.environment.name"] != nil
          - set(datapoint.attributes["service.version"], String(resource.attributes["service.version"]))
            where resource.attributes["service.version"] != nil
          - replace_pattern(datapoint.attributes["deployment.environment.name"], "(?s)^(.{64}).+", "$$1")
          - replace_pattern(datapoint.attributes["service.version"], "(?s)^(.{64}).+", "$$1")

  # mcp-otel sends a total that has grown as a pair of points: what it was, and what it is. The
  # next three steps turn each pair into a delta. Each export is a stream of its own, so nothing
  # is counted again after a restart, or by a second Collector.
  transform/find_pairs:
    error_mode: propagate
    metric_statements:
      - context: resource
        statements:
          - set(resource.attributes["mcp_otel.metrics.paired"], UUID())
            where resource.attributes["mcp_otel.metrics.paired"] != nil
      - context: metric
        statements:
          # cumulative_to_delta can choose only by name.
          - set(metric.name, Concat(["paired:", metric.name], ""))
            where resource.attributes["mcp_otel.metrics.paired"] != nil
      - context: datapoint
        statements:
          # A counter may be an integer in one point and a float in the next, which do not add up.
          - set(datapoint.value_double, Double(datapoint.value_int))
            where metric.type == METRIC_DATA_TYPE_SUM and datapoint.value_double == 0.0
          # By a sender's slow clock, the first point could be stale before the second is read.
          - set(datapoint.time, Now()) where resource.attributes["mcp_otel.metrics.paired"] != nil

  cumulative_to_delta:
    include:
      match_type: regexp
      metrics: ["^paired:"]
    initial_value: drop
    max_staleness: 10s

  transform/restore_names:
    error_mode: propagate
    metric_statements:
      - context: metric
        statements:
          - replace_pattern(metric.name, "^paired:", "")
      - context: resource
        statements:
          # An export may have only gauges left, which must not become series for each process.
          - keep_keys(resource.attributes, ["service.name", "service.namespace"])
            where resource.attributes["mcp_otel.metrics.paired"] != nil

  # A stdio server is many short processes. Make their deltas look like one stream.
  # Other cumulative metrics keep their identity, since they cannot be added this way.
  transform/merge_processes:
    error_mode: propagate
    metric_statements:
      - context: metric
        conditions:
          - metric.aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA
        statements:
          # Any other difference would make two totals that overwrite one series.
          - keep_keys(resource.attributes, ["service.name", "service.namespace"])
          - set(scope.name, "")
          - set(scope.version, "")
      - context: datapoint
        conditions:
          - metric.aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA
        statements:
          # delta_to_cumulative drops a point that starts or ends before the one ahead of it,
          # as those of overlapping processes do. Prometheus writes a zero at the start, which
          # must come before a scrape that is already under way.
          - set(datapoint.start_time, Now() - Duration("10s"))
          - set(datapoint.time, Now())

  delta_to_cumulative:
    max_stale: 24h
    max_streams: 50000

  # A total that starts again, as all do when the Collector restarts, becomes a new series.
  # No series ever resets, so the dashboards can subtract where increase() would estimate.
  transform/label_start:
    error_mode: propagate
    metric_statements:
      - context: datapoint
        conditions:
          - IsMatch(metric.name, "^mcp[._]")
        statements:
          - set(datapoint.attributes["counted_since"], String(datapoint.start_time_unix_nano))

exporters:
  otlp_http/logs:
    endpoint: ${env:LOGS_ENDPOINT:-http://loki:3100/otlp}
    retry_on_failure: &retry_for_ever
      max_interval: 10s
      max_elapsed_time: 0
    sending_queue: &queue_on_disk
      storage: file_storage
      sizer: bytes
      queue_size: 1073741824
      # One at a time, so that a backend that has just come back is not flooded.
      num_consumers: 1
      batch:
        sizer: bytes
        flush_timeout: 200ms
        min_size: 1048576
        max_size: 3145728 # Loki and Tempo pass on at most 4 MiB at a time.

  otlp_http/traces:
    endpoint: ${env:TRACES_ENDPOINT:-http://tempo:4318}
    retry_on_failure: *retry_for_ever
    sending_queue: *queue_on_disk

  prometheus:
    endpoint: ${env:METRICS_ADDRESS:-0.0.0.0:8889}
    translation_strategy: UnderscoreEscapingWithSuffixes
    without_scope_info: true
    # Longer than max_stale, or a series could vanish and return with its old total.
    metric_expiration: 25h

extensions:
  file_storage:
    directory: ${env:QUEUE_DIRECTORY:-/var/lib/otelcol}
    create_directory: true
    fsync: true
    compaction:
      directory: ${env:QUEUE_DIRECTORY:-/var/lib/otelcol}
      on_rebound: true
      cleanup_on_start: true
  health_check:
    endpoint: ${env:HEALTH_ADDRESS:-0.0.0.0:13133}

service:
  extensions: [file_storage, health_check]
  pipelines:
    # No batch processor here: it would acknowledge data that is only in memory.
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/logs]
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/traces]
    metrics:
      receivers: [otlp]
      processors:
        - memory_limiter
        - batch/serialize
        - transform/label_release
        - transform/find_pairs
        - cumulative_to_delta
        - transform/restore_names
        - transform/merge_processes
        - delta_to_cumulative
        - transform/label_start
      exporters: [prometheus]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:OWN_METRICS_HOST:-0.0.0.0}
                port: ${env:OWN_METRICS_PORT:-8888}
                without_scope_info: true
                without_type_suffix: true
                without_units: true
