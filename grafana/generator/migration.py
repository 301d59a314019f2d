"""Can I delete this yet? Silence counts as an answer only from a server that was in use."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import BRIDGE_OUTCOME, CLIENT, FEATURE, OPT_IN, PROTOCOL, SERVER

from . import health
from .layout import page
from .panels import RATIO, Column, breakdown, graph, legend, note, number
from .promql import (
    RANGE,
    SERVER_CHOSEN,
    count,
    equals,
    last_growth,
    nonzero,
    or_zero,
    per_second,
    series,
    summed,
)

# The values of names.FEATURE, and their headings.
FEATURES = {
    "logging": "Protocol logging",
    "set_level": "logging/setLevel",
    "sampling": "Sampling",
    "include_context": "includeContext",
    "roots": "Roots",
    "ping": "ping",
}
ENOUGH_DAYS = 7  # A whole week, so that a weekly job has had its turn.

_REQUESTS = series(names.OPERATION_DURATION, SERVER_CHOSEN)
_USES = series(names.DEPRECATED_USES, SERVER_CHOSEN)
_MESSAGES = series(names.BRIDGE_MESSAGES, SERVER_CHOSEN)
_OPT_INS = series(names.BRIDGE_OPT_INS, SERVER_CHOSEN)
_BUSY = nonzero(summed(f"increase({_REQUESTS}[1d])", [SERVER]))
_DAYS = f"(count_over_time(({_BUSY})[{RANGE}:1d]) or 0 * {summed(_REQUESTS, [SERVER])})"
_AGO = "dateTimeFromNow"
_NOTHING = "None recorded. That proves nothing unless the table at the top is green."

_VERDICT = {
    "custom.cellOptions": {"type": "color-background", "mode": "basic"},
    "color": {"mode": "fixed", "fixedColor": "red"},
    "mappings": [
        {
            "type": "value",
            "options": {
                "0": {"text": "Not used", "color": "green"},
                "-1": {"text": "Too little data", "color": "orange"},
            },
        },
        {
            "type": "special",
            "options": {"match": "null+nan", "result": {"text": "No data", "color": "orange"}},
        },
    ],
}


def _verdict(heading: str, uses: str) -> Column:
    """The number of uses; without any, 0 after enough days of traffic and -1 before."""
    verdict = f"{nonzero(count(uses, [SERVER]))} or ({_DAYS} >= bool {ENOUGH_DAYS}) - 1"
    return Column(heading, verdict, settings=_VERDICT)


def _uses_of(feature: str) -> str:
    return series(names.DEPRECATED_USES, SERVER_CHOSEN, equals(FEATURE, feature))


def build() -> Dashboard:
    """Return the dashboard."""
    peer = (SERVER, CLIENT, PROTOCOL)
    uses, opt_ins, messages = (FEATURE, *peer), (*peer, OPT_IN), (*peer, BRIDGE_OUTCOME)
    revisions = (SERVER, PROTOCOL)
    up = f"max({health.COLLECTOR_UP})"
    minutes_up = f"(sum_over_time({up}[{RANGE}:1m]) or 0 * {up})"
    return page(
        "migration",
        "MCP migration",
        "Which deprecated features are still in use, and by whom.",
        [
            note(
                "How to read this page",
                "The meaning of the colours below.",
                "**Red** is the number of uses in the time range. **Green** needs no use, and "
                f"requests on at least {ENOUGH_DAYS} days of the range. **Orange** is no evidence "
                "either way. A server that is not listed sent nothing, so nothing is known of it.",
                height=3,
            ),
            breakdown(
                "Can I delete this yet?",
                "Clients ask for log opt-ins, setLevel and most pings. The rest are calls in the "
                "server's code. Days are whole days in UTC, so today is not among them.",
                [SERVER],
                [
                    Column("Requests", count(_REQUESTS, [SERVER])),
                    Column("Days with requests", _DAYS),
                    _verdict("Log opt-ins", _OPT_INS),
                    *(_verdict(heading, _uses_of(name)) for name, heading in FEATURES.items()),
                ],
                empty="No server has reported. Nothing is known, so do not delete anything yet.",
                width=24,
            ),
            number(
                "Deprecated uses",
                "Uses of every deprecated feature in the time range.",
                or_zero(nonzero(count(_USES)), count(_REQUESTS)),
                empty="Unknown: no requests",
                warn_at=1,
                width=8,
            ),
            number(
                "Time monitored",
                "The share of the time range in which the Collector was up and scraped. Uses in "
                "the rest of it may be missing.",
                f"clamp_max(60 * {minutes_up} / $__range_s, 1)",
                unit=RATIO,
                empty="Not monitored",
                width=8,
            ),
            number(
                "Metric points lost",
                "Points that any server or the Collector dropped. A use may be among them.",
                health.total_lost(RANGE, "metrics"),
                empty="Collector down",
                warn_at=1,
                width=8,
            ),
            breakdown(
                "Who still uses what",
                "Each deprecated feature, by client and protocol revision. The time of the last "
                "use is up to two minutes late.",
                uses,
                [
                    Column("Uses", nonzero(count(_USES, uses))),
                    Column("Last used", last_growth(_USES, uses), _AGO),
                ],
                empty=_NOTHING,
                width=24,
            ),
            graph(
                "Deprecated uses over time",
                "Uses a second, by feature.",
                {legend(FEATURE): per_second(_USES, [FEATURE])},
                unit="cps",
                empty=_NOTHING,
                width=12,
            ),
            breakdown(
                "Protocol revisions",
                "The revisions that clients speak. Those before 2026-07-28 still have setLevel, "
                "ping and requests from server to client.",
                revisions,
                [
                    Column("Requests", nonzero(count(_REQUESTS, revisions))),
                    Column("Last seen", last_growth(_REQUESTS, revisions), _AGO),
                ],
                empty="No requests",
            ),
            "The log bridge",
            breakdown(
                "Clients that still ask for logs",
                "Requests that opted in to log notifications, by themselves or through their "
                "session. These clients would notice MCP_OTEL_BRIDGE=off.",
                opt_ins,
                [
                    Column("Requests", nonzero(count(_OPT_INS, opt_ins))),
                    Column("Last asked", last_growth(_OPT_INS, opt_ins), _AGO),
                ],
                empty=_NOTHING,
            ),
            breakdown(
                "Messages sent and withheld",
                "Only the outcome 'sent' reached a client. The others say why a message did not.",
                messages,
                [Column("Messages", nonzero(count(_MESSAGES, messages)))],
                empty=_NOTHING,
            ),
            graph(
                "Bridge messages over time",
                "Messages a second, by outcome.",
                {legend(BRIDGE_OUTCOME): per_second(_MESSAGES, [BRIDGE_OUTCOME])},
                unit="cps",
                empty=_NOTHING,
                width=24,
            ),
        ],
        since="30d",
        refresh="",  # These queries read a month of samples.
    )
