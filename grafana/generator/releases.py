"""Did the last release cause it? Each version of a server beside the others."""

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import CLIENT, SERVER, TOOL

from . import calls
from .layout import page
from .panels import AGO, BYTES, RATIO, SECONDS, bars, counts, graph, legend
from .promql import (
    ENVIRONMENT,
    NOT_REJECTED,
    STEP,
    TOOL_CALLS,
    VERSION,
    count,
    equals,
    first_sample,
    mean,
    nonzero,
    or_zero,
    present,
    quantile,
)
from .selection import selected
from .tables import Column, breakdown, coloured

_NO_CALLS = "No tool calls"
_RELEASE = (ENVIRONMENT, SERVER, VERSION)


def _processes() -> table.Panel:
    alive = count(selected(names.UPTIME).where(present(SERVER)), _RELEASE)
    starts, stops = selected(names.STARTS), selected(names.STOPS)
    crashes = stops.where(equals(names.STOP_REASON, names.CRASHED))
    started, stopped, crashed = (
        or_zero(count(series, _RELEASE), alive) for series in (starts, stops, crashes)
    )
    return breakdown(
        "Processes by version",
        "A process that is killed counts no stop, so many more starts than stops mean a crash "
        "loop. A process has its service's name here, whichever tool or client is selected.",
        _RELEASE,
        [
            Column("Starts", started),
            Column("Stops", stopped),
            Column("Crashes", crashed, settings=coloured(red=1)),
            Column("Time alive", nonzero(alive), SECONDS),
        ],
        empty="No process has reported",
        width=24,
        sorted_by=("Crashes", "Starts"),
    )


def build() -> Dashboard:
    """Return the dashboard."""
    requests = selected(names.OPERATION_DURATION, tool=True).where(TOOL_CALLS)
    sizes = selected(names.RESULT_SIZE, tool=True).where(TOOL_CALLS)
    by_tool, by_client = (ENVIRONMENT, SERVER, TOOL, VERSION), (*_RELEASE, CLIENT)
    line = (SERVER, VERSION, ENVIRONMENT)
    seen = f"{first_sample(requests, _RELEASE)} and {nonzero(count(requests, _RELEASE))}"
    size = f"{mean(sizes, by_tool)} and {nonzero(count(requests, by_tool))}"
    return page(
        "releases",
        "MCP releases",
        "Each version's errors and latency, beside those of the versions before it.",
        [
            breakdown(
                "Versions",
                "Tool calls by service.version, the newest first. A version that was there before "
                "the time range is first seen at its start.",
                _RELEASE,
                [
                    Column("First seen", seen, AGO, {"custom.width": 150}),
                    *calls.columns(requests, _RELEASE),
                ],
                empty=_NO_CALLS,
                width=24,
                height=7,
            ),
            bars(
                "Calls by version",
                "When each version took over. Every graph has a mark at each deploy.",
                counts(requests, *line),
                empty=_NO_CALLS,
            ),
            graph(
                "Error ratio by version",
                "If an older version's line rises too, the cause is not the release.",
                {legend(*line): calls.error_ratio(requests, line, STEP)},
                unit=RATIO,
                empty=_NO_CALLS,
            ),
            graph(
                "Latency by version, p95",
                "95% of tool calls took no longer. Estimated from histogram buckets.",
                {legend(*line): quantile(0.95, requests.where(NOT_REJECTED), line, STEP)},
                unit=SECONDS,
                empty=_NO_CALLS,
            ),
            breakdown(
                "Tools by version",
                "A tool's versions are next to each other. A release that changes a tool's "
                "arguments shows as rejections. Select a tool for the reasons in that version.",
                by_tool,
                [*calls.columns(requests, by_tool), Column("Result", size, BYTES)],
                empty=_NO_CALLS,
                width=24,
                height=11,
                sorted_by=("Server", "Tool", "Version"),
            ),
            breakdown(
                "Clients by version",
                "Errors that follow one client across versions are not the release's doing.",
                by_client,
                calls.columns(requests, by_client),
                empty=_NO_CALLS,
                width=24,
                sorted_by=["Errors"],
            ),
            _processes(),
        ],
        since="24h",
        refresh="5m",
    )
