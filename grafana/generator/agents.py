"""What agents do to a server, and what they see of it."""

from grafana_foundation_sdk.builders import logs, table
from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import CALLED_SERVER, ELICITATION_OUTCOME, METHOD, SERVER, TOOL

from . import calls, traces
from .layout import page
from .panels import BYTES, RATIO, RECORD, SECONDS, bars, counts, graph, log_lines
from .promql import (
    ENVIRONMENT,
    NOT_REJECTED,
    STEP,
    TOOL_CALLS,
    at_most,
    count,
    equals,
    mean,
    nonzero,
    or_zero,
    present,
    quantile,
)
from .selection import chosen, records, selected
from .tables import Column, breakdown, coloured

_LARGE_BYTES = 100_000  # Some 25,000 tokens.
_BYTES_PER_TOKEN = 4  # As in the report.
_SERVER, _TOOL = (ENVIRONMENT, SERVER), (ENVIRONMENT, SERVER, TOOL)
# Of all clients, like the repeats and listings that they are set beside.
_CALLS = selected(names.OPERATION_DURATION, tool=True, client=False).where(TOOL_CALLS)
_NO_CLIENT = "No client reports. Call mcp_otel.setup() in the agent"


def _loops() -> table.Panel:
    repeats = nonzero(count(selected(names.REPEATED_CALLS, tool=True), _TOOL))
    total = nonzero(count(_CALLS, _TOOL))
    return breakdown(
        "Loops",
        "Calls that repeated their caller's last one, or a loop of two or three.",
        _TOOL,
        [
            Column("Repeats", repeats, settings=coloured(orange=20)),
            Column("Of calls", f"({repeats}) / ({total})", RATIO),
        ],
        empty="No repeat was recorded",
    )


def _unused() -> table.Panel:
    listed = nonzero(count(selected(names.LISTED_TOOLS, tool=True), _TOOL))
    called = nonzero(at_most(_CALLS, _TOOL, look_back="5m"))
    begun = nonzero(count(selected(names.IN_FLIGHT, tool=True), _TOOL))
    return breakdown(
        "Unused tools",
        "Tools that were listed in the time range and never called. Every conversation pays for "
        "their descriptions.",
        _TOOL,
        [Column("Times listed", f"{listed} unless {called} unless {begun}")],
        empty="No listed tool went uncalled",
    )


def _definitions() -> table.Panel:
    listed = nonzero(count(selected(names.LISTED_TOOLS, tool=True), _TOOL))
    size = f"({nonzero(count(selected(names.DEFINITION_SIZE, tool=True), _TOOL))}) / ({listed})"
    results = selected(names.RESULT_SIZE, tool=True).where(TOOL_CALLS)
    return breakdown(
        "Cost of definitions",
        "The mean size of each tool's definition as JSON, which every conversation pays for, "
        f"beside its use. The estimate is {_BYTES_PER_TOKEN} bytes a token.",
        _TOOL,
        [
            Column("Definition", size, BYTES),
            Column("Tokens (estimate)", f"round({size} / {_BYTES_PER_TOKEN})"),
            Column("Times listed", listed),
            Column("Calls", f"{or_zero(count(_CALLS, _TOOL), listed)} and {listed}"),
            Column("Mean result", f"{mean(results, _TOOL)} and {listed}", BYTES),
        ],
        empty="No tool was listed",
        width=24,
    )


def _argument_mistakes() -> table.Panel:
    by = (*_TOOL, names.ARGUMENT, names.MISTAKE)
    return breakdown(
        "Argument mistakes",
        f"Arguments that were missing, wrong or unknown. {names.OTHER} stands for the names that "
        "a tool does not declare, which are in the traces below.",
        by,
        [Column("Times", nonzero(count(selected(names.ARGUMENT_MISTAKES, tool=True), by)))],
        empty="No mistake was recorded",
        width=24,
    )


def _conversation_logs() -> logs.Panel:
    # A label that no record has matches only while no conversation is given.
    one = " or ".join(
        chosen(name, "conversation") for name in (names.CONVERSATION, "no_such_label")
    )
    return log_lines(
        "Logs of the conversation",
        "The newest 200 records of the selected conversation, or else of any, in order.",
        records(present(names.CONVERSATION), one, chosen(TOOL, "tool")),
        RECORD,
        height=10,
        oldest_first=True,
    )


def _sizes(
    title: str, about: str, method: str, by: tuple[str, ...], heading: str, *, tool: bool
) -> table.Panel:
    sizes = selected(names.RESULT_SIZE, tool=tool).where(equals(METHOD, method))
    columns = [
        Column("Mean", mean(sizes, by), BYTES, coloured(orange=_LARGE_BYTES)),
        Column("p95", quantile(0.95, sizes, by), BYTES),
        Column(heading, nonzero(count(sizes, by))),
    ]
    return breakdown(title, about, by, columns, empty="No size was recorded")


def _client_sessions() -> table.Panel:
    sessions, by = selected(names.CLIENT_SESSION_DURATION), [CALLED_SERVER]
    total = count(sessions, by)
    broken = or_zero(count(sessions.where(present(names.ERROR_TYPE)), by), total)
    return breakdown(
        "Clients' sessions",
        "Sessions that ended, on the revisions that have them. A broken one lost its server.",
        by,
        [
            Column("Broken", broken, settings=coloured(orange=1)),
            Column("Sessions", nonzero(total)),
            Column("Mean length", mean(sessions, by), SECONDS),
        ],
        empty="No session has ended",
        width=8,
    )


def build() -> Dashboard:
    """Return the dashboard."""
    asked = selected(names.ELICITATION_DURATION, tool=True)
    sessions = selected(names.SESSION_DURATION)
    sent = selected(names.CLIENT_DURATION, tool=True)
    answers, targets = (SERVER, TOOL, ELICITATION_OUTCOME), (CALLED_SERVER, METHOD, TOOL)
    transports = (*_SERVER, names.PROTOCOL)
    return page(
        "agents",
        "MCP agents",
        "Loops, the cost of context, argument mistakes, conversations, and the client's side.",
        [
            _loops(),
            _sizes(
                "Result sizes",
                "A tool's results as JSON, which fill the model's context. The p95 is an estimate.",
                "tools/call",
                _TOOL,
                "Results",
                tool=True,
            ),
            _unused(),
            _sizes(
                "Tool list sizes",
                "Each page of tools/list as JSON. Every conversation pays for it.",
                "tools/list",
                _SERVER,
                "Listings",
                tool=False,
            ),
            _definitions(),
            bars(
                "Repeated calls",
                "When the loops were.",
                counts(selected(names.REPEATED_CALLS, tool=True), SERVER, TOOL),
                empty="No repeat was recorded",
                width=24,
            ),
            "Arguments",
            _argument_mistakes(),
            traces.unknown_arguments(),
            "Conversations",
            traces.conversations(),
            _conversation_logs(),
            "People and sessions",
            breakdown(
                "Elicitation",
                "Questions put to a person. The wait is not in the tool's latency.",
                answers,
                [
                    Column("Asked", nonzero(count(asked, answers))),
                    Column("Mean wait", mean(asked, answers), SECONDS),
                ],
                empty="Nobody was asked",
            ),
            breakdown(
                "Sessions",
                "Sessions that ended, on the revisions that have them.",
                transports,
                [
                    Column("Sessions", nonzero(count(sessions, transports))),
                    Column("Mean length", mean(sessions, transports), SECONDS),
                ],
                empty="No session has ended",
            ),
            "From the client's side",
            breakdown(
                "Requests that clients sent",
                "As the agents, hosts and gateways that use mcp-otel saw them, with the time on "
                "the way. A client takes most error results for failures, even a crash or bad "
                "arguments. The environment is the client's, and the version is not selected on.",
                targets,
                calls.columns(sent, targets),
                empty=_NO_CLIENT,
                width=24,
                sorted_by=("Errors", "Requests"),
            ),
            _client_sessions(),
            bars(
                "Client requests by outcome",
                "A server that is down or unreachable shows only here.",
                counts(sent, names.OUTCOME),
                empty=_NO_CLIENT,
            ),
            graph(
                "Tool latency at the client and at the server, p95",
                "The gap is the transport, queues and gateways, if the same calls are in both.",
                {
                    side: quantile(0.95, series.where(TOOL_CALLS, NOT_REJECTED), window=STEP)
                    for side, series in (
                        ("client", sent),
                        ("server", selected(names.OPERATION_DURATION, tool=True)),
                    )
                },
                unit=SECONDS,
                empty="No tool calls",
            ),
        ],
    )
