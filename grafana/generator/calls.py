"""Figures about requests, which several pages show for their own selection."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import stat, timeseries

from mcp_otel.core import names
from mcp_otel.core.names import OUTCOME

from .alerts import ERROR_RATIO, SLOW_P95_S
from .panels import RATIO, SECONDS, at_least, bars, legend, number
from .promql import (
    ERRORS,
    NOT_REJECTED,
    RANGE,
    STEP,
    TOOL_CALLS,
    Series,
    count,
    equals,
    filled,
    label,
    nonzero,
    or_zero,
    quantile,
    share,
    summed,
)
from .selection import selected
from .tables import Column, coloured

NO_REQUESTS = "No requests"
ALL_CLIENTS = "It counts all clients, whichever is selected."


def error_ratio(requests: Series, by: Sequence[str] = (), window: str = RANGE) -> str:
    """Errors as a share of the requests that were not rejected."""
    errors, taken = requests.where(*ERRORS), requests.where(NOT_REJECTED)
    return share(count(errors, by, window), count(taken, by, window))


def columns(requests: Series, by: Sequence[str]) -> list[Column]:
    """Requests, how they ended, and their latency. A rejection is never coloured as an error."""
    total = count(requests, by)

    def some(*matchers: str) -> str:
        return or_zero(count(requests.where(*matchers), by), total)

    def ended(outcome: str) -> str:
        # Where no outcome was recorded, a zero would be a guess.
        known = count(requests.where(f'{label(OUTCOME)}!=""'), by)
        return or_zero(count(requests.where(equals(OUTCOME, outcome)), by), known)

    taken = requests.where(NOT_REJECTED)
    return [
        Column("Requests", nonzero(total)),
        Column("Errors", some(*ERRORS)),
        Column(
            "Error ratio", error_ratio(requests, by), RATIO, coloured(orange=1e-9, red=ERROR_RATIO)
        ),
        Column("Crashed", ended(names.CRASHED), settings=coloured(red=1)),
        Column("Rejected", ended(names.REJECTED)),
        Column("p50", quantile(0.5, taken, by), SECONDS),
        Column("p95", quantile(0.95, taken, by), SECONDS, coloured(orange=SLOW_P95_S)),
    ]


def handled_failures(requests: Series, handled: Series, by: Sequence[str] = ()) -> Column:
    """Requests that logged an error and then reported success."""
    expression = f"({count(handled, by)} or 0 * {count(requests, by)}) and "
    expression += nonzero(count(requests, by))
    return Column("Handled failures", expression, settings=coloured(orange=1))


def headline(*, tool: bool) -> list[stat.Panel]:
    """Six figures for the top of a page."""
    requests = selected(names.OPERATION_DURATION, tool=tool)
    figures = {column.heading: column.expression for column in columns(requests, ())}
    handled = handled_failures(requests, selected(names.HANDLED_FAILURES, tool=tool))
    return [
        at_least(
            number(
                "Requests",
                'Requests that finished in the time range. "At least" means that Prometheus '
                "first saw a total when it had already grown, so the page's counts may be too low.",
                figures["Requests"],
                empty=NO_REQUESTS,
            ),
            requests,
        ),
        at_least(
            number(
                "Errors",
                "The server's own failures: requests that failed on purpose, or crashed.",
                figures["Errors"],
                empty=NO_REQUESTS,
                warn_at=1,
            ),
            requests.where(*ERRORS),
        ),
        number(
            "Error ratio",
            "Errors as a share of the requests that were not rejected.",
            figures["Error ratio"],
            unit=RATIO,
            empty=NO_REQUESTS,
            warn_at=ERROR_RATIO,
        ),
        number(
            "Rejected",
            "The caller's mistakes, such as an unknown name or bad arguments. They are not errors.",
            figures["Rejected"],
            empty="No outcomes recorded",
        ),
        number(
            "Handled failures",
            "Requests that logged an error and then reported success. They are not among the "
            f"errors, because the client saw none. {ALL_CLIENTS}",
            handled.expression,
            empty=NO_REQUESTS,
            warn_at=1,
        ),
        number(
            "Tool latency, p95",
            "95% of tool calls took no longer. Estimated from histogram buckets.",
            quantile(0.95, requests.where(TOOL_CALLS, NOT_REJECTED)),
            unit=SECONDS,
            empty="No tool calls",
            warn_at=SLOW_P95_S,
        ),
    ]


def by_outcome(requests: Series, by: Sequence[str] = (), window: str = RANGE) -> str:
    """Requests by outcome. Without one, a request is `error` if it has an error type, else `ok`."""
    counted = count(requests, (*by, OUTCOME, names.ERROR_TYPE), window)
    typed = f'label_join({counted}, "both", "/", "{label(OUTCOME)}", "{label(names.ERROR_TYPE)}")'
    named = f'label_replace({typed}, "{label(OUTCOME)}", "error", "both", "/.+")'
    return nonzero(summed(filled(named, OUTCOME, names.OK), (*by, OUTCOME)))


def outcomes(requests: Series, width: int = 8) -> timeseries.Panel:
    """A graph of requests by how they ended."""
    return bars(
        "Requests by outcome",
        "Rejected is the caller's mistake; failed and crashed are the server's. Error is from "
        "mcp-otel 0.1, which does not tell these apart.",
        {legend(OUTCOME): by_outcome(requests, window=STEP)},
        empty=NO_REQUESTS,
        width=width,
    )
