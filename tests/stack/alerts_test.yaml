# For `promtool test rules`. Each series has a value a minute, unless its test says otherwise.
rule_files:
  - ../../collector/alerts.yaml

tests:
  - name: a tenth of a tool's calls fail
    input_series:
      - series: &succeeded mcp_server_operation_duration_seconds_count{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t"}
        values: 0+9x30
      - series: &failed mcp_server_operation_duration_seconds_count{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", error_type="OSError"}
        values: 0+1x30
    alert_rule_test:
      - alertname: McpHighErrorRatio
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s, mcp_method_name: tools/call, gen_ai_tool_name: t}
            exp_annotations:
              description: 10% of tools/call t on s failed in the last 10m.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=now-1h&to=now&var-environment=e&var-server=s&var-tool=t

  - name: one call in a hundred fails
    input_series:
      - {series: *succeeded, values: 0+99x30}
      - {series: *failed, values: 0+1x30}
    alert_rule_test:
      - {alertname: McpHighErrorRatio, eval_time: 20m, exp_alerts: []}

  - name: a confused model gets every call wrong, slowly
    input_series:
      - series: &rejected mcp_server_operation_duration_seconds_count{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", error_type="tool_error", mcp_otel_outcome="rejected"}
        values: 0+50x40
      - series: mcp_server_operation_duration_seconds_count{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", error_type="cancelled", mcp_otel_outcome="cancelled"}
        values: 0+50x40
    alert_rule_test:
      - {alertname: McpHighErrorRatio, eval_time: 40m, exp_alerts: []}
      - {alertname: McpErrorBudgetFastBurn, eval_time: 40m, exp_alerts: []}
      - {alertname: McpErrorBudgetSlowBurn, eval_time: 40m, exp_alerts: []}
      - {alertname: McpToolAlwaysFails, eval_time: 40m, exp_alerts: []}

  - name: a fifth of the calls crash, among many rejections and beside a busy, healthy environment
    external_labels: {grafana_url: "https://grafana.example.com"}
    input_series:
      - {series: *succeeded, values: 0+8x30 248+10x30}
      - {series: *rejected, values: 0+500x60}
      - series: &crashed mcp_server_operation_duration_seconds_count{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", error_type="tool_error", mcp_otel_outcome="crashed"}
        values: 0+2x30 60x30
      - series: mcp_server_operation_duration_seconds_count{deployment_environment_name="other", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", mcp_otel_outcome="ok"}
        values: 0+1000x60
    alert_rule_test:
      - alertname: McpErrorBudgetFastBurn
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: 20% of tool calls on s failed in the last 1h, over 14.4 times what an objective of 99% allows.
              dashboard_url: https://grafana.example.com/d/mcp-otel-overview?from=now-1h&to=now&var-environment=e&var-server=s
      # Soon after the mend, though the hour's ratio is still too high.
      - {alertname: McpErrorBudgetFastBurn, eval_time: 37m, exp_alerts: []}

  - name: a tenth of the calls keep crashing
    input_series:
      - {series: *succeeded, values: 0+9x60}
      - {series: *crashed, values: 0+1x60}
    alert_rule_test:
      - {alertname: McpErrorBudgetFastBurn, eval_time: 40m, exp_alerts: []}
      - alertname: McpErrorBudgetSlowBurn
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: 10% of tool calls on s failed in the last 6h, over 6 times what an objective of 99% allows.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=now-6h&to=now&var-environment=e&var-server=s

  - name: a tool is called every two hours and crashes, until it once succeeds
    interval: 4m
    input_series:
      - {series: *crashed, values: 0 1x29 2x29 3x59}
      - {series: *succeeded, values: _x100 0 1x20}
    alert_rule_test:
      - {alertname: McpToolAlwaysFails, eval_time: 3h, exp_alerts: []}
      - alertname: McpToolAlwaysFails
        eval_time: 5h
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s, gen_ai_tool_name: t}
            exp_annotations:
              description: t on s failed 3 times in the last day, and never succeeded.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=now-1d&to=now&var-environment=e&var-server=s&var-tool=t
      - {alertname: McpToolAlwaysFails, eval_time: 7h, exp_alerts: []}

  - name: a call hangs for ten minutes, another is a minute overdue, and many are quick
    input_series:
      - series: mcp_otel_in_flight_seconds_total{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t & u", mcp_otel_overdue="true"}
        values: 0+60x10 600x20
      - series: mcp_otel_in_flight_seconds_total{mcp_otel_server_name="s", gen_ai_tool_name="long", mcp_otel_overdue="true"}
        values: 0x4 60x25
      - series: mcp_otel_in_flight_seconds_total{mcp_otel_server_name="s", gen_ai_tool_name="busy"}
        values: 0+600x30
    alert_rule_test:
      - alertname: McpHungCall
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s, mcp_method_name: tools/call, gen_ai_tool_name: t & u}
            exp_annotations:
              description: For the last 5m, tools/call t & u on s has had a request in flight that is over a minute old.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=now-1h&to=now&var-environment=e&var-server=s&var-tool=t+%26+u
      - {alertname: McpHungCall, eval_time: 14m, exp_alerts: []}

  - name: an agent loops, and later polls once a minute
    input_series:
      - series: mcp_otel_repeated_calls_total{deployment_environment_name="e", mcp_otel_server_name="s", gen_ai_tool_name="t"}
        values: 0 25+1x30
    alert_rule_test:
      - alertname: McpToolLoop
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: info, deployment_environment_name: e, mcp_otel_server_name: s, gen_ai_tool_name: t}
            exp_annotations:
              description: 25 calls of t on s in the last 10m were the same as their caller's last one.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-agents?from=now-1h&to=now&var-environment=e&var-server=s&var-tool=t
      - {alertname: McpToolLoop, eval_time: 25m, exp_alerts: []}

  - name: the only call fails
    input_series:
      - {series: *failed, values: 0 1x30}
    alert_rule_test:
      - {alertname: McpHighErrorRatio, eval_time: 8m, exp_alerts: []}

  - name: every call takes 5 to 10 seconds
    input_series:
      - {series: *succeeded, values: 0+2x30}
      - series: &within_5s mcp_server_operation_duration_seconds_bucket{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", le="5"}
        values: 0x30
      - series: &within_10s mcp_server_operation_duration_seconds_bucket{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", le="10"}
        values: 0+2x30
      - series: &at_all mcp_server_operation_duration_seconds_bucket{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", le="+Inf"}
        values: 0+2x30
    alert_rule_test:
      - alertname: McpSlowTool
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s, gen_ai_tool_name: t}
            exp_annotations:
              description: The p95 latency of t on s is 9.75s.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=now-1h&to=now&var-environment=e&var-server=s&var-tool=t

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
      - series: &cost mcp_otel_llm_cost_total{deployment_environment_name="e", mcp_otel_server_name="s"}
        values: 0+0.08x150 13+1x6
    alert_rule_test:
      - alertname: McpLlmCostSpike
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: s spent 6.00 USD on LLM calls in the last hour, over 3 times the mean hour of the day before.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-llm?from=now-1d&to=now&var-environment=e&var-server=s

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
      - series: mcp_otel_llm_flagged_prompts_total{deployment_environment_name="e", mcp_otel_server_name="s", gen_ai_tool_name="t"}
        values: 0 2x30
    alert_rule_test:
      - alertname: McpFlaggedPrompt
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s, gen_ai_tool_name: t}
            exp_annotations:
              description: 2 sampling prompts of t on s seemed to override instructions or fake a role. See the audit log.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-llm?from=now-1h&to=now&var-environment=e&var-server=s&var-tool=t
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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=now-1h&to=now
          - exp_labels: {severity: warning, job: otel-collector, mcp_otel_signal: logs, mcp_otel_reason: backend_rejected}
            exp_annotations:
              description: "otel-collector lost 3 items of logs in the last 10m: backend_rejected."
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=now-1h&to=now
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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=now-1h&to=now

  - name: a Collector is replaced, and later the last one leaves discovery
    input_series:
      - series: up{job="mcp-servers", instance="first"}
        values: 1x4 stale
      - series: up{job="mcp-servers", instance="second"}
        values: _x5 1x10 stale
    alert_rule_test:
      - {alertname: McpCollectorDown, eval_time: 12m, exp_alerts: []}
      - alertname: McpCollectorDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: mcp-servers}
            exp_annotations:
              description: The Collector is no longer among the targets, so telemetry is being lost and the other alerts cannot fire.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=now-1h&to=now

  - name: this Prometheus never had our scrape job
    input_series:
      - {series: *succeeded, values: 0+1x10}
    alert_rule_test:
      - {alertname: McpCollectorDown, eval_time: 10m, exp_alerts: []}
