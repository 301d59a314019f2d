"""The home page: the alerts and the worst tools, then rates, logs and the telemetry's health."""

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import METHOD, SERVER, TOOL

from . import calls, health, stalls
from .calls import ALL_CLIENTS, NO_REQUESTS
from .layout import page
from .panels import RATIO, RECORD, SECONDS, bars, counts, graph, legend, log_lines, number
from .promql import (
    COLLECTOR_UP,
    ENVIRONMENT,
    NOT_REJECTED,
    RANGE,
    STEP,
    TOOL_CALLS,
    count,
    equals,
    filled,
    label,
    nonzero,
    per_second,
    quantile,
)
from .selection import chosen_or_absent, record_counts, records, selected
from .tables import Column, breakdown, coloured

_WARNING = 13  # OpenTelemetry's severity number.
_WORST_FIRST = ("Errors", "Handled failures", "p95")
_LEVELS = {
    3: ("critical", "dark-red"),
    2: ("warning", "orange"),
    1: ("info", "blue"),
    0: ("pending", "yellow"),
}


def _alerts() -> table.Panel:
    by = ("alertname", ENVIRONMENT, SERVER, TOOL)
    ours = (
        'alertname=~"Mcp.*"',
        chosen_or_absent(ENVIRONMENT, "environment"),
        chosen_or_absent(SERVER, "server"),
    )

    def active(*matchers: str) -> str:
        return f"ALERTS{{{', '.join((*ours, *matchers))}}}"

    firing = equals("alertstate", "firing")
    ranks = [f"{rank} * {active(firing, equals('severity', _LEVELS[rank][0]))}" for rank in (3, 1)]
    ranks += [f"2 * {active(firing)}", f"0 * {active()}"]
    states = {str(rank): {"text": text, "color": tint} for rank, (text, tint) in _LEVELS.items()}
    settings = {
        "custom.cellOptions": {"type": "color-background", "mode": "basic"},
        "mappings": [{"type": "value", "options": states}],
    }
    highest = f"max by ({', '.join(map(label, by))}) ({' or '.join(ranks)})"
    return breakdown(
        "Alerts",
        "A pending alert fires once it has held long enough. Select the tool for the cause.",
        by,
        [Column("Severity", filled(filled(highest, SERVER, "All"), TOOL, "All"), "none", settings)],
        empty="No alert is active, or this Prometheus lacks the rules of mcp-otel",
        width=13,
        height=6,
    )


def _in_flight() -> table.Panel:
    by, seconds = (ENVIRONMENT, SERVER, TOOL), selected(names.IN_FLIGHT)
    overdue = seconds.where(equals(names.OVERDUE, "true"))
    decimals = {"decimals": 1}
    return breakdown(
        "In flight",
        f"The mean number of requests in flight over the last two minutes. {ALL_CLIENTS} A "
        "request is overdue after a minute, so one that hangs shows here before it ends.",
        by,
        [
            Column("Requests", f"{per_second(seconds, by, '2m')} >= 0.05", "none", decimals),
            Column(
                "Overdue",
                nonzero(per_second(overdue, by, "2m")),
                "none",
                {**decimals, **coloured(red=1e-9)},
            ),
        ],
        empty="Hardly any in the last two minutes",
        width=11,
        height=6,
        sorted_by=("Overdue", "Requests"),
    )


def _refusals() -> table.Panel:
    by = (ENVIRONMENT, SERVER, names.AUTH_REASON, names.HTTP_STATUS)
    return breakdown(
        "Refused by authentication",
        f"HTTP requests that got a 401 or 403, and so are in no other count. {names.NO_TOKEN} is "
        "how OAuth discovery begins, and no sign of a fault.",
        by,
        [Column("Requests", nonzero(count(selected(names.AUTH_REFUSALS), by)))],
        empty="No refusal was recorded",
        width=13,
        height=6,
    )


def _requests(title: str, about: str, by: tuple[str, ...], *matchers: str) -> table.Panel:
    requests = selected(names.OPERATION_DURATION).where(*matchers)
    handled = calls.handled_failures(
        requests, selected(names.HANDLED_FAILURES).where(*matchers), by
    )
    *endings, median, p95 = calls.columns(requests, by)
    return breakdown(
        title,
        f"{about} Errors failed or crashed; rejected requests are the caller's mistakes.",
        by,
        [*endings, handled, median, p95],
        empty="No tool calls" if matchers else NO_REQUESTS,
        width=24,
        height=9,
        sorted_by=_WORST_FIRST,
    )


def build() -> Dashboard:
    """Return the dashboard."""
    requests, server = selected(names.OPERATION_DURATION), (SERVER, ENVIRONMENT)
    timed = requests.where(TOOL_CALLS, NOT_REJECTED)
    return page(
        "overview",
        "MCP overview",
        "Alerts, the worst tools, and the rate, errors and latency of every MCP server.",
        [
            _alerts(),
            _in_flight(),
            _requests(
                "Tools",
                "The worst first. Select a tool for the reasons, callers and traces. _OTHER stands "
                "for names that the server does not serve.",
                (ENVIRONMENT, SERVER, TOOL),
                TOOL_CALLS,
            ),
            *calls.headline(tool=False),
            stalls.blocked_loop(tool=False, width=11),
            _refusals(),
            calls.outcomes(requests),
            graph(
                "Error ratio by server",
                "Errors as a share of requests. The line breaks while a server is idle.",
                {legend(*server): calls.error_ratio(requests, server, STEP)},
                unit=RATIO,
                empty=NO_REQUESTS,
            ),
            graph(
                "Tool latency by server, p95",
                "95% of tool calls took no longer. Estimated from histogram buckets.",
                {legend(*server): quantile(0.95, timed, server, STEP)},
                unit=SECONDS,
                empty="No tool calls",
            ),
            _requests(
                "Methods", "Every request, by its MCP method.", (ENVIRONMENT, SERVER, METHOD)
            ),
            "Logs",
            log_lines(
                "Warnings and errors",
                "The newest 200. Open a line for its fields and a link to its trace.",
                records(f"severity_number >= {_WARNING}"),
                RECORD,
            ),
            bars(
                "Log records",
                f"Records at the operator's level or above, by level. {ALL_CLIENTS}",
                {legend(names.LEVEL): record_counts()},
                empty="No records",
                width=12,
            ),
            bars(
                "Requests by server",
                "Requests that finished, whatever the outcome.",
                counts(requests, *server),
                empty=NO_REQUESTS,
                width=12,
            ),
            "Telemetry health, for all servers",
            number(
                "Dropped telemetry",
                "Lines, records, spans and metric points that any server or the Collector lost.",
                health.total_lost(RANGE),
                empty=health.NO_JOB,
                warn_at=1,
                width=12,
            ),
            number(
                "Collectors that do not answer",
                "Targets of the scrape job mcp-servers whose last scrape failed.",
                f"sum(1 - {COLLECTOR_UP})",
                empty=health.NO_JOB,
                warn_at=1,
                width=12,
            ),
            breakdown(
                "Dropped telemetry by cause",
                "What was lost, and where. A server may send again what a full Collector refused.",
                health.LOSS_LABELS,
                [Column("Items", health.lost(RANGE))],
                empty="No loss was reported",
            ),
            graph(
                "Collector queues",
                "How full the queues on disk are. They grow while Loki or Tempo is down.",
                {legend("data_type"): health.QUEUE_FILL},
                unit=RATIO,
                empty=health.NO_OWN_JOB,
                width=12,
            ),
        ],
    )
