"""Sampling beside provider calls: how many, how they ended, and what they cost."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import (
    LLM_MODEL,
    LLM_OUTCOME,
    LLM_SOURCE,
    PROVIDER,
    SERVER,
    TOKEN_TYPE,
    TOOL,
)

from .layout import page, variable
from .panels import DOLLARS, SECONDS, Column, breakdown, graph, legend, log_lines, number
from .promql import (
    SERVER_CHOSEN,
    TOOL_CHOSEN,
    count,
    equals,
    label,
    nonzero,
    or_zero,
    per_second,
    quantile,
    series,
)

_NO_CALLS = "No LLM calls"
_CHOSEN = (SERVER_CHOSEN, TOOL_CHOSEN)
_CALLS = series(names.LLM_CALLS, *_CHOSEN)
_SAMPLING = series(names.LLM_CALLS, *_CHOSEN, equals(LLM_SOURCE, "sampling"))
_PROVIDER = series(names.LLM_CALLS, *_CHOSEN, equals(LLM_SOURCE, "provider"))
_TOKENS = series(names.LLM_TOKENS, *_CHOSEN)
_COST = series(names.LLM_COST, *_CHOSEN)
_UNPRICED = series(names.LLM_UNPRICED_CALLS, *_CHOSEN)
_FLAGGED = series(names.LLM_FLAGGED_PROMPTS, *_CHOSEN)


def _usage(by: tuple[str, ...]) -> list[Column]:
    def tokens(kind: str) -> str:
        return nonzero(count(series(names.LLM_TOKENS, *_CHOSEN, equals(TOKEN_TYPE, kind)), by))

    return [
        Column("Calls", nonzero(count(_CALLS, by))),
        Column("Input tokens", tokens("input")),
        Column("Output tokens", tokens("output")),
        Column("Cost", nonzero(count(_COST, by)), DOLLARS),
        Column("Unpriced calls", nonzero(count(_UNPRICED, by))),
    ]


def _audit_line() -> str:
    fields = (names.SERVER, TOOL, names.CLIENT, LLM_MODEL, LLM_OUTCOME, names.LLM_FLAGS)
    words = ("server", "tool", "client", "model", "outcome", "flags")
    pairs = (f"{word}={{{{.{label(field)}}}}}" for word, field in zip(words, fields, strict=True))
    return f'line_format "{" ".join(pairs)}"'


def build() -> Dashboard:
    """Return the dashboard."""
    by_tool = (SERVER, TOOL, LLM_SOURCE, LLM_MODEL)
    by_model = (LLM_SOURCE, PROVIDER, LLM_MODEL)
    outcomes = (LLM_SOURCE, LLM_OUTCOME)
    return page(
        "llm",
        "MCP LLM calls",
        "Sampling and provider calls, with tokens, cost and the audit log.",
        [
            number(
                "Sampling exchanges",
                "Times that a server asked for its client's model, whatever the outcome.",
                or_zero(nonzero(count(_SAMPLING)), count(_CALLS)),
                empty=_NO_CALLS,
            ),
            number(
                "Provider calls",
                "Times that a server called a model provider itself.",
                or_zero(nonzero(count(_PROVIDER)), count(_CALLS)),
                empty=_NO_CALLS,
            ),
            number(
                "Tokens",
                "Input and output tokens that providers reported. Sampling reports none.",
                nonzero(count(_TOKENS)),
                empty="None reported",
            ),
            number(
                "Cost",
                "The list price of provider calls. Unpriced calls and sampling are not in it.",
                nonzero(count(_COST)),
                unit=DOLLARS,
                empty="No priced calls",
            ),
            number(
                "Unpriced calls",
                "Answered provider calls whose price is not known. The cost is too low by these.",
                or_zero(nonzero(count(_UNPRICED)), count(_PROVIDER)),
                empty="No provider calls",
                warn_at=1,
            ),
            number(
                "Flagged prompts",
                "Sampling prompts that seem to override instructions or fake a role. A heuristic.",
                or_zero(nonzero(count(_FLAGGED)), count(_SAMPLING)),
                empty="No sampling",
                warn_at=1,
            ),
            graph(
                "Sampling and provider calls",
                "Calls a second. As servers migrate, sampling falls and provider calls rise.",
                {legend(LLM_SOURCE): per_second(_CALLS, [LLM_SOURCE])},
                unit="reqps",
                empty=_NO_CALLS,
                width=12,
            ),
            graph(
                "Latency, p95",
                "95% of calls took no longer. For sampling it includes the user's approval.",
                {legend(LLM_SOURCE): quantile(0.95, names.LLM_DURATION, *_CHOSEN, by=[LLM_SOURCE])},
                unit=SECONDS,
                empty=_NO_CALLS,
                width=12,
            ),
            graph(
                "Token rate",
                "Tokens a second, by model and direction.",
                {legend(LLM_MODEL, TOKEN_TYPE): per_second(_TOKENS, [LLM_MODEL, TOKEN_TYPE])},
                unit="cps",
                empty="No tokens reported",
                width=12,
            ),
            graph(
                "Cost per hour",
                "What an hour at this pace would cost at list price, by model.",
                {legend(LLM_MODEL): f"3600 * {per_second(_COST, [LLM_MODEL])}"},
                unit=DOLLARS,
                empty="No priced calls",
                width=12,
            ),
            breakdown(
                "By tool",
                "A dash is a figure that nobody reported. A row with no tool is a call made "
                "outside one.",
                by_tool,
                _usage(by_tool),
                empty=_NO_CALLS,
                width=24,
            ),
            breakdown(
                "By model",
                "The model that answered, or else the one that was asked for.",
                by_model,
                _usage(by_model),
                empty=_NO_CALLS,
                width=24,
            ),
            "Outcomes and audit",
            breakdown(
                "Outcomes",
                "How calls ended. The server's policy gives denied and rate_limited; the client "
                "gives declined.",
                outcomes,
                [Column("Calls", nonzero(count(_CALLS, outcomes)))],
                empty=_NO_CALLS,
            ),
            breakdown(
                "Flagged prompts by tool",
                "The audit log below says why each was flagged.",
                (SERVER, TOOL),
                [Column("Prompts", nonzero(count(_FLAGGED, (SERVER, TOOL))))],
                empty="No prompt was flagged",
            ),
            log_lines(
                "Sampling audit log",
                "One record for each exchange; the newest 200. Open a line for sizes, the "
                "prompt's digest and a link to its trace.",
                equals("logger", names.AUDIT_LOGGER),
                equals(names.HOST_SERVER, ""),  # A host guard audits the same exchange.
                *_CHOSEN,
                _audit_line(),
            ),
        ],
        variables=[variable("tool", TOOL, SERVER_CHOSEN)],
    )
