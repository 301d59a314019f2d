"""Can I delete this yet? Silence counts as an answer only from a server that was in use.

The page covers a month, so it reads the request series only twice: for days, and for revisions.
"""

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.models.dashboard import Dashboard

from mcp_otel.core import names
from mcp_otel.core.names import (
    BRIDGE_OUTCOME,
    CLIENT,
    ENOUGH_DAYS,
    FEATURE,
    FEATURES,
    OPT_IN,
    PROTOCOL,
    SERVER,
)

from . import health
from .layout import page
from .panels import AGO, RATIO, bars, counts, note, number, ref_id
from .promql import COLLECTOR_UP, RANGE, Series, at_most, equals, last_growth, nonzero, summed
from .selection import selected
from .tables import Column, breakdown

_REQUESTS = selected(names.OPERATION_DURATION)
_USES = selected(names.DEPRECATED_USES)
_MESSAGES = selected(names.BRIDGE_MESSAGES)
_OPT_INS = selected(names.BRIDGE_OPT_INS)
_NOTHING = "None recorded. That proves nothing unless the table at the top is green."
_WHEN = {"custom.width": 140}


def _between(least: int | None, most: int, text: str, colour: str) -> dict[str, object]:
    result = {"text": text, "color": colour}
    return {"type": "range", "options": {"from": least, "to": most, "result": result}}


def _without_value(**result: str) -> dict[str, object]:
    return {"type": "special", "options": {"match": "null+nan", "result": result}}


_VERDICT = {
    "custom.width": 140,
    "custom.cellOptions": {"type": "color-background", "mode": "basic"},
    "color": {"mode": "fixed", "fixedColor": "red"},
    "mappings": [
        _between(None, -ENOUGH_DAYS, "Not used", "green"),
        _between(1 - ENOUGH_DAYS, 0, "Too little data", "orange"),
        _without_value(text="No data", color="orange"),
    ],
}


def _used(series: Series, *by: str) -> str:
    return nonzero(at_most(series, by))


def _verdicts() -> table.Panel:
    """A cell is the number of uses, or else minus the days with requests.

    Grafana takes the greater of the two, since each query would otherwise count the days again.
    """
    # A request that fails may never reach the code that uses a feature.
    succeeded = _REQUESTS.where(equals(names.ERROR_TYPE, ""))
    busy = nonzero(summed(f"increase({succeeded}[1d])", [SERVER]))
    today = summed(f"last_over_time({_REQUESTS}[1d])", [SERVER])
    days = f"0 - (count_over_time(({busy})[{RANGE}:1d]) or 0 * {today})"
    uses = {heading: _USES.where(equals(FEATURE, name)) for name, heading in FEATURES.items()}
    columns = [Column("Days", days, settings={"mappings": [_without_value(text="0")]})]
    columns += [
        Column(heading, _used(series, SERVER), settings=_VERDICT)
        for heading, series in ({"Log opt-ins": _OPT_INS} | uses).items()
    ]
    days_field, *use_fields = (f"Value #{ref_id(index)}" for index in range(len(columns)))
    formulas: dict[str, dict[str, object]] = {
        days_field: {"mode": "unary", "unary": {"operator": "abs", "fieldName": days_field}}
    }
    for field in use_fields:
        greater = {"reducer": "max", "include": [days_field, field]}
        formulas[field] = {"mode": "reduceRow", "reduce": greater}
    return breakdown(
        "Can I delete this yet?",
        "Clients ask for log opt-ins, setLevel and most pings. The rest are calls in the server's "
        "code. Days are whole days in UTC with a successful request, so today is not among them. "
        "If a query of this panel fails, trust no green cell.",
        [SERVER],
        columns,
        empty="No server has reported. Nothing is known, so do not delete anything yet.",
        width=24,
        formulas=formulas,
    )


def build() -> Dashboard:
    """Return the dashboard."""
    peer = (SERVER, CLIENT, PROTOCOL)
    uses, opt_ins, messages = (FEATURE, *peer), (*peer, OPT_IN), (*peer, BRIDGE_OUTCOME)
    revisions = (SERVER, PROTOCOL)
    up = f"max({COLLECTOR_UP})"
    minutes_up = f"(sum_over_time({up}[{RANGE}:1m]) or 0 * {up})"

    def last(heading: str, series: Series, by: tuple[str, ...], whole_range: bool = True) -> Column:
        # On a short range, the look at the last day would add rows from before it.
        when = f"{last_growth(series, by, whole_range=whole_range)} > 1000 * (time() - $__range_s)"
        return Column(heading, when, AGO, _WHEN)

    return page(
        "migration",
        "MCP migration",
        "Which deprecated features are still in use, and by whom.",
        [
            note(
                "How to read this page",
                "The meaning of the colours below.",
                "**Red** is the number of uses in the time range. **Green** needs no use, and "
                f"successful requests on at least {ENOUGH_DAYS} days of the range. **Orange** is "
                "no evidence either way. Nothing is known of a server that is not listed.",
                height=3,
            ),
            _verdicts(),
            number(
                "Deprecated uses",
                "Uses of every deprecated feature in the time range.",
                _used(_USES),
                empty="None recorded",
                warn_at=1,
                width=8,
            ),
            number(
                "Time monitored",
                "The share of the time range in which the Collector was up and scraped. Uses in "
                "the rest of it may be missing.",
                f"clamp_max(60 * {minutes_up} / $__range_s, 1)",
                unit=RATIO,
                empty=health.NO_JOB,
                width=8,
            ),
            number(
                "Metric points lost",
                "Points that any server or the Collector dropped. A use may be among them.",
                health.total_lost(RANGE, "metrics"),
                empty=health.NO_JOB,
                warn_at=1,
                width=8,
            ),
            breakdown(
                "Who still uses what",
                "Each deprecated feature, by client and protocol revision. The time of the last "
                "use is up to two minutes late, and for an older use up to two hours.",
                uses,
                [
                    Column("Uses", _used(_USES, *uses)),
                    last("Last used", _USES, uses),
                ],
                empty=_NOTHING,
                width=24,
            ),
            bars(
                "Deprecated uses over time",
                "Uses, by feature.",
                counts(_USES, FEATURE),
                empty=_NOTHING,
                width=12,
            ),
            breakdown(
                "Protocol revisions",
                "The revisions that clients speak. Those before 2026-07-28 still have setLevel, "
                "ping and requests from server to client. Last seen covers the last day.",
                revisions,
                [
                    Column("Requests", nonzero(at_most(_REQUESTS, revisions, "1d"))),
                    last("Last seen", _REQUESTS, revisions, whole_range=False),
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
                    Column("Requests", _used(_OPT_INS, *opt_ins)),
                    last("Last asked", _OPT_INS, opt_ins),
                ],
                empty=_NOTHING,
                width=24,
                height=6,
            ),
            breakdown(
                "Messages sent and withheld",
                "Only the outcome 'sent' reached a client. The others say why a message did not.",
                messages,
                [Column("Messages", _used(_MESSAGES, *messages))],
                empty=_NOTHING,
                width=24,
            ),
            bars(
                "Bridge messages over time",
                "Messages, by outcome.",
                counts(_MESSAGES, BRIDGE_OUTCOME),
                empty=_NOTHING,
                width=24,
            ),
        ],
        since="30d",
        refresh="",  # These queries read a month of samples.
    )
