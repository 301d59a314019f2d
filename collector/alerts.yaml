# Generated from grafana/generator/alerts.py.
groups:
- name: mcp-otel
  rules:
  - alert: McpCollectorDown
    expr: up{job="mcp-servers"} == 0 or 0 * max by (job) (last_over_time(up{job="mcp-servers"}[7d]))
      unless on (job) up{job="mcp-servers"}
    for: 2m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: The Collector {{ with $labels.instance }}at {{ . }} does not answer{{ else }}is
        no longer among the targets{{ end }}, so telemetry is being lost and the other alerts cannot
        fire.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now'
  - alert: McpCollectorCannotDeliver
    expr: sum(sum by (data_type) (otelcol_exporter_queue_size{job="otel-collector", data_type="logs"}
      and on (instance, exporter) (min_over_time(otelcol_exporter_queue_size{job="otel-collector",
      data_type="logs"}[2m]) > 0 or increase(otelcol_exporter_send_failed_log_records{job="otel-collector"}[2m])
      > 0) unless on (instance, exporter) increase(otelcol_exporter_sent_log_records{job="otel-collector"}[2m])
      > 0 or otelcol_exporter_queue_size{job="otel-collector", data_type="traces"} and on (instance,
      exporter) (min_over_time(otelcol_exporter_queue_size{job="otel-collector", data_type="traces"}[2m])
      > 0 or increase(otelcol_exporter_send_failed_spans{job="otel-collector"}[2m]) > 0) unless on
      (instance, exporter) increase(otelcol_exporter_sent_spans{job="otel-collector"}[2m]) > 0))
    for: 4m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: The Collector cannot deliver {{ range $i, $queue := query `sum by (data_type) (otelcol_exporter_queue_size{job="otel-collector",
        data_type="logs"} and on (instance, exporter) (min_over_time(otelcol_exporter_queue_size{job="otel-collector",
        data_type="logs"}[2m]) > 0 or increase(otelcol_exporter_send_failed_log_records{job="otel-collector"}[2m])
        > 0) unless on (instance, exporter) increase(otelcol_exporter_sent_log_records{job="otel-collector"}[2m])
        > 0 or otelcol_exporter_queue_size{job="otel-collector", data_type="traces"} and on (instance,
        exporter) (min_over_time(otelcol_exporter_queue_size{job="otel-collector", data_type="traces"}[2m])
        > 0 or increase(otelcol_exporter_send_failed_spans{job="otel-collector"}[2m]) > 0) unless
        on (instance, exporter) increase(otelcol_exporter_sent_spans{job="otel-collector"}[2m]) >
        0)` | sortByLabel "data_type" }}{{ if $i }} or {{ end }}{{ $queue.Labels.data_type }}{{ end
        }}. {{ $value | humanize1024 }}B are waiting on its disk.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now'
  - alert: McpTelemetryDropped
    expr: ((((sum by (deployment_environment_name, job, mcp_otel_signal, mcp_otel_reason) (increase(mcp_otel_dropped_total{counted_since=""}[10m])
      and resets(mcp_otel_dropped_total{counted_since=""}[10m]) > 0 or max_over_time(mcp_otel_dropped_total[10m])
      - (mcp_otel_dropped_total offset 10m or min_over_time(mcp_otel_dropped_total[10m]) unless on
      (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_otel_dropped_total[10m])) or label_replace(label_replace(sum
      by (job) ((max_over_time(otelcol_exporter_send_failed_log_records{job="otel-collector"}[10m])
      unless otelcol_exporter_send_failed_log_records{job="otel-collector"} offset 10m) or increase(otelcol_exporter_send_failed_log_records{job="otel-collector"}[10m])),
      "mcp_otel_signal", "logs", "mcp_otel_signal", ""), "mcp_otel_reason", "backend_rejected", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_exporter_send_failed_spans{job="otel-collector"}[10m])
      unless otelcol_exporter_send_failed_spans{job="otel-collector"} offset 10m) or increase(otelcol_exporter_send_failed_spans{job="otel-collector"}[10m])),
      "mcp_otel_signal", "spans", "mcp_otel_signal", ""), "mcp_otel_reason", "backend_rejected", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_deltatocumulative_datapoints{job="otel-collector",
      error!=""}[10m]) unless otelcol_deltatocumulative_datapoints{job="otel-collector", error!=""}
      offset 10m) or increase(otelcol_deltatocumulative_datapoints{job="otel-collector", error!=""}[10m])),
      "mcp_otel_signal", "metrics", "mcp_otel_signal", ""), "mcp_otel_reason", "not_added", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_receiver_refused_log_records{job="otel-collector"}[10m])
      unless otelcol_receiver_refused_log_records{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_log_records{job="otel-collector"}[10m])),
      "mcp_otel_signal", "logs", "mcp_otel_signal", ""), "mcp_otel_reason", "collector_full", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_receiver_refused_spans{job="otel-collector"}[10m])
      unless otelcol_receiver_refused_spans{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_spans{job="otel-collector"}[10m])),
      "mcp_otel_signal", "spans", "mcp_otel_signal", ""), "mcp_otel_reason", "collector_full", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_receiver_refused_metric_points{job="otel-collector"}[10m])
      unless otelcol_receiver_refused_metric_points{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_metric_points{job="otel-collector"}[10m])),
      "mcp_otel_signal", "metrics", "mcp_otel_signal", ""), "mcp_otel_reason", "collector_full", "mcp_otel_reason",
      "")) > 0) and on (deployment_environment_name, job, mcp_otel_signal, mcp_otel_reason) ALERTS{alertname="McpTelemetryDropped"}
      or topk by (deployment_environment_name, job) (1, ((sum by (deployment_environment_name, job,
      mcp_otel_signal, mcp_otel_reason) (increase(mcp_otel_dropped_total{counted_since=""}[10m]) and
      resets(mcp_otel_dropped_total{counted_since=""}[10m]) > 0 or max_over_time(mcp_otel_dropped_total[10m])
      - (mcp_otel_dropped_total offset 10m or min_over_time(mcp_otel_dropped_total[10m]) unless on
      (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_otel_dropped_total[10m])) or label_replace(label_replace(sum
      by (job) ((max_over_time(otelcol_exporter_send_failed_log_records{job="otel-collector"}[10m])
      unless otelcol_exporter_send_failed_log_records{job="otel-collector"} offset 10m) or increase(otelcol_exporter_send_failed_log_records{job="otel-collector"}[10m])),
      "mcp_otel_signal", "logs", "mcp_otel_signal", ""), "mcp_otel_reason", "backend_rejected", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_exporter_send_failed_spans{job="otel-collector"}[10m])
      unless otelcol_exporter_send_failed_spans{job="otel-collector"} offset 10m) or increase(otelcol_exporter_send_failed_spans{job="otel-collector"}[10m])),
      "mcp_otel_signal", "spans", "mcp_otel_signal", ""), "mcp_otel_reason", "backend_rejected", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_deltatocumulative_datapoints{job="otel-collector",
      error!=""}[10m]) unless otelcol_deltatocumulative_datapoints{job="otel-collector", error!=""}
      offset 10m) or increase(otelcol_deltatocumulative_datapoints{job="otel-collector", error!=""}[10m])),
      "mcp_otel_signal", "metrics", "mcp_otel_signal", ""), "mcp_otel_reason", "not_added", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_receiver_refused_log_records{job="otel-collector"}[10m])
      unless otelcol_receiver_refused_log_records{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_log_records{job="otel-collector"}[10m])),
      "mcp_otel_signal", "logs", "mcp_otel_signal", ""), "mcp_otel_reason", "collector_full", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_receiver_refused_spans{job="otel-collector"}[10m])
      unless otelcol_receiver_refused_spans{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_spans{job="otel-collector"}[10m])),
      "mcp_otel_signal", "spans", "mcp_otel_signal", ""), "mcp_otel_reason", "collector_full", "mcp_otel_reason",
      "") or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_receiver_refused_metric_points{job="otel-collector"}[10m])
      unless otelcol_receiver_refused_metric_points{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_metric_points{job="otel-collector"}[10m])),
      "mcp_otel_signal", "metrics", "mcp_otel_signal", ""), "mcp_otel_reason", "collector_full", "mcp_otel_reason",
      "")) > 0) unless on (deployment_environment_name, job, mcp_otel_signal, mcp_otel_reason) ALERTS{alertname="McpTelemetryDropped"})
      unless on (deployment_environment_name, job) (ALERTS{alertname="McpTelemetryDropped"} unless
      on (deployment_environment_name, job, mcp_otel_signal, mcp_otel_reason) ALERTS{alertname="McpTelemetryDropped"}
      offset 1h)) unless on () ALERTS{alertname="McpCollectorDown", alertstate="firing"}) unless on
      () ALERTS{alertname="McpCollectorCannotDeliver", alertstate="firing"}
    for: 7m
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.job }} lost {{ $value | printf "%.0f" }} items of {{ $labels.mcp_otel_signal
        }} in the last 10m: {{ $labels.mcp_otel_reason }}.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}'
  - alert: McpCrashLoop
    expr: round(max by (deployment_environment_name, mcp_otel_server_name) (label_replace(sum by (deployment_environment_name,
      mcp_otel_server_name) (sum without (term) (label_replace(sum by (deployment_environment_name,
      mcp_otel_server_name, service_version) (increase(mcp_otel_process_starts_total{network_transport!~"pipe",
      counted_since=""}[15m]) and resets(mcp_otel_process_starts_total{network_transport!~"pipe",
      counted_since=""}[15m]) > 0 or max_over_time(mcp_otel_process_starts_total{network_transport!~"pipe"}[15m])
      - (mcp_otel_process_starts_total{network_transport!~"pipe"} offset 15m or min_over_time(mcp_otel_process_starts_total{network_transport!~"pipe"}[15m])
      unless on (instance) up{job="mcp-servers"} offset 15m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 15m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[15m])
      < 60)) >= 0 or max_over_time(mcp_otel_process_starts_total{network_transport!~"pipe"}[15m])),
      "term", "0", "", "") or label_replace(-sum by (deployment_environment_name, mcp_otel_server_name,
      service_version) (increase(mcp_otel_process_starts_total{network_transport!~"pipe", counted_since=""}[2m])
      and resets(mcp_otel_process_starts_total{network_transport!~"pipe", counted_since=""}[2m]) >
      0 or max_over_time(mcp_otel_process_starts_total{network_transport!~"pipe"}[2m]) - (mcp_otel_process_starts_total{network_transport!~"pipe"}
      offset 2m or min_over_time(mcp_otel_process_starts_total{network_transport!~"pipe"}[2m]) unless
      on (instance) up{job="mcp-servers"} offset 2m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 2m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[2m]) < 60))
      >= 0 or max_over_time(mcp_otel_process_starts_total{network_transport!~"pipe"}[2m])), "term",
      "1", "", "") or label_replace(-sum by (deployment_environment_name, mcp_otel_server_name, service_version)
      (increase(mcp_otel_process_stops_total{network_transport!~"pipe", mcp_otel_stop_reason!~"crashed",
      counted_since=""}[17m]) and resets(mcp_otel_process_stops_total{network_transport!~"pipe", mcp_otel_stop_reason!~"crashed",
      counted_since=""}[17m]) > 0 or max_over_time(mcp_otel_process_stops_total{network_transport!~"pipe",
      mcp_otel_stop_reason!~"crashed"}[17m]) - (mcp_otel_process_stops_total{network_transport!~"pipe",
      mcp_otel_stop_reason!~"crashed"} offset 17m or min_over_time(mcp_otel_process_stops_total{network_transport!~"pipe",
      mcp_otel_stop_reason!~"crashed"}[17m]) unless on (instance) up{job="mcp-servers"} offset 17m
      == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 17m
      or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[17m]) < 60)) >= 0 or
      max_over_time(mcp_otel_process_stops_total{network_transport!~"pipe", mcp_otel_stop_reason!~"crashed"}[17m])),
      "term", "2", "", "") or label_replace(-clamp_min(sum by (deployment_environment_name, mcp_otel_server_name,
      service_version) (rate(mcp_otel_process_uptime_seconds_total{network_transport!~"pipe"}[2m]))
      - sum by (deployment_environment_name, mcp_otel_server_name, service_version) (rate(mcp_otel_process_uptime_seconds_total{network_transport!~"pipe"}[2m]
      offset 15m)) or sum by (deployment_environment_name, mcp_otel_server_name, service_version)
      (rate(mcp_otel_process_uptime_seconds_total{network_transport!~"pipe"}[2m])), 0), "term", "3",
      "", "")) > 0), "term", "0", "", "") or label_replace(sum by (deployment_environment_name, mcp_otel_server_name)
      (increase(mcp_otel_process_stops_total{mcp_otel_stop_reason="crashed", counted_since=""}[17m])
      and resets(mcp_otel_process_stops_total{mcp_otel_stop_reason="crashed", counted_since=""}[17m])
      > 0 or max_over_time(mcp_otel_process_stops_total{mcp_otel_stop_reason="crashed"}[17m]) - (mcp_otel_process_stops_total{mcp_otel_stop_reason="crashed"}
      offset 17m or min_over_time(mcp_otel_process_stops_total{mcp_otel_stop_reason="crashed"}[17m])
      unless on (instance) up{job="mcp-servers"} offset 17m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 17m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[17m])
      < 60)) >= 0 or max_over_time(mcp_otel_process_stops_total{mcp_otel_stop_reason="crashed"}[17m])),
      "term", "1", "", ""))) >= 3 and count_over_time((sum by (deployment_environment_name, mcp_otel_server_name)
      (increase(mcp_otel_process_starts_total{counted_since=""}[1m]) and resets(mcp_otel_process_starts_total{counted_since=""}[1m])
      > 0 or max_over_time(mcp_otel_process_starts_total[1m]) - (mcp_otel_process_starts_total offset
      1m or min_over_time(mcp_otel_process_starts_total[1m]) unless on (instance) up{job="mcp-servers"}
      offset 1m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 1m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1m]) < 60))
      >= 0 or max_over_time(mcp_otel_process_starts_total[1m])) > 0)[17m:1m]) >= 3
    for: 2m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: About {{ $value | printf "%.0f" }} processes of {{ $labels.mcp_otel_server_name
        }} crashed or were killed in the last 17m.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}'
  - alert: McpServerGone
    expr: ((round(time() - max_over_time(timestamp(sum by (deployment_environment_name, mcp_otel_server_name)
      (rate(mcp_otel_process_uptime_seconds_total{network_transport!~"pipe"}[2m])) > 0)[6h:1m])) unless
      sum by (deployment_environment_name, mcp_otel_server_name) (rate(mcp_otel_process_uptime_seconds_total{network_transport!~"pipe"}[3m]))
      > 0 unless max_over_time(timestamp(sum by (deployment_environment_name, mcp_otel_server_name)
      (increase(mcp_otel_process_stops_total{network_transport!~"pipe", mcp_otel_stop_reason="signal",
      counted_since=""}[2m]) and resets(mcp_otel_process_stops_total{network_transport!~"pipe", mcp_otel_stop_reason="signal",
      counted_since=""}[2m]) > 0 or max_over_time(mcp_otel_process_stops_total{network_transport!~"pipe",
      mcp_otel_stop_reason="signal"}[2m]) - (mcp_otel_process_stops_total{network_transport!~"pipe",
      mcp_otel_stop_reason="signal"} offset 2m or min_over_time(mcp_otel_process_stops_total{network_transport!~"pipe",
      mcp_otel_stop_reason="signal"}[2m]) unless on (instance) up{job="mcp-servers"} offset 2m ==
      1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 2m or
      min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[2m]) < 60)) >= 0 or max_over_time(mcp_otel_process_stops_total{network_transport!~"pipe",
      mcp_otel_stop_reason="signal"}[2m])) > 0)[6h:1m]) >= max_over_time(timestamp(sum by (deployment_environment_name,
      mcp_otel_server_name) (rate(mcp_otel_process_uptime_seconds_total{network_transport!~"pipe"}[2m]))
      > 0)[6h:1m]) and on (deployment_environment_name, mcp_otel_server_name) (max_over_time(sum by
      (deployment_environment_name, mcp_otel_server_name) (rate(mcp_otel_process_uptime_seconds_total{network_transport!~"pipe"}[5m]))[6h:1m])
      > 0.5 or mcp_server_operation_duration_seconds_count{network_transport="tcp"})) unless on ()
      ALERTS{alertname="McpCollectorDown", alertstate="firing"}) unless on (deployment_environment_name,
      mcp_otel_server_name) ALERTS{alertname="McpCrashLoop", alertstate="firing"}
    for: 3m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: No process of {{ $labels.mcp_otel_server_name }} has reported for over {{ $value
        | humanizeDuration }}, and the last one was not told to stop.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}'
  - alert: McpAllTokensRefused
    expr: sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token",
      counted_since=""}[5m]) and resets(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token",
      counted_since=""}[5m]) > 0 or max_over_time(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"}[5m])
      - (mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"} offset 5m or min_over_time(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"}[5m])
      unless on (instance) up{job="mcp-servers"} offset 5m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 5m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[5m])
      < 60)) >= 0 or max_over_time(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"}[5m]))
      >= 5 and sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token",
      counted_since=""}[2m]) and resets(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token",
      counted_since=""}[2m]) > 0 or max_over_time(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"}[2m])
      - (mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"} offset 2m or min_over_time(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"}[2m])
      unless on (instance) up{job="mcp-servers"} offset 2m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 2m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[2m])
      < 60)) >= 0 or max_over_time(mcp_otel_auth_refusals_total{mcp_otel_auth_reason!~"no_token"}[2m]))
      > 0 unless sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected",
      counted_since=""}[5m]) and resets(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected",
      counted_since=""}[5m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[5m])
      - (mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"} offset 5m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[5m])
      unless on (instance) up{job="mcp-servers"} offset 5m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 5m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[5m])
      < 60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[5m]))
      > 0
    for: 3m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: '{{ $labels.mcp_otel_server_name }} refused {{ $value | printf "%.0f" }} requests
        with a token in the last 5m, and served none.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}'
  - alert: McpUnknownTool
    expr: sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected", counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected", counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"}[10m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"}[10m]) unless on (instance) up{job="mcp-servers"}
      offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"}[10m])) >= 5 > 0.01 * sum by (deployment_environment_name,
      mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}[10m])
      - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}[10m]))
      and sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected", counted_since=""}[3m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected", counted_since=""}[3m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"}[3m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"} offset 3m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"}[3m]) unless on (instance) up{job="mcp-servers"}
      offset 3m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 3m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[3m]) < 60))
      >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"}[3m])) > 0
    for: 4m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: '{{ $value | printf "%.0f" }} calls on {{ $labels.mcp_otel_server_name }} in the
        last 10m were for a tool that it does not have.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}'
  - alert: McpEventLoopBlocked
    expr: (((sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (rate(mcp_otel_loop_blocked_seconds_sum[3m])) / on (deployment_environment_name, mcp_otel_server_name)
      group_left () (sum by (deployment_environment_name, mcp_otel_server_name) (rate(mcp_otel_process_uptime_seconds_total[3m]))
      > 1) or sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (rate(mcp_otel_loop_blocked_seconds_sum[3m]))) > 0.1) and on (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name, mcp_method_name) ALERTS{alertname="McpEventLoopBlocked"} or topk by (deployment_environment_name,
      mcp_otel_server_name) (1, ((sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name,
      mcp_method_name) (rate(mcp_otel_loop_blocked_seconds_sum[3m])) / on (deployment_environment_name,
      mcp_otel_server_name) group_left () (sum by (deployment_environment_name, mcp_otel_server_name)
      (rate(mcp_otel_process_uptime_seconds_total[3m])) > 1) or sum by (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name, mcp_method_name) (rate(mcp_otel_loop_blocked_seconds_sum[3m])))
      > 0.1) unless on (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      ALERTS{alertname="McpEventLoopBlocked"}) unless on (deployment_environment_name, mcp_otel_server_name)
      (ALERTS{alertname="McpEventLoopBlocked"} unless on (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name, mcp_method_name) ALERTS{alertname="McpEventLoopBlocked"} offset 1h)) unless
      on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpCrashLoop", alertstate="firing"}
    for: 4m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: The event loop of {{ $labels.mcp_otel_server_name }} was blocked by {{ or $labels.gen_ai_tool_name
        $labels.mcp_method_name `code outside a request` }} for {{ $value | humanizePercentage }}
        of the last 3m.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name }}&var-tool={{ urlquery . }}{{ end
        }}'
  - alert: McpHighErrorRatio
    expr: ((((sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (increase(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled",
      counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[10m]) - (mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[10m]) unless on (instance) up{job="mcp-servers"}
      offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[10m]))
      >= 5) / sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (increase(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected", counted_since=""}[10m])
      and resets(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected", counted_since=""}[10m])
      > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[10m])
      - (mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[10m]))
      > 0.05 and sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (increase(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled",
      counted_since=""}[4m]) and resets(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[4m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[4m]) - (mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"} offset 4m or min_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[4m]) unless on (instance) up{job="mcp-servers"} offset
      4m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset
      4m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[4m]) < 60)) >= 0
      or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[4m]))
      > 0) and on (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      ALERTS{alertname="McpHighErrorRatio"} or topk by (deployment_environment_name, mcp_otel_server_name)
      (1, ((sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (increase(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled",
      counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[10m]) - (mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[10m]) unless on (instance) up{job="mcp-servers"}
      offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[10m]))
      >= 5) / sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (increase(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected", counted_since=""}[10m])
      and resets(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected", counted_since=""}[10m])
      > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[10m])
      - (mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_otel_outcome!~"rejected"}[10m]))
      > 0.05 and sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (increase(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled",
      counted_since=""}[4m]) and resets(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[4m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[4m]) - (mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"} offset 4m or min_over_time(mcp_server_operation_duration_seconds_count{error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled"}[4m]) unless on (instance) up{job="mcp-servers"} offset
      4m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset
      4m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[4m]) < 60)) >= 0
      or max_over_time(mcp_server_operation_duration_seconds_count{error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[4m]))
      > 0) unless on (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      ALERTS{alertname="McpHighErrorRatio"}) unless on (deployment_environment_name, mcp_otel_server_name)
      (ALERTS{alertname="McpHighErrorRatio"} unless on (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name, mcp_method_name) ALERTS{alertname="McpHighErrorRatio"} offset 1h)) unless
      on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpCrashLoop", alertstate="firing"})
      unless on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpEventLoopBlocked",
      alertstate="firing"}
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      description: '{{ $value | humanizePercentage }} of the calls of {{ or $labels.gen_ai_tool_name
        $labels.mcp_method_name `code outside a request` }} on {{ $labels.mcp_otel_server_name }}
        failed in the last 10m.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name }}&var-tool={{ urlquery . }}{{ end
        }}'
  - alert: McpHungCall
    expr: ((((sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (rate(mcp_otel_in_flight_seconds_total{mcp_otel_overdue="true"}[2m])) > 0.5) and on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name, mcp_method_name) ALERTS{alertname="McpHungCall"} or
      topk by (deployment_environment_name, mcp_otel_server_name) (1, (sum by (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name, mcp_method_name) (rate(mcp_otel_in_flight_seconds_total{mcp_otel_overdue="true"}[2m]))
      > 0.5) unless on (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      ALERTS{alertname="McpHungCall"}) unless on (deployment_environment_name, mcp_otel_server_name)
      (ALERTS{alertname="McpHungCall"} unless on (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name, mcp_method_name) ALERTS{alertname="McpHungCall"} offset 1h)) unless on (deployment_environment_name,
      mcp_otel_server_name) ALERTS{alertname="McpCrashLoop", alertstate="firing"}) unless on (deployment_environment_name,
      mcp_otel_server_name) ALERTS{alertname="McpEventLoopBlocked", alertstate="firing"}) unless on
      (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpHighErrorRatio", alertstate="firing"}
    for: 6m
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      description: 'Calls of {{ or $labels.gen_ai_tool_name $labels.mcp_method_name `code outside
        a request` }} on {{ $labels.mcp_otel_server_name }} have hung for over 6m: {{ $value | printf
        "%.0f" }} at a time.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name }}&var-tool={{ urlquery . }}{{ end
        }}'
  - alert: McpSlowTool
    expr: ((((((histogram_quantile(0.95, sum by (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name, le) (increase(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since!=""}[10m]) or increase(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since="", counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since="", counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) - (mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""} offset 10m or min_over_time(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) unless on (instance) up{job="mcp-servers"}
      offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]))) >= 0) > 5 and sum by (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[10m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[10m]) unless on (instance) up{job="mcp-servers"} offset 10m ==
      1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 10m
      or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) < 60)) >= 0 or
      max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", mcp_otel_outcome!~"rejected"}[10m]))
      >= 5 unless sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_otel_long_running_calls_total{counted_since=""}[10m])
      and resets(mcp_otel_long_running_calls_total{counted_since=""}[10m]) > 0 or max_over_time(mcp_otel_long_running_calls_total[10m])
      - (mcp_otel_long_running_calls_total offset 10m or min_over_time(mcp_otel_long_running_calls_total[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_otel_long_running_calls_total[10m])) > 0) and on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) ALERTS{alertname="McpSlowTool"} or topk by (deployment_environment_name,
      mcp_otel_server_name) (1, ((histogram_quantile(0.95, sum by (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name, le) (increase(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since!=""}[10m]) or increase(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since="", counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since="", counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) - (mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""} offset 10m or min_over_time(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) unless on (instance) up{job="mcp-servers"}
      offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]))) >= 0) > 5 and sum by (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[10m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[10m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"} offset 10m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[10m]) unless on (instance) up{job="mcp-servers"} offset 10m ==
      1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 10m
      or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) < 60)) >= 0 or
      max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", mcp_otel_outcome!~"rejected"}[10m]))
      >= 5 unless sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_otel_long_running_calls_total{counted_since=""}[10m])
      and resets(mcp_otel_long_running_calls_total{counted_since=""}[10m]) > 0 or max_over_time(mcp_otel_long_running_calls_total[10m])
      - (mcp_otel_long_running_calls_total offset 10m or min_over_time(mcp_otel_long_running_calls_total[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_otel_long_running_calls_total[10m])) > 0) unless on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) ALERTS{alertname="McpSlowTool"}) unless on (deployment_environment_name,
      mcp_otel_server_name) (ALERTS{alertname="McpSlowTool"} unless on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) ALERTS{alertname="McpSlowTool"} offset 1h)) unless on
      (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpCrashLoop", alertstate="firing"})
      unless on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpEventLoopBlocked",
      alertstate="firing"}) unless on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpHighErrorRatio",
      alertstate="firing"}) unless on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpHungCall",
      alertstate="firing"}
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      description: The p95 latency of {{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name
        }} is {{ $value | humanizeDuration }}.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name }}&var-tool={{ urlquery . }}{{ end
        }}'
  - alert: McpLlmCostSpike
    expr: sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_otel_llm_cost_total{counted_since=""}[1h])
      and resets(mcp_otel_llm_cost_total{counted_since=""}[1h]) > 0 or max_over_time(mcp_otel_llm_cost_total[1h])
      - (mcp_otel_llm_cost_total offset 1h or min_over_time(mcp_otel_llm_cost_total[1h]) unless on
      (instance) up{job="mcp-servers"} offset 1h == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 1h or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1h]) < 60))
      >= 0 or max_over_time(mcp_otel_llm_cost_total[1h])) > 1 > 3 * (sum by (deployment_environment_name,
      mcp_otel_server_name) (increase(mcp_otel_llm_cost_total{counted_since=""}[25h]) and resets(mcp_otel_llm_cost_total{counted_since=""}[25h])
      > 0 or max_over_time(mcp_otel_llm_cost_total[25h]) - (mcp_otel_llm_cost_total offset 25h or
      min_over_time(mcp_otel_llm_cost_total[25h]) unless on (instance) up{job="mcp-servers"} offset
      25h == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset
      25h or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[25h]) < 60)) >=
      0 or max_over_time(mcp_otel_llm_cost_total[25h])) - sum by (deployment_environment_name, mcp_otel_server_name)
      (increase(mcp_otel_llm_cost_total{counted_since=""}[1h]) and resets(mcp_otel_llm_cost_total{counted_since=""}[1h])
      > 0 or max_over_time(mcp_otel_llm_cost_total[1h]) - (mcp_otel_llm_cost_total offset 1h or min_over_time(mcp_otel_llm_cost_total[1h])
      unless on (instance) up{job="mcp-servers"} offset 1h == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 1h or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1h])
      < 60)) >= 0 or max_over_time(mcp_otel_llm_cost_total[1h]))) / 24
    for: 0s
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.mcp_otel_server_name }} spent {{ $value | printf "%.2f" }} USD on LLM
        calls in the last hour, over 3 times the mean hour of the day before.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-llm?from={{
        query "vector(1000 * (time() - 86400))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}'
  - alert: McpFlaggedPrompt
    expr: (sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_otel_llm_flagged_prompts_total{counted_since=""}[10m])
      and resets(mcp_otel_llm_flagged_prompts_total{counted_since=""}[10m]) > 0 or max_over_time(mcp_otel_llm_flagged_prompts_total[10m])
      - (mcp_otel_llm_flagged_prompts_total offset 10m or min_over_time(mcp_otel_llm_flagged_prompts_total[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_otel_llm_flagged_prompts_total[10m])) > 0) and on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) ALERTS{alertname="McpFlaggedPrompt"} or topk by (deployment_environment_name,
      mcp_otel_server_name) (1, (sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name)
      (increase(mcp_otel_llm_flagged_prompts_total{counted_since=""}[10m]) and resets(mcp_otel_llm_flagged_prompts_total{counted_since=""}[10m])
      > 0 or max_over_time(mcp_otel_llm_flagged_prompts_total[10m]) - (mcp_otel_llm_flagged_prompts_total
      offset 10m or min_over_time(mcp_otel_llm_flagged_prompts_total[10m]) unless on (instance) up{job="mcp-servers"}
      offset 10m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m]) <
      60)) >= 0 or max_over_time(mcp_otel_llm_flagged_prompts_total[10m])) > 0) unless on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) ALERTS{alertname="McpFlaggedPrompt"}) unless on (deployment_environment_name,
      mcp_otel_server_name) (ALERTS{alertname="McpFlaggedPrompt"} unless on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) ALERTS{alertname="McpFlaggedPrompt"} offset 1h)
    for: 0s
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      description: '{{ $value | printf "%.0f" }} sampling prompts of {{ $labels.gen_ai_tool_name }}
        on {{ $labels.mcp_otel_server_name }} seemed to override instructions or fake a role. See
        the audit log.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-llm?from={{
        query "vector(1000 * (time() - 3600))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name }}&var-tool={{ urlquery . }}{{ end
        }}'
- name: mcp-otel-long
  interval: 2m
  rules:
  - alert: McpToolAlwaysFails
    expr: ((((sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[1d]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[1d]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1d]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"} offset 1d or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1d]) unless on (instance) up{job="mcp-servers"}
      offset 1d == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 1d or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1d]) < 60))
      >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1d])) >= 3 unless sum by (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|", counted_since=""}[1d]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|", counted_since=""}[1d]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|"}[1d]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|"} offset 1d or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|"}[1d]) unless on (instance) up{job="mcp-servers"} offset
      1d == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset
      1d or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1d]) < 60)) >= 0
      or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", error_type="",
      mcp_otel_outcome=~"ok|"}[1d])) > 0) and on (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name) ALERTS{alertname="McpToolAlwaysFails"} or topk by (deployment_environment_name,
      mcp_otel_server_name) (1, (sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name)
      (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[1d]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[1d]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1d]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"} offset 1d or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1d]) unless on (instance) up{job="mcp-servers"}
      offset 1d == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 1d or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1d]) < 60))
      >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1d])) >= 3 unless sum by (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|", counted_since=""}[1d]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|", counted_since=""}[1d]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|"}[1d]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|"} offset 1d or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type="", mcp_otel_outcome=~"ok|"}[1d]) unless on (instance) up{job="mcp-servers"} offset
      1d == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset
      1d or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1d]) < 60)) >= 0
      or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", error_type="",
      mcp_otel_outcome=~"ok|"}[1d])) > 0) unless on (deployment_environment_name, mcp_otel_server_name,
      gen_ai_tool_name) ALERTS{alertname="McpToolAlwaysFails"}) unless on (deployment_environment_name,
      mcp_otel_server_name) (ALERTS{alertname="McpToolAlwaysFails"} unless on (deployment_environment_name,
      mcp_otel_server_name, gen_ai_tool_name) ALERTS{alertname="McpToolAlwaysFails"} offset 1h)) unless
      on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpCrashLoop", alertstate="firing"})
      unless on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpEventLoopBlocked",
      alertstate="firing"}) unless on (deployment_environment_name, mcp_otel_server_name) ALERTS{alertname="McpHighErrorRatio",
      alertstate="firing"}
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name }} failed {{
        $value | printf "%.0f" }} times in the last day, and never succeeded.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from={{
        query "vector(1000 * (time() - 86400))" | first | value | printf "%.0f" }}&to=now{{ with $labels.deployment_environment_name
        }}&var-environment={{ urlquery . }}{{ end }}{{ with $labels.mcp_otel_server_name }}&var-server={{
        urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name }}&var-tool={{ urlquery . }}{{ end
        }}'
