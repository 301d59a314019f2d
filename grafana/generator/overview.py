"""The home page: which server, tool or method fails or is slow, and whether data is lost."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core.names import LEVEL, LOG_RECORDS, METHOD, OPERATION_DURATION, SERVER, TOOL

from . import health, requests
from .layout import page
from .panels import RATIO, SECONDS, Column, breakdown, graph, legend, log_lines, number
from .promql import (
    FAILED,
    RANGE,
    SERVER_CHOSEN,
    TOOL_CALLS,
    per_second,
    quantile,
    series,
    share,
    summed,
)
from .requests import NO_REQUESTS

_WARNING = 13  # OpenTelemetry's severity number.


def build() -> Dashboard:
    """Return the dashboard."""
    served = series(OPERATION_DURATION, SERVER_CHOSEN)
    failed = series(OPERATION_DURATION, SERVER_CHOSEN, FAILED)
    tools, methods = (SERVER, TOOL), (SERVER, METHOD)
    alerts = ("alertname", "alertstate", SERVER, TOOL)
    return page(
        "overview",
        "MCP overview",
        "Rate, errors and latency of every MCP server.",
        [
            *requests.headline(SERVER_CHOSEN, width=4),
            number(
                "Dropped telemetry",
                "Lines, records, spans and metric points that any server or the Collector lost.",
                health.total_lost(RANGE),
                empty="Collector down",
                warn_at=1,
            ),
            graph(
                "Request rate",
                "Requests a second, by server.",
                {legend(SERVER): per_second(served, [SERVER])},
                unit="reqps",
                empty=NO_REQUESTS,
            ),
            graph(
                "Error ratio by server",
                "The share of requests that failed. The line breaks while a server is idle.",
                {legend(SERVER): share(per_second(failed, [SERVER]), per_second(served, [SERVER]))},
                unit=RATIO,
                empty=NO_REQUESTS,
            ),
            graph(
                "Tool latency by server, p95",
                "95% of tool calls took no longer. Estimated from histogram buckets.",
                {
                    legend(SERVER): quantile(
                        0.95, OPERATION_DURATION, SERVER_CHOSEN, TOOL_CALLS, by=[SERVER]
                    )
                },
                unit=SECONDS,
                empty="No tool calls",
            ),
            breakdown(
                "Tools",
                "Select a tool for its traces and logs. _OTHER stands for names that the server "
                "does not serve.",
                tools,
                requests.columns(tools, SERVER_CHOSEN, TOOL_CALLS),
                empty="No tool calls",
                width=24,
            ),
            breakdown(
                "Methods",
                "Every request, by its MCP method.",
                methods,
                requests.columns(methods, SERVER_CHOSEN),
                empty=NO_REQUESTS,
                width=24,
            ),
            "Logs",
            graph(
                "Log records",
                "Records a second at the operator's level or above, by level.",
                {legend(LEVEL): per_second(series(LOG_RECORDS, SERVER_CHOSEN), [LEVEL])},
                unit="cps",
                empty="No records",
                width=24,
            ),
            log_lines(
                "Warnings and errors",
                "The newest 200. Open a line for its fields and a link to its trace.",
                SERVER_CHOSEN,
                f"severity_number >= {_WARNING}",
            ),
            "Alerts and telemetry health, for all servers",
            breakdown(
                "Alerts",
                "Prometheus alerts that are firing, or pending until they have held long enough.",
                alerts,
                [Column("Count", summed("ALERTS", alerts))],
                empty="No alert is active",
                width=8,
            ),
            breakdown(
                "Dropped telemetry by cause",
                "What was lost, and where. A server may send again what a full Collector refused.",
                health.LOSS_LABELS,
                [Column("Items", health.lost(RANGE))],
                empty="No loss was reported",
                width=8,
            ),
            graph(
                "Collector queues",
                "How full the queues on disk are. They grow while Loki or Tempo is down.",
                {legend("data_type"): health.QUEUE_FILL},
                unit=RATIO,
                empty="Collector down",
            ),
        ],
    )
