"""Sampling beside provider calls: how many, how they ended, their cost, and what was refused."""

from grafana_foundation_sdk.builders import stat, table
from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import (
    HOST_OUTCOME,
    HOST_SERVER,
    LLM_MODEL,
    LLM_OUTCOME,
    LLM_SOURCE,
    PROVIDER,
    SERVER,
    TOKEN_TYPE,
    TOOL,
)

from .layout import page
from .panels import DOLLARS, SECONDS, bars, counts, graph, legend, log_lines, number, pairs
from .promql import STEP, Series, count, equals, label, nonzero, or_zero, present, quantile
from .selection import chosen, records, selected
from .tables import Column, breakdown, coloured

_NO_CALLS = "No LLM calls"
_NO_GUARD = "No host reports. See mcp_otel.host.guard_sampling"
_CALLS, _DURATION, _TOKENS, _COST, _UNPRICED, _FLAGGED, _STOOD_IN = (
    selected(metric, tool=True)
    for metric in (
        names.LLM_CALLS,
        names.LLM_DURATION,
        names.LLM_TOKENS,
        names.LLM_COST,
        names.LLM_UNPRICED_CALLS,
        names.LLM_FLAGGED_PROMPTS,
        names.SAMPLING_BY_PROVIDER,
    )
)
_SAMPLING = _CALLS.where(equals(LLM_SOURCE, "sampling"))
_PROVIDER = _CALLS.where(equals(LLM_SOURCE, "provider"))
_AUDIT = equals("logger", names.AUDIT_LOGGER)
_EXCHANGE = {"model": LLM_MODEL, "outcome": LLM_OUTCOME, "flags": names.LLM_FLAGS}


def _headline() -> list[stat.Panel]:
    def among(part: Series, whole: Series) -> str:
        return or_zero(count(part), count(whole))

    return [
        number(
            "Sampling exchanges",
            "Times that a server asked for its client's model, whatever the outcome.",
            among(_SAMPLING, _CALLS),
            empty=_NO_CALLS,
            width=6,
        ),
        number(
            "Provider calls",
            "Times that a server called a model provider itself, or was refused that.",
            among(_PROVIDER, _CALLS),
            empty=_NO_CALLS,
            width=6,
        ),
        number(
            "Tokens",
            "Input and output tokens that providers reported. Sampling reports none.",
            nonzero(count(_TOKENS)),
            empty="None reported",
            width=6,
        ),
        number(
            "Cost",
            "The list price of provider calls. Unpriced calls and sampling are not in it.",
            nonzero(count(_COST)),
            unit=DOLLARS,
            empty="No priced calls",
            width=6,
        ),
        number(
            "Sampling answered by a provider",
            "Sampling requests that the server's own provider answered, on the server's bill.",
            among(_STOOD_IN, _CALLS),
            empty=_NO_CALLS,
            width=6,
        ),
        number(
            "Budget refusals",
            "Provider calls that MCP_OTEL_LLM_BUDGET stopped.",
            among(_CALLS.where(equals(LLM_OUTCOME, "over_budget")), _CALLS),
            empty=_NO_CALLS,
            warn_at=1,
            width=6,
        ),
        number(
            "Flagged prompts",
            "Sampling prompts that seem to override instructions or fake a role. A heuristic.",
            among(_FLAGGED, _SAMPLING),
            empty="No sampling",
            warn_at=1,
            width=6,
        ),
        number(
            "Unpriced calls",
            "Calls that may be billed, at a price that is not known. The cost leaves them out.",
            among(_UNPRICED, _PROVIDER),
            empty="No provider calls",
            warn_at=1,
            width=6,
        ),
    ]


def _usage(title: str, about: str, by: tuple[str, ...]) -> table.Panel:
    def tokens(kind: str) -> str:
        return nonzero(count(_TOKENS.where(equals(TOKEN_TYPE, kind)), by))

    columns = [
        Column("Calls", nonzero(count(_CALLS, by))),
        Column("Input tokens", tokens("input")),
        Column("Output tokens", tokens("output")),
        Column("Cost", nonzero(count(_COST, by)), DOLLARS, {"custom.width": 110}),
        Column("Unpriced calls", nonzero(count(_UNPRICED, by))),
    ]
    return breakdown(title, about, by, columns, empty=_NO_CALLS, width=24)


def _tally(title: str, about: str, series: Series, *by: str, empty: str) -> table.Panel:
    return breakdown(title, about, by, [Column("Count", nonzero(count(series, by)))], empty=empty)


def _guard() -> table.Panel:
    requests, by = selected(names.HOST_REQUESTS), [HOST_SERVER]
    blocked = requests.where(f'{label(HOST_OUTCOME)}=~"denied|rate_limited|.+_rejected"')
    flagged, total = selected(names.HOST_FLAGGED_PROMPTS), count(requests, by)
    return breakdown(
        "Servers behind a host's guard",
        "Sampling requests that a host got, by its own name for the server. Blocked ones were "
        "denied, over the rate limit, or rejected in a review.",
        by,
        [
            Column("Blocked", or_zero(count(blocked, by), total), settings=coloured(orange=1)),
            Column("Flagged", or_zero(count(flagged, by), total), settings=coloured(orange=1)),
            Column("Requests", nonzero(total)),
        ],
        empty=_NO_GUARD,
    )


def build() -> Dashboard:
    """Return the dashboard."""
    return page(
        "llm",
        "MCP LLM calls",
        "Sampling and provider calls, with tokens, cost, refusals and the audit log.",
        [
            *_headline(),
            bars(
                "Sampling and provider calls",
                "As servers migrate, sampling falls and provider calls rise.",
                counts(_CALLS, LLM_SOURCE),
                empty=_NO_CALLS,
                width=12,
            ),
            graph(
                "Latency, p95",
                "95% of calls took no longer. For sampling it includes the user's approval.",
                {legend(LLM_SOURCE): quantile(0.95, _DURATION, [LLM_SOURCE], STEP)},
                unit=SECONDS,
                empty=_NO_CALLS,
                width=12,
            ),
            bars(
                "Tokens by model",
                "Tokens by model and direction.",
                counts(_TOKENS, LLM_MODEL, TOKEN_TYPE),
                empty="No tokens reported",
                width=12,
            ),
            bars(
                "Cost by model",
                "The list price of provider calls.",
                counts(_COST, LLM_MODEL),
                unit=DOLLARS,
                empty="No priced calls",
                width=12,
            ),
            _usage(
                "By tool",
                "A dash is a figure that nobody reported. A row with no tool is a call made "
                "outside one.",
                (SERVER, TOOL, LLM_SOURCE, LLM_MODEL),
            ),
            _usage(
                "By model",
                "The model that answered, or else the one that was asked for.",
                (LLM_SOURCE, PROVIDER, LLM_MODEL),
            ),
            "Outcomes and audit",
            _tally(
                "Outcomes",
                "How calls ended. The server's policy gives denied, rate_limited and over_budget; "
                "the client gives declined.",
                _CALLS,
                *(SERVER, TOOL, LLM_SOURCE, LLM_OUTCOME),
                empty=_NO_CALLS,
            ),
            _tally(
                "Why a provider answered",
                "The client lacks the capability or cannot be asked, or MCP_OTEL_SAMPLING says so.",
                _STOOD_IN,
                *(SERVER, TOOL, names.PROVIDER_REASON),
                empty="No provider answered a sampling request",
            ),
            _tally(
                "Flagged prompts by tool",
                "The audit log below says why each was flagged.",
                _FLAGGED,
                *(SERVER, TOOL),
                empty="No prompt was flagged",
            )
            .span(24)
            .height(5),
            log_lines(
                "Sampling audit log",
                "One record for each exchange; the newest 200. Open a line for sizes, the "
                "prompt's digest and a link to its trace.",
                # A host's guard audits the same exchange.
                records(_AUDIT, equals(HOST_SERVER, ""), chosen(TOOL, "tool")),
                f"{{{{.{label(SERVER)}}}}} {{{{.{label(TOOL)}}}}}:"
                + pairs({"client": names.CLIENT, **_EXCHANGE, "caller": names.CALLER}),
                height=10,
            ),
            "What a host's guard blocked",
            _guard(),
            _tally(
                "Guard outcomes",
                "How each request to a guarded host ended.",
                selected(names.HOST_REQUESTS),
                *(HOST_SERVER, HOST_OUTCOME),
                empty=_NO_GUARD,
            ),
            log_lines(
                "Guard audit log",
                "One record for each request to a guarded host; the newest 200.",
                records(_AUDIT, present(HOST_SERVER), server=HOST_SERVER),
                f"{{{{.{label(HOST_SERVER)}}}}}:{pairs({'host': names.CLIENT, **_EXCHANGE})}",
                height=8,
            ),
        ],
    )
