# Generated from grafana/generator/alerts.py.
groups:
- name: mcp-otel
  rules:
  - alert: McpHighErrorRatio
    expr: (sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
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
      > 0.05
    for: 5m
    labels:
      severity: warning
    annotations:
      description: '{{ $value | humanizePercentage }} of {{ $labels.mcp_method_name }} {{ $labels.gen_ai_tool_name
        }} on {{ $labels.mcp_otel_server_name }} failed in the last 10m.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from=now-1h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name
        }}&var-tool={{ urlquery . }}{{ end }}'
  - alert: McpErrorBudgetFastBurn
    expr: (sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[1h]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[1h]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1h]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"} offset 1h or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1h]) unless on (instance) up{job="mcp-servers"}
      offset 1h == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 1h or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1h]) < 60))
      >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[1h])) >= 5) / sum by (deployment_environment_name,
      mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[1h]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[1h]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[1h]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"} offset 1h or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[1h]) unless on (instance) up{job="mcp-servers"} offset 1h == 1
      unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 1h or
      min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[1h]) < 60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[1h])) > 0.144 and (sum by (deployment_environment_name, mcp_otel_server_name)
      (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[5m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[5m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[5m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"} offset 5m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[5m]) unless on (instance) up{job="mcp-servers"}
      offset 5m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 5m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[5m]) < 60))
      >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[5m])) >= 1) / sum by (deployment_environment_name,
      mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[5m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[5m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[5m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"} offset 5m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[5m]) unless on (instance) up{job="mcp-servers"} offset 5m == 1
      unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 5m or
      min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[5m]) < 60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[5m])) > 0.144
    for: 2m
    labels:
      severity: critical
    annotations:
      description: '{{ $value | humanizePercentage }} of tool calls on {{ $labels.mcp_otel_server_name
        }} failed in the last 1h, over 14.4 times what an objective of 99% allows.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from=now-1h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}'
  - alert: McpSlowTool
    expr: (histogram_quantile(0.95, sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name,
      le) (increase(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call", mcp_otel_outcome!~"rejected",
      counted_since!=""}[10m]) or increase(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call",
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
      >= 5
    for: 10m
    labels:
      severity: warning
    annotations:
      description: The p95 latency of {{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name
        }} is {{ $value | humanizeDuration }}.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from=now-1h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name
        }}&var-tool={{ urlquery . }}{{ end }}'
  - alert: McpHungCall
    expr: sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name, mcp_method_name)
      (rate(mcp_otel_in_flight_seconds_total{mcp_otel_overdue="true"}[2m])) > 0.5
    for: 4m
    labels:
      severity: warning
    annotations:
      description: For the last 5m, {{ $labels.mcp_method_name }} {{ $labels.gen_ai_tool_name }} on
        {{ $labels.mcp_otel_server_name }} has had a request in flight that is over a minute old.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from=now-1h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name
        }}&var-tool={{ urlquery . }}{{ end }}'
  - alert: McpToolLoop
    expr: sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_otel_repeated_calls_total{counted_since=""}[10m])
      and resets(mcp_otel_repeated_calls_total{counted_since=""}[10m]) > 0 or max_over_time(mcp_otel_repeated_calls_total[10m])
      - (mcp_otel_repeated_calls_total offset 10m or min_over_time(mcp_otel_repeated_calls_total[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_otel_repeated_calls_total[10m])) >= 20
    for: 0s
    labels:
      severity: info
    annotations:
      description: '{{ $value }} calls of {{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name
        }} in the last 10m were the same as their caller''s last one.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-agents?from=now-1h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name
        }}&var-tool={{ urlquery . }}{{ end }}'
  - alert: McpFlaggedPrompt
    expr: sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_otel_llm_flagged_prompts_total{counted_since=""}[10m])
      and resets(mcp_otel_llm_flagged_prompts_total{counted_since=""}[10m]) > 0 or max_over_time(mcp_otel_llm_flagged_prompts_total[10m])
      - (mcp_otel_llm_flagged_prompts_total offset 10m or min_over_time(mcp_otel_llm_flagged_prompts_total[10m])
      unless on (instance) up{job="mcp-servers"} offset 10m == 1 unless on (instance, exported_instance)
      (mcp_otel_process_uptime_seconds_total offset 10m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[10m])
      < 60)) >= 0 or max_over_time(mcp_otel_llm_flagged_prompts_total[10m])) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      description: '{{ $value }} sampling prompts of {{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name
        }} seemed to override instructions or fake a role. See the audit log.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-llm?from=now-1h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name
        }}&var-tool={{ urlquery . }}{{ end }}'
  - alert: McpTelemetryDropped
    expr: (sum by (deployment_environment_name, job, mcp_otel_signal, mcp_otel_reason) (increase(mcp_otel_dropped_total{counted_since=""}[10m])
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
      "")) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.job }} lost {{ $value | printf "%.0f" }} items of {{ $labels.mcp_otel_signal
        }} in the last 10m: {{ $labels.mcp_otel_reason }}.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from=now-1h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}'
  - alert: McpCollectorDown
    expr: up{job="mcp-servers"} == 0 or 0 * max by (job) (last_over_time(up{job="mcp-servers"}[7d]))
      unless on (job) up{job="mcp-servers"}
    for: 2m
    labels:
      severity: critical
    annotations:
      description: The Collector {{ with $labels.instance }}at {{ . }} does not answer{{ else }}is
        no longer among the targets{{ end }}, so telemetry is being lost and the other alerts cannot
        fire.
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from=now-1h&to=now'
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
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.mcp_otel_server_name }} spent {{ $value | printf "%.2f" }} USD on LLM
        calls in the last hour, over 3 times the mean hour of the day before.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-llm?from=now-1d&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}'
- name: mcp-otel-long
  interval: 2m
  rules:
  - alert: McpErrorBudgetSlowBurn
    expr: (sum by (deployment_environment_name, mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[6h]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[6h]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[6h]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"} offset 6h or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[6h]) unless on (instance) up{job="mcp-servers"}
      offset 6h == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 6h or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[6h]) < 60))
      >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[6h])) >= 5) / sum by (deployment_environment_name,
      mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[6h]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[6h]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[6h]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"} offset 6h or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[6h]) unless on (instance) up{job="mcp-servers"} offset 6h == 1
      unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 6h or
      min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[6h]) < 60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[6h])) > 0.06 and (sum by (deployment_environment_name, mcp_otel_server_name)
      (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", error_type!="",
      mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[30m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled", counted_since=""}[30m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[30m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"} offset 30m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[30m]) unless on (instance) up{job="mcp-servers"}
      offset 30m == 1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total
      offset 30m or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[30m]) <
      60)) >= 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      error_type!="", mcp_otel_outcome!~"ok|rejected|cancelled"}[30m])) >= 1) / sum by (deployment_environment_name,
      mcp_otel_server_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[30m]) and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected", counted_since=""}[30m]) > 0 or max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[30m]) - (mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"} offset 30m or min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
      mcp_otel_outcome!~"rejected"}[30m]) unless on (instance) up{job="mcp-servers"} offset 30m ==
      1 unless on (instance, exported_instance) (mcp_otel_process_uptime_seconds_total offset 30m
      or min_over_time(mcp_otel_process_uptime_seconds_total{counted_since=""}[30m]) < 60)) >= 0 or
      max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call", mcp_otel_outcome!~"rejected"}[30m]))
      > 0.06
    for: 15m
    labels:
      severity: warning
    annotations:
      description: '{{ $value | humanizePercentage }} of tool calls on {{ $labels.mcp_otel_server_name
        }} failed in the last 6h, over 6 times what an objective of 99% allows.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-overview?from=now-6h&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}'
  - alert: McpToolAlwaysFails
    expr: sum by (deployment_environment_name, mcp_otel_server_name, gen_ai_tool_name) (increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",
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
      mcp_otel_outcome=~"ok|"}[1d])) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name }} failed {{
        $value }} times in the last day, and never succeeded.'
      dashboard_url: '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}/d/mcp-otel-tool?from=now-1d&to=now{{
        with $labels.deployment_environment_name }}&var-environment={{ urlquery . }}{{ end }}{{ with
        $labels.mcp_otel_server_name }}&var-server={{ urlquery . }}{{ end }}{{ with $labels.gen_ai_tool_name
        }}&var-tool={{ urlquery . }}{{ end }}'
