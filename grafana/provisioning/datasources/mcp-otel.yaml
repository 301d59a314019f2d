# Grafana fills in environment variables here, so its own variables take a doubled dollar sign.
apiVersion: 1

datasources:
  - name: Prometheus
    type: prometheus
    uid: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s # The scrape interval.

  - name: Loki
    type: loki
    uid: loki
    access: proxy
    url: http://loki:3100
    jsonData:
      manageAlerts: false
      derivedFields:
        - name: Trace
          matcherType: label
          matcherRegex: ^trace_id$$
          datasourceUid: tempo
          url: $${__value.raw}
          urlDisplayLabel: Open the trace

  - name: Tempo
    type: tempo
    uid: tempo
    access: proxy
    url: http://tempo:3200
    jsonData:
      tracesToLogsV2:
        datasourceUid: loki
        spanStartTimeShift: -1m
        spanEndTimeShift: 1m
        customQuery: true
        # Every service's lines in the trace. Tempo may leave out an id's leading zeros.
        query: '{service_name=~".+"} | trace_id=~"0*$${__trace.traceId}"'
