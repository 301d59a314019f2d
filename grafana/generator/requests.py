"""Figures about requests, which the overview shows for all and the tool's page for one."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import stat

from mcp_otel.core import names

from .panels import RATIO, SECONDS, Column, number
from .promql import FAILED, RANGE, TOOL_CALLS, count, nonzero, or_zero, quantile, series, share

NO_REQUESTS = "No requests"


def columns(by: Sequence[str], *matchers: str) -> list[Column]:
    """Requests, errors, error ratio, handled failures, and the median and p95 latency."""
    total = count(series(names.OPERATION_DURATION, *matchers), by)
    failed = count(series(names.OPERATION_DURATION, *matchers, FAILED), by)
    handled = count(series(names.HANDLED_FAILURES, *matchers), by)

    def latency(rank: float) -> str:
        return quantile(rank, names.OPERATION_DURATION, *matchers, by=by, window=RANGE)

    return [
        Column("Requests", nonzero(total)),
        Column("Errors", or_zero(nonzero(failed), total)),
        Column("Error ratio", share(failed, total), RATIO),
        Column("Handled failures", or_zero(nonzero(handled), total)),
        Column("p50", latency(0.5), SECONDS),
        Column("p95", latency(0.95), SECONDS),
    ]


def headline(*matchers: str, width: int) -> list[stat.Panel]:
    """Five figures for the top of a page."""
    total, failed, ratio, handled, *_ = (column.expression for column in columns((), *matchers))
    return [
        number(
            "Requests",
            "Requests that finished in the time range.",
            total,
            empty=NO_REQUESTS,
            width=width,
        ),
        number(
            "Errors",
            "Requests that raised, returned isError or a protocol error, or were cancelled.",
            failed,
            empty=NO_REQUESTS,
            warn_at=1,
            width=width,
        ),
        number(
            "Error ratio",
            "Errors as a share of requests.",
            ratio,
            unit=RATIO,
            empty=NO_REQUESTS,
            warn_at=0.05,
            width=width,
        ),
        number(
            "Handled failures",
            "Requests that logged an error and then reported success. They are not among the "
            "errors, because the client saw none.",
            handled,
            empty=NO_REQUESTS,
            warn_at=1,
            width=width,
        ),
        number(
            "Tool latency, p95",
            "95% of tool calls took no longer. Estimated from histogram buckets.",
            quantile(0.95, names.OPERATION_DURATION, *matchers, TOOL_CALLS, window=RANGE),
            unit=SECONDS,
            empty="No tool calls",
            width=width,
        ),
    ]
