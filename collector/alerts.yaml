# Generated from grafana/generator/alerts.py.
groups:
- name: mcp-otel
  rules:
  - alert: McpHighErrorRatio
    expr: (sum by (mcp_otel_server_name, mcp_method_name, gen_ai_tool_name) ((increase(mcp_server_operation_duration_seconds_count{error_type!=""}[10m])
      and resets(mcp_server_operation_duration_seconds_count{error_type!=""}[10m]) > 0) or (max_over_time(mcp_server_operation_duration_seconds_count{error_type!=""}[10m])
      - min_over_time(mcp_server_operation_duration_seconds_count{error_type!=""}[10m]))) >= 5) /
      sum by (mcp_otel_server_name, mcp_method_name, gen_ai_tool_name) ((increase(mcp_server_operation_duration_seconds_count[10m])
      and resets(mcp_server_operation_duration_seconds_count[10m]) > 0) or (max_over_time(mcp_server_operation_duration_seconds_count[10m])
      - min_over_time(mcp_server_operation_duration_seconds_count[10m]))) > 0.05
    for: 5m
    labels:
      severity: warning
    annotations:
      description: '{{ $value | humanizePercentage }} of {{ $labels.mcp_method_name }} {{ $labels.gen_ai_tool_name
        }} on {{ $labels.mcp_otel_server_name }} failed in the last 10m.'
  - alert: McpSlowTool
    expr: (histogram_quantile(0.95, sum by (mcp_otel_server_name, gen_ai_tool_name, le) (rate(mcp_server_operation_duration_seconds_bucket{mcp_method_name="tools/call"}[10m])))
      >= 0) > 5 and sum by (mcp_otel_server_name, gen_ai_tool_name) ((increase(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}[10m])
      and resets(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}[10m]) >
      0) or (max_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}[10m])
      - min_over_time(mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call"}[10m])))
      >= 5
    for: 10m
    labels:
      severity: warning
    annotations:
      description: The p95 latency of {{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name
        }} is {{ $value | humanizeDuration }}.
  - alert: McpLlmCostSpike
    expr: sum by (mcp_otel_server_name) ((increase(mcp_otel_llm_cost_total[1h]) and resets(mcp_otel_llm_cost_total[1h])
      > 0) or (max_over_time(mcp_otel_llm_cost_total[1h]) - min_over_time(mcp_otel_llm_cost_total[1h])))
      > 1 > 3 * (sum by (mcp_otel_server_name) ((increase(mcp_otel_llm_cost_total[25h]) and resets(mcp_otel_llm_cost_total[25h])
      > 0) or (max_over_time(mcp_otel_llm_cost_total[25h]) - min_over_time(mcp_otel_llm_cost_total[25h])))
      - sum by (mcp_otel_server_name) ((increase(mcp_otel_llm_cost_total[1h]) and resets(mcp_otel_llm_cost_total[1h])
      > 0) or (max_over_time(mcp_otel_llm_cost_total[1h]) - min_over_time(mcp_otel_llm_cost_total[1h]))))
      / 24
    for: 0s
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.mcp_otel_server_name }} spent {{ $value | printf "%.2f" }} USD on LLM
        calls in the last hour, over 3 times the mean hour of the day before.'
  - alert: McpFlaggedPrompt
    expr: sum by (mcp_otel_server_name, gen_ai_tool_name) ((increase(mcp_otel_llm_flagged_prompts_total[10m])
      and resets(mcp_otel_llm_flagged_prompts_total[10m]) > 0) or (max_over_time(mcp_otel_llm_flagged_prompts_total[10m])
      - min_over_time(mcp_otel_llm_flagged_prompts_total[10m]))) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      description: '{{ $value }} sampling prompts of {{ $labels.gen_ai_tool_name }} on {{ $labels.mcp_otel_server_name
        }} seemed to override instructions or fake a role. See the audit log.'
  - alert: McpTelemetryDropped
    expr: (sum by (job, mcp_otel_signal, mcp_otel_reason) ((increase(mcp_otel_dropped_total[10m])
      and resets(mcp_otel_dropped_total[10m]) > 0) or (max_over_time(mcp_otel_dropped_total[10m])
      - min_over_time(mcp_otel_dropped_total[10m]))) or label_replace(label_replace(sum by (job) ((max_over_time(otelcol_exporter_send_failed_log_records{job="otel-collector"}[10m])
      unless otelcol_exporter_send_failed_log_records{job="otel-collector"} offset 10m) or increase(otelcol_exporter_send_failed_log_records{job="otel-collector"}[10m])),
      "mcp_otel_signal", "logs", "", ""), "mcp_otel_reason", "backend_rejected", "", "") or label_replace(label_replace(sum
      by (job) ((max_over_time(otelcol_exporter_send_failed_spans{job="otel-collector"}[10m]) unless
      otelcol_exporter_send_failed_spans{job="otel-collector"} offset 10m) or increase(otelcol_exporter_send_failed_spans{job="otel-collector"}[10m])),
      "mcp_otel_signal", "spans", "", ""), "mcp_otel_reason", "backend_rejected", "", "") or label_replace(label_replace(sum
      by (job) ((max_over_time(otelcol_deltatocumulative_datapoints{job="otel-collector", error!=""}[10m])
      unless otelcol_deltatocumulative_datapoints{job="otel-collector", error!=""} offset 10m) or
      increase(otelcol_deltatocumulative_datapoints{job="otel-collector", error!=""}[10m])), "mcp_otel_signal",
      "metrics", "", ""), "mcp_otel_reason", "not_added", "", "") or label_replace(label_replace(sum
      by (job) ((max_over_time(otelcol_receiver_refused_log_records{job="otel-collector"}[10m]) unless
      otelcol_receiver_refused_log_records{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_log_records{job="otel-collector"}[10m])),
      "mcp_otel_signal", "logs", "", ""), "mcp_otel_reason", "collector_full", "", "") or label_replace(label_replace(sum
      by (job) ((max_over_time(otelcol_receiver_refused_spans{job="otel-collector"}[10m]) unless otelcol_receiver_refused_spans{job="otel-collector"}
      offset 10m) or increase(otelcol_receiver_refused_spans{job="otel-collector"}[10m])), "mcp_otel_signal",
      "spans", "", ""), "mcp_otel_reason", "collector_full", "", "") or label_replace(label_replace(sum
      by (job) ((max_over_time(otelcol_receiver_refused_metric_points{job="otel-collector"}[10m])
      unless otelcol_receiver_refused_metric_points{job="otel-collector"} offset 10m) or increase(otelcol_receiver_refused_metric_points{job="otel-collector"}[10m])),
      "mcp_otel_signal", "metrics", "", ""), "mcp_otel_reason", "collector_full", "", "")) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      description: '{{ $labels.job }} lost {{ $value | printf "%.0f" }} items of {{ $labels.mcp_otel_signal
        }} in the last 10m: {{ $labels.mcp_otel_reason }}.'
  - alert: McpCollectorDown
    expr: up{job="mcp-servers"} == 0
    for: 2m
    labels:
      severity: critical
    annotations:
      description: The Collector at {{ $labels.instance }} does not answer, so telemetry is being
        lost and the other alerts cannot fire.
