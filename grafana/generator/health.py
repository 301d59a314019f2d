"""PromQL for the telemetry's own health, from the servers' counts and the Collector's."""

from mcp_otel.core import names

from .promql import count, equals, label, series

# The scrape jobs of collector/prometheus.yaml.
COLLECTOR_UP = 'up{job="mcp-servers"}'
_OWN = 'job="otel-collector"'

QUEUE_FILL = (
    f"max by (data_type) (otelcol_exporter_queue_size{{{_OWN}}}"
    f" / otelcol_exporter_queue_capacity{{{_OWN}}})"
)
LOSS_LABELS = ("job", names.SIGNAL, names.REASON)
_COLLECTOR_LOSSES = (
    ("logs", "backend_rejected", f"otelcol_exporter_send_failed_log_records{{{_OWN}}}"),
    ("spans", "backend_rejected", f"otelcol_exporter_send_failed_spans{{{_OWN}}}"),
    ("metrics", "not_added", f'otelcol_deltatocumulative_datapoints{{{_OWN}, error!=""}}'),
    ("logs", "collector_full", f"otelcol_receiver_refused_log_records{{{_OWN}}}"),
    ("spans", "collector_full", f"otelcol_receiver_refused_spans{{{_OWN}}}"),
    ("metrics", "collector_full", f"otelcol_receiver_refused_metric_points{{{_OWN}}}"),
)


def total_lost(window: str, only: str = "") -> str:
    """The sum of `lost`. It is zero only while the Collector is there to say so."""
    return f"sum({lost(window, only)}) or 0 * max({COLLECTOR_UP} == 1)"


def lost(window: str, only: str = "") -> str:
    """Items that a server or the Collector dropped, by `LOSS_LABELS`, of all signals or one."""
    matchers = [equals(names.SIGNAL, only)] if only else []
    parts = [count(series(names.DROPPED, *matchers), LOSS_LABELS, window)]
    for signal, reason, selector in _COLLECTOR_LOSSES:
        if only and signal != only:
            continue
        # These series begin at their first failure, with no zero before it.
        new = f"max_over_time({selector}[{window}]) unless {selector} offset {window}"
        part = f"sum by (job) (({new}) or increase({selector}[{window}]))"
        for attribute, value in ((names.SIGNAL, signal), (names.REASON, reason)):
            part = f'label_replace({part}, "{label(attribute)}", "{value}", "", "")'
        parts.append(part)
    return f"({' or '.join(parts)}) > 0"
