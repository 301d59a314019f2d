"""One tool: its latency and errors, the traces behind them, and its logs."""

from grafana_foundation_sdk.builders.dashboard import CustomVariable, TextBoxVariable
from grafana_foundation_sdk.models.dashboard import Dashboard, VariableOption

from mcp_otel.core.names import ERROR_TYPE, METHOD, OPERATION_DURATION, SERVER, TOOL

from . import requests
from .layout import page, variable
from .panels import (
    EXCEPTION_TYPE,
    SECONDS,
    Column,
    breakdown,
    graph,
    legend,
    log_counts,
    log_lines,
    number,
    spans,
)
from .promql import (
    FAILED,
    SERVER_CHOSEN,
    TOOL_CHOSEN,
    count,
    nonzero,
    pattern,
    per_second,
    quantile,
    series,
)

_NO_CALLS = "No calls"


def build() -> Dashboard:
    """Return the dashboard."""
    this = (SERVER_CHOSEN, TOOL_CHOSEN)
    calls = series(OPERATION_DURATION, *this)
    failed = series(OPERATION_DURATION, *this, FAILED)
    seconds = series(OPERATION_DURATION, *this, part="sum")
    span = (
        f'kind = server && span.{METHOD} = "tools/call"'
        f" && span.{SERVER} =~ {pattern('server')} && span.{TOOL} =~ {pattern('tool')}"
    )
    return page(
        "tool",
        "MCP tool",
        "One tool's latency, errors, traces and logs.",
        [
            *requests.headline(*this, width=4),
            number(
                "Mean latency",
                "Total time over calls. Unlike the percentiles, it is not an estimate.",
                f"{count(seconds)} / ({nonzero(count(calls))})",
                unit=SECONDS,
                empty=_NO_CALLS,
            ),
            graph(
                "Calls and errors",
                "Calls a second, and the failed ones among them by error type.",
                {"calls": per_second(calls), legend(ERROR_TYPE): per_second(failed, [ERROR_TYPE])},
                unit="reqps",
                empty=_NO_CALLS,
                width=12,
            ),
            graph(
                "Latency",
                "Percentiles, estimated from histogram buckets.",
                {f"p{n}": quantile(n / 100, OPERATION_DURATION, *this) for n in (50, 95, 99)},
                unit=SECONDS,
                empty=_NO_CALLS,
                width=12,
            ),
            breakdown(
                "Error types",
                "Failed calls as the client saw them: tool_error for a result with isError, "
                "cancelled, or a protocol error's code.",
                [ERROR_TYPE],
                [Column("Errors", nonzero(count(failed, [ERROR_TYPE])))],
                empty="No failed calls",
            ),
            log_counts(
                "Exceptions",
                "What the tool raised, or caught and logged, by class.",
                EXCEPTION_TYPE,
                *this,
                empty="No exception was logged",
            ),
            spans(
                "Slow calls",
                "Up to 50 traces with a call above the 'Slower than' limit. The span id opens the "
                "trace, and the name shows its logs below. A search omits the last 30 seconds.",
                f"{{ {span} && duration > ${{slow}} }} | select(name)",
                empty="No call was that slow",
            ),
            spans(
                "Failed calls",
                "Up to 50 traces with a failed call. The span id opens the trace, and the name "
                "shows its logs below. A search omits the last 30 seconds.",
                f'{{ {span} && span.{ERROR_TYPE} != "" }} | select(name, statusMessage)',
                empty="No failed calls",
            ),
            log_lines(
                "Logs",
                "The tool's newest 200 records, or those of the trace in 'Trace id'. Open a line "
                "for its fields and a link to its trace.",
                *this,
                # Tempo's search results leave out an id's leading zeros.
                "trace_id=~`0*${trace:regex}.*`",
            ),
        ],
        variables=[
            variable("tool", TOOL, SERVER_CHOSEN, many=False),
            CustomVariable("slow")
            .label("Slower than")
            .values("10ms,100ms,500ms,1s,5s,30s")
            .current(VariableOption(True, "500ms", "500ms"))
            .allow_custom_value(False),
            TextBoxVariable("trace").label("Trace id").default_value(""),
        ],
    )
