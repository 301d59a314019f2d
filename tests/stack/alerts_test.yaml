# For `promtool test rules`. Each series has a value a minute, unless its test says otherwise.
# The clock begins in 1970, so the start of a link may be negative.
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
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s, mcp_method_name: tools/call, gen_ai_tool_name: t}
            exp_annotations:
              description: 10% of the calls of t on s failed in the last 10m.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=-2400000&to=now&var-environment=e&var-server=s&var-tool=t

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
      - alertname: McpHighErrorRatio
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s, mcp_method_name: tools/call, gen_ai_tool_name: t}
            exp_annotations:
              description: 20% of the calls of t on s failed in the last 10m.
              dashboard_url: https://grafana.example.com/d/mcp-otel-tool?from=-3000000&to=now&var-environment=e&var-server=s&var-tool=t
      - {alertname: McpHighErrorRatio, eval_time: 40m, exp_alerts: []}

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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=-68400000&to=now&var-environment=e&var-server=s&var-tool=t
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
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, deployment_environment_name: e, mcp_otel_server_name: s, mcp_method_name: tools/call, gen_ai_tool_name: t & u}
            exp_annotations:
              description: "Calls of t & u on s have hung for over 6m: 1 at a time."
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=-3120000&to=now&var-environment=e&var-server=s&var-tool=t+%26+u
      - {alertname: McpHungCall, eval_time: 18m, exp_alerts: []}

  - name: the only call fails
    input_series:
      - {series: *failed, values: 0 1x30}
    alert_rule_test:
      - {alertname: McpHighErrorRatio, eval_time: 8m, exp_alerts: []}

  - name: every call takes 5 to 10 seconds
    input_series:
      - {series: *succeeded, values: 0+2x30}
      - series: &within_5s mcp_server_operation_duration_seconds_bucket{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="t", le="5"}
        values: "0x30"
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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=-2400000&to=now&var-environment=e&var-server=s&var-tool=t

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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-llm?from=7200000&to=now&var-environment=e&var-server=s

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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-llm?from=-3480000&to=now&var-environment=e&var-server=s&var-tool=t
      - {alertname: McpFlaggedPrompt, eval_time: 17m, exp_alerts: []}

  - name: a server drops spans, and the Collector's first failure has no zero before it
    input_series:
      - series: mcp_otel_dropped_total{job="s", mcp_otel_signal="spans", mcp_otel_reason="buffer_full"}
        values: 0 40x30
      - series: otelcol_exporter_send_failed_log_records{job="otel-collector"}
        values: _ 3x30
      - series: otelcol_deltatocumulative_datapoints{job="otel-collector"}
        values: 0+50x30
      - series: otelcol_receiver_refused_spans{job="otel-collector"}
        values: "0x30"
    alert_rule_test:
      - alertname: McpTelemetryDropped
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, mcp_otel_signal: spans, mcp_otel_reason: buffer_full}
            exp_annotations:
              description: "s lost 40 items of spans in the last 10m: buffer_full."
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-3060000&to=now
          - exp_labels: {severity: warning, job: otel-collector, mcp_otel_signal: logs, mcp_otel_reason: backend_rejected}
            exp_annotations:
              description: "otel-collector lost 3 items of logs in the last 10m: backend_rejected."
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-3060000&to=now
      - {alertname: McpTelemetryDropped, eval_time: 17m, exp_alerts: []}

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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-3120000&to=now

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
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-2400000&to=now

  - name: this Prometheus never had our scrape job
    input_series:
      - {series: *succeeded, values: 0+1x10}
    alert_rule_test:
      - {alertname: McpCollectorDown, eval_time: 10m, exp_alerts: []}

  # In the incidents below the trouble begins at 20m, so each must page by 30m, and only once.
  - name: every token is refused
    input_series:
      - {series: *succeeded, values: 0+9x20 180x40}
      - series: &bad_token mcp_otel_auth_refusals_total{deployment_environment_name="e", mcp_otel_server_name="s", mcp_otel_auth_reason="invalid_token"}
        values: 0x20 2+2x39
    alert_rule_test:
      - alertname: McpAllTokensRefused
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: s refused 10 requests with a token in the last 5m, and served none.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-1860000&to=now&var-environment=e&var-server=s
    promql_expr_test:
      - &all_that_fired
        expr: count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 45m
        exp_samples: [{labels: '{alertname="McpAllTokensRefused"}', value: 1}]

  - name: on an idle night, clients begin discovery, and one tries an old token ten times
    input_series:
      - {series: *bad_token, values: 0x20 10x40}
      - series: mcp_otel_auth_refusals_total{deployment_environment_name="e", mcp_otel_server_name="s", mcp_otel_auth_reason="no_token"}
        values: 0+5x60
      - series: &uptime mcp_otel_process_uptime_seconds_total{deployment_environment_name="e", mcp_otel_server_name="s"}
        values: 0+60x60
    alert_rule_test:
      - {alertname: McpAllTokensRefused, eval_time: 25m, exp_alerts: []}
      - {alertname: McpServerGone, eval_time: 45m, exp_alerts: []}
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: []}

  - name: a server is deployed, and ten minutes later killed
    input_series:
      - {series: *uptime, values: 0+60x20 1200x40}
      - series: &starts mcp_otel_process_starts_total{deployment_environment_name="e", mcp_otel_server_name="s"}
        values: 0 1x8 2x50
      - series: &told_to_stop mcp_otel_process_stops_total{deployment_environment_name="e", mcp_otel_server_name="s", mcp_otel_stop_reason="signal"}
        values: 0x9 1x50
    alert_rule_test:
      - alertname: McpServerGone
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: No process of s has reported for over 6m 0s, and the last one was not told to stop.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-1980000&to=now&var-environment=e&var-server=s
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: [{labels: '{alertname="McpServerGone"}', value: 1}]}

  - name: a server is scaled down to nothing, a host kills stdio servers, and a script ends
    input_series:
      - {series: *uptime, values: 0+60x20 1200x40}
      - {series: *told_to_stop, values: 0x19 1x40}
      - series: mcp_otel_process_uptime_seconds_total{mcp_otel_server_name="stdio", network_transport="pipe"}
        values: 0+60x20 1200x40
      - series: mcp_otel_process_starts_total{mcp_otel_server_name="stdio", network_transport="pipe"}
        values: 0+1x20 20x40
      - series: mcp_otel_process_uptime_seconds_total{mcp_otel_server_name="script"}
        values: 0x19 30x40
    alert_rule_test:
      - {alertname: McpServerGone, eval_time: 30m, exp_alerts: []}
      - {alertname: McpCrashLoop, eval_time: 20m, exp_alerts: []}
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: []}

  - name: a server is killed again and again, and restarted ever later, up to every five minutes
    input_series:
      - {series: *uptime, values: 0+60x20 1220 1240 1240 1260x3 1280x4 1300x4 1320x4 1340x4 1360x4 1380x4}
      - {series: *starts, values: 0 1x18 3 4 5 5 6x3 7x4 8x4 9x4 10x4 11x4 12x4}
    alert_rule_test:
      - alertname: McpCrashLoop
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: About 5 processes of s crashed or were killed in the last 17m.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-1860000&to=now&var-environment=e&var-server=s
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: [{labels: '{alertname="McpCrashLoop"}', value: 1}]}

  - name: one replica of twenty is killed every two minutes
    input_series:
      - {series: *uptime, values: 0+1200x60}
      - {series: *starts, values: 0 20x18 21 21 22 22 23 23 24 24 25 25 26 26 27x30}
    alert_rule_test:
      - alertname: McpCrashLoop
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: About 4 processes of s crashed or were killed in the last 17m.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-1860000&to=now&var-environment=e&var-server=s
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: [{labels: '{alertname="McpCrashLoop"}', value: 1}]}

  - name: a slow deploy kills each process of the old version, and the new one goes on to scale up
    input_series:
      - series: mcp_otel_process_uptime_seconds_total{deployment_environment_name="e", mcp_otel_server_name="s", service_version="1"}
        values: 0+240x20 4980 5100 5160x38
      - series: mcp_otel_process_uptime_seconds_total{deployment_environment_name="e", mcp_otel_server_name="s", service_version="2"}
        values: _x19 0 5 70 195 380 625 930 1295 1720+480x33
      - series: mcp_otel_process_starts_total{deployment_environment_name="e", mcp_otel_server_name="s", service_version="2"}
        values: _x19 0+1x8 8x32
    alert_rule_test:
      - {alertname: McpCrashLoop, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: []}

  - name: a tool blocks one of two processes half the time, so calls fail and hang
    input_series:
      - {series: *uptime, values: 0+120x60}
      - series: &blocked mcp_otel_loop_blocked_seconds_sum{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="resize"}
        values: 0x20 30+30x39
      - {series: *succeeded, values: 0+9x60}
      - {series: *failed, values: 0x20 9+9x39}
      - series: mcp_otel_in_flight_seconds_total{deployment_environment_name="e", mcp_otel_server_name="s", gen_ai_tool_name="t", mcp_otel_overdue="true"}
        values: 0x20 60+60x39
    alert_rule_test:
      - alertname: McpEventLoopBlocked
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s, mcp_method_name: tools/call, gen_ai_tool_name: resize}
            exp_annotations:
              description: The event loop of s was blocked by resize for 25% of the last 3m.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-tool?from=-1980000&to=now&var-environment=e&var-server=s&var-tool=resize
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: [{labels: '{alertname="McpEventLoopBlocked"}', value: 1}]}

  - name: the loop is blocked once for 40 seconds, and a model makes up ten names at once
    input_series:
      - {series: *blocked, values: 0x20 40x40}
      - series: &unknown mcp_server_operation_duration_seconds_count{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="_OTHER", mcp_otel_outcome="rejected"}
        values: 0x20 10x40
    alert_rule_test:
      - {alertname: McpEventLoopBlocked, eval_time: 25m, exp_alerts: []}
      - {alertname: McpUnknownTool, eval_time: 26m, exp_alerts: []}
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: []}

  - name: clients go on calling a tool by its old name
    input_series:
      - {series: *succeeded, values: 0+20x60}
      - {series: *unknown, values: 0x20 1+1x39}
    alert_rule_test:
      - alertname: McpUnknownTool
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, deployment_environment_name: e, mcp_otel_server_name: s}
            exp_annotations:
              description: 10 calls on s in the last 10m were for a tool that it does not have.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-1800000&to=now&var-environment=e&var-server=s
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: [{labels: '{alertname="McpUnknownTool"}', value: 1}]}

  - name: two tools fail, the second soon worse than the first, and nobody mends them
    input_series:
      - {series: *succeeded, values: 0+9x100}
      - {series: *failed, values: 0x20 9+9x79}
      - series: mcp_server_operation_duration_seconds_count{deployment_environment_name="e", mcp_otel_server_name="s", mcp_method_name="tools/call", gen_ai_tool_name="u", error_type="OSError"}
        values: 0x22 9+9x77
    promql_expr_test:
      - expr: &tools count by (gen_ai_tool_name) (max_over_time(ALERTS{alertstate="firing"}[2h]))
        eval_time: 80m
        exp_samples: [{labels: '{gen_ai_tool_name="t"}', value: 1}]
      - expr: *tools
        eval_time: 95m
        exp_samples: [{labels: '{gen_ai_tool_name="t"}', value: 1}, {labels: '{gen_ai_tool_name="u"}', value: 1}]

  - name: every call takes 5 to 10 seconds, and reports progress
    input_series:
      - {series: *succeeded, values: 0+2x60}
      - {series: *within_5s, values: "0x60"}
      - {series: *within_10s, values: 0+2x60}
      - {series: *at_all, values: 0+2x60}
      - series: mcp_otel_long_running_calls_total{deployment_environment_name="e", mcp_otel_server_name="s", gen_ai_tool_name="t"}
        values: 0+2x60
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: []}

  - name: Loki and Tempo are down for 14 minutes
    input_series:
      - series: &queued otelcol_exporter_queue_size{job="otel-collector", exporter="otlp_http/logs", data_type="logs"}
        values: 0x20 1024+1024x13 0x25
      - series: &sent otelcol_exporter_sent_log_records{job="otel-collector", exporter="otlp_http/logs"}
        values: 0+5x20 100x13 200+5x25
      - series: otelcol_exporter_queue_size{job="otel-collector", exporter="otlp_http/traces", data_type="traces"}
        values: 0x20 1024+1024x13 0x25
    alert_rule_test:
      - alertname: McpCollectorCannotDeliver
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              description: The Collector cannot deliver logs or traces. 16kiB are waiting on its disk.
              dashboard_url: http://127.0.0.1:3000/d/mcp-otel-overview?from=-1920000&to=now
      - {alertname: McpCollectorCannotDeliver, eval_time: 42m, exp_alerts: []}
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: [{labels: '{alertname="McpCollectorCannotDeliver"}', value: 1}]}

  - name: a busy Collector's queue is never empty
    input_series:
      - {series: *queued, values: 4096x60}
      - {series: *sent, values: 0+500x60}
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: []}

  - name: the Collector is down for 15 minutes, so no server is heard, and they lose spans
    input_series:
      - series: up{job="mcp-servers", instance="collector:8889"}
        values: 1x20 0x14 1x25
      - {series: *uptime, values: 0+60x20 stale}
      - series: mcp_otel_process_uptime_seconds_total{deployment_environment_name="e", mcp_otel_server_name="s", counted_since="2"}
        values: _x36 0+60x25
      - series: mcp_otel_dropped_total{job="s", mcp_otel_signal="spans", mcp_otel_reason="buffer_full"}
        values: _x36 0 40x24
    promql_expr_test:
      - {<<: *all_that_fired, exp_samples: [{labels: '{alertname="McpCollectorDown"}', value: 1}]}
