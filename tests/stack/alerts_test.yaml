# For `promtool test rules`. Each series has a value a minute, unless its test says otherwise.
rule_files:
  - ../../collector/alerts.yaml

tests:
  - name: a tenth of a tool's calls fail
    input_series:
      - series: &succeeded mcp_server_operation_duration_seconds_count{mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t"}
        values: 0+9x30
      - series: &failed mcp_server_operation_duration_seconds_count{mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", error_type="OSError"}
        values: 0+1x30
    alert_rule_test:
      - alertname: McpHighErrorRatio
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, mcp_otel_server_name: s, mcp_method_name: tools/call, gen_ai_tool_name: t}
            exp_annotations:
              description: 10% of tools/call t on s failed in the last 10m.

  - name: one call in a hundred fails
    input_series:
      - {series: *succeeded, values: 0+99x30}
      - {series: *failed, values: 0+1x30}
    alert_rule_test:
      - {alertname: McpHighErrorRatio, eval_time: 20m, exp_alerts: []}

  - name: the only call fails
    input_series:
      - {series: *failed, values: 0 1x30}
    alert_rule_test:
      - {alertname: McpHighErrorRatio, eval_time: 8m, exp_alerts: []}

  - name: every call takes 5 to 10 seconds
    input_series:
      - {series: *succeeded, values: 0+2x30}
      - series: &within_5s mcp_server_operation_duration_seconds_bucket{mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", le="5"}
        values: 0x30
      - series: &within_10s mcp_server_operation_duration_seconds_bucket{mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", le="10"}
        values: 0+2x30
      - series: &at_all mcp_server_operation_duration_seconds_bucket{mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", le="+Inf"}
        values: 0+2x30
    alert_rule_test:
      - alertname: McpSlowTool
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, mcp_otel_server_name: s, gen_ai_tool_name: t}
            exp_annotations:
              description: The p95 latency of t on s is 9.75s.

  - name: one call in a hundred is slow
    input_series:
      - {series: *succeeded, values: 0+100x30}
      - {series: *within_5s, values: 0+99x30}
      - {series: *within_10s, values: 0+100x30}
      - {series: *at_all, values: 0+100x30}
    alert_rule_test:
      - {alertname: McpSlowTool, eval_time: 20m, exp_alerts: []}

  - name: half a dollar an hour for a day, then six
    interval: 10m
    input_series:
      - series: &cost mcp_otel_llm_cost_total{mcp_otel_server_name="s"}
        values: 0+0.08x150 13+1x6
    alert_rule_test:
      - alertname: McpLlmCostSpike
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: warning, mcp_otel_server_name: s}
            exp_annotations:
              description: s spent 6.00 USD on LLM calls in the last hour, over 3 times the mean hour of the day before.

  - name: six dollars every hour
    interval: 10m
    input_series:
      - {series: *cost, values: 0+1x157}
    alert_rule_test:
      - {alertname: McpLlmCostSpike, eval_time: 26h, exp_alerts: []}

  - name: the first few cents
    input_series:
      - {series: *cost, values: 0 0.05x10}
    alert_rule_test:
      - {alertname: McpLlmCostSpike, eval_time: 10m, exp_alerts: []}

  - name: two prompts are flagged, and no more
    input_series:
      - series: mcp_otel_llm_flagged_prompts_total{mcp_otel_server_name="s", gen_ai_tool_name="t"}
        values: 0 2x30
    alert_rule_test:
      - alertname: McpFlaggedPrompt
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, mcp_otel_server_name: s, gen_ai_tool_name: t}
            exp_annotations:
              description: 2 sampling prompts of t on s seemed to override instructions or fake a role. See the audit log.
      - {alertname: McpFlaggedPrompt, eval_time: 15m, exp_alerts: []}

  - name: a server drops spans, and the Collector's first failure has no zero before it
    input_series:
      - series: mcp_otel_dropped_total{job="s", mcp_otel_signal="spans", mcp_otel_reason="buffer_full"}
        values: 0 40x30
      - series: otelcol_exporter_send_failed_log_records{job="otel-collector"}
        values: _ 3x30
      - series: otelcol_deltatocumulative_datapoints{job="otel-collector"}
        values: 0+50x30
      - series: otelcol_receiver_refused_spans{job="otel-collector"}
        values: 0x30
    alert_rule_test:
      - alertname: McpTelemetryDropped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, mcp_otel_signal: spans, mcp_otel_reason: buffer_full}
            exp_annotations:
              description: "s lost 40 items of spans in the last 10m: buffer_full."
          - exp_labels: {severity: warning, job: otel-collector, mcp_otel_signal: logs, mcp_otel_reason: backend_rejected}
            exp_annotations:
              description: "otel-collector lost 3 items of logs in the last 10m: backend_rejected."
      - {alertname: McpTelemetryDropped, eval_time: 15m, exp_alerts: []}

  - name: the Collector restarts, and later stays down
    input_series:
      - series: up{job="mcp-servers", instance="collector:8889"}
        values: 1 0 1 1 1 0x10
    alert_rule_test:
      - {alertname: McpCollectorDown, eval_time: 1m, exp_alerts: []}
      - alertname: McpCollectorDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: mcp-servers, instance: "collector:8889"}
            exp_annotations:
              description: The Collector at collector:8889 does not answer, so telemetry is being lost and the other alerts cannot fire.
