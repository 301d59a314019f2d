"""Why a tool fails or is slow: the reasons, the callers, the traces and the logs."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import ERROR_TYPE, OUTCOME, TOOL

from . import calls, stalls, traces
from .calls import ALL_CLIENTS
from .layout import link, page
from .panels import BYTES, CAUSE, EXCEPTION_TYPE, RECORD, SECONDS, graph, log_lines, number
from .promql import (
    NOT_REJECTED,
    STEP,
    count,
    equals,
    mean,
    nonzero,
    or_zero,
    per_second,
    present,
    quantile,
)
from .selection import FIELD, chosen, records, selected
from .tables import Column, breakdown, log_counts

_NO_CALLS = "No calls"
_THIS_TOOL = chosen(TOOL, "tool")


def _closing_records(endings: str) -> str:
    """Those of mcp-otel 0.1 have no outcome, and an exception's message for a reason."""
    reason = f"label_format {names.ENDING_REASON}=`{{{{{CAUSE}}}}}`"
    ours = equals("logger", names.SCOPE)
    return records(ours, _THIS_TOOL, reason, line=f"^request ({endings})$")


def build() -> Dashboard:
    """Return the dashboard."""
    requests = selected(names.OPERATION_DURATION, tool=True)
    taken = requests.where(NOT_REJECTED)
    typed = requests.where(present(ERROR_TYPE))
    in_flight = selected(names.IN_FLIGHT, tool=True)
    sizes = selected(names.RESULT_SIZE, tool=True).where(present(TOOL))
    repeats = selected(names.REPEATED_CALLS, tool=True)
    return page(
        "tool",
        "MCP tool",
        "Why a tool fails or is slow: reasons, callers, traces, logs and stacks.",
        [
            *calls.headline(tool=True),
            log_counts(
                "Reasons",
                "Why requests did not succeed, from their closing records; the commonest 50. "
                "Rejections are logged at info, so a higher log level hides them.",
                _closing_records("failed|rejected|cancelled"),
                (TOOL, OUTCOME, names.ENDING_REASON),
                "Requests",
                empty="No failure was logged",
                width=16,
            ),
            log_counts(
                "Errors by $field",
                "Errors for each value of the field named at the top: the caller, or a field given "
                "to mcp_otel.bind. Select a value for its logs and traces.",
                _closing_records("failed"),
                [FIELD],
                "Errors",
                empty="No error was logged",
                width=8,
                opens=(FIELD, link("Only this value", "tool", {"value": "Value"})),
            ),
            traces.slow_callers(),
            traces.spans(
                "Failed calls",
                "The newest 50 traces with a request that failed or crashed.",
                f'span.{ERROR_TYPE} != ""'
                f' && !(span.{OUTCOME} =~ "{names.REJECTED}|{names.CANCELLED}")',
                empty="No failed calls",
            ),
            traces.spans(
                "Slow calls",
                "The newest 50 traces with a request above the 'Slower than' limit.",
                traces.SLOW,
                empty="No call was that slow",
            ),
            log_lines(
                "Logs",
                "The newest 200 records, or those of the trace in 'Trace id'. Open a line for its "
                "fields and a link to its trace.",
                # Tempo's search results leave out an id's leading zeros.
                records(_THIS_TOOL, "trace_id=~`0*${trace:regex}.*`"),
                RECORD,
                height=10,
            ),
            stalls.stacks(),
            stalls.blocked_loop(tool=True, width=24),
            calls.outcomes(requests),
            graph(
                "Latency",
                "Percentiles, estimated from histogram buckets. Rejected requests are left out.",
                {f"p{n}": quantile(n / 100, taken, window=STEP) for n in (50, 95, 99)},
                unit=SECONDS,
                empty=_NO_CALLS,
            ),
            graph(
                "In flight",
                f"The mean number of requests in flight, and of those past a minute. {ALL_CLIENTS}",
                {
                    "in flight": per_second(in_flight),
                    "overdue": per_second(in_flight.where(equals(names.OVERDUE, "true"))),
                },
                unit="none",
                empty="None recorded",
            ),
            number(
                "Mean latency",
                "Total time over requests. Unlike the percentiles, it is not an estimate.",
                mean(taken),
                unit=SECONDS,
                empty=_NO_CALLS,
                width=6,
            ),
            number(
                "Mean result size",
                f"The size of a tool's result as JSON. {ALL_CLIENTS}",
                mean(sizes),
                unit=BYTES,
                empty="None recorded",
                width=6,
            ),
            number(
                "Repeated calls",
                f"Calls that repeated their caller's last one, or a short loop. {ALL_CLIENTS}",
                or_zero(count(repeats), count(sizes)),
                empty="None recorded",
                width=6,
            ),
            number(
                "Long-running calls",
                f"Calls that reported progress or ran as a task. {ALL_CLIENTS}",
                or_zero(count(selected(names.LONG_RUNNING_CALLS, tool=True)), count(sizes)),
                empty="None recorded",
                width=6,
            ),
            breakdown(
                "Error types",
                "Unsuccessful calls as the client saw them: tool_error for a result with isError, "
                "cancelled, or a protocol error's code.",
                (OUTCOME, ERROR_TYPE),
                [Column("Requests", nonzero(count(typed, (OUTCOME, ERROR_TYPE))))],
                empty="No failed calls",
                height=7,
            ),
            log_counts(
                "Exceptions",
                "What the tool raised, or caught and logged, by class.",
                records(_THIS_TOOL, present(EXCEPTION_TYPE)),
                [EXCEPTION_TYPE],
                "Records",
                empty="No exception was logged",
            ),
        ],
    )
