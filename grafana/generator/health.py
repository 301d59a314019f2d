"""PromQL for the telemetry's own health, from the servers' counts and the Collector's."""

from mcp_otel.core import names

from .promql import COLLECTOR_UP, ENVIRONMENT, STEP, Series, count, equals, filled

_OWN = 'job="otel-collector"'  # As in collector/prometheus.yaml and the Kubernetes monitor.
NO_JOB = "Needs the scrape job mcp-servers"
NO_OWN_JOB = "Needs the scrape job otel-collector"

_PEAK = f"{{{_OWN}}}[$__rate_interval] offset -{STEP}"
QUEUE_FILL = (
    f"max by (data_type) (max_over_time(otelcol_exporter_queue_size{_PEAK})"
    f" / max_over_time(otelcol_exporter_queue_capacity{_PEAK}))"
)
LOSS_LABELS = (ENVIRONMENT, "job", names.SIGNAL, names.REASON)
_COLLECTOR_LOSSES = (
    ("logs", "backend_rejected", f"otelcol_exporter_send_failed_log_records{{{_OWN}}}"),
    ("spans", "backend_rejected", f"otelcol_exporter_send_failed_spans{{{_OWN}}}"),
    ("metrics", "not_added", f'otelcol_deltatocumulative_datapoints{{{_OWN}, error!=""}}'),
    ("logs", "collector_full", f"otelcol_receiver_refused_log_records{{{_OWN}}}"),
    ("spans", "collector_full", f"otelcol_receiver_refused_spans{{{_OWN}}}"),
    ("metrics", "collector_full", f"otelcol_receiver_refused_metric_points{{{_OWN}}}"),
)


def total_lost(window: str, only: str = "") -> str:
    """The sum of `lost`. It is zero only where the Collector is scraped, and so can say so."""
    return f"sum({lost(window, only)}) or 0 * max(max_over_time({COLLECTOR_UP}[{window}]) == 1)"


def lost(window: str, only: str = "") -> str:
    """Items that a server or the Collector dropped, by `LOSS_LABELS`, of all signals or one."""
    dropped = Series(names.DROPPED, (equals(names.SIGNAL, only),) if only else ())
    parts = [count(dropped, LOSS_LABELS, window)]
    for signal, reason, selector in _COLLECTOR_LOSSES:
        if only and signal != only:
            continue
        # These series begin at their first failure, with no zero before it.
        new = f"max_over_time({selector}[{window}]) unless {selector} offset {window}"
        part = f"sum by (job) (({new}) or increase({selector}[{window}]))"
        parts.append(filled(filled(part, names.SIGNAL, signal), names.REASON, reason))
    return f"({' or '.join(parts)}) > 0"


def undelivered(window: str) -> str:
    """The bytes in each of the Collector's queues that had something to send, and sent nothing.

    An outage counts as no failure, since it is retried for ever. A refusal leaves the queue empty.
    """
    parts = []
    for data_type, items in (("logs", "log_records"), ("traces", "spans")):
        queue = f'otelcol_exporter_queue_size{{{_OWN}, data_type="{data_type}"}}'
        failed, sent = (
            f"increase(otelcol_exporter_{fate}_{items}{{{_OWN}}}[{window}]) > 0"
            for fate in ("send_failed", "sent")
        )
        same = "on (instance, exporter)"
        waiting = f"min_over_time({queue}[{window}]) > 0"
        parts.append(f"{queue} and {same} ({waiting} or {failed}) unless {same} {sent}")
    return f"sum by (data_type) ({' or '.join(parts)})"
