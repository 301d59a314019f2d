"""PromQL for whether a server's processes are alive, from their starts, stops and uptime.

A process that is killed counts no stop, so its death shows only as uptime that is missing.
"""

from collections.abc import Sequence

from mcp_otel.core import names

from .promql import VERSION, Series, count, equals, label, none_of, per_second
from .rules import PER_SERVER

DEATHS_WINDOW = "17m"
_REMEMBERED = "[6h:1m]"  # A server that has been gone for longer counts as retired.
_PER_VERSION = (*PER_SERVER, VERSION)
_ON_SERVER = f"({', '.join(map(label, PER_SERVER))})"

# A host ends a stdio server whenever it likes, and some hosts do so with SIGKILL.
_NOT_STDIO = none_of(names.TRANSPORT, "pipe")
_UPTIME, _STARTS, _STOPS = (
    Series(metric, (_NOT_STDIO,)) for metric in (names.UPTIME, names.STARTS, names.STOPS)
)


def per_process(rate: str, window: str) -> str:
    """Divide a rate by the number of the server's processes, or by one if that is not known."""
    alive = per_second(Series(names.UPTIME), PER_SERVER, window)
    return f"({rate} / on {_ON_SERVER} group_left () ({alive} > 1) or {rate})"


def silent_for_s() -> str:
    """How long a long-lived server has not reported, unless its last report was a planned stop."""
    heard = _last_time(per_second(_UPTIME, PER_SERVER, "2m"))
    signalled = _STOPS.where(equals(names.STOP_REASON, "signal"))
    told_to_stop = _last_time(count(signalled, PER_SERVER, "2m"))
    has_lasted = f"max_over_time({per_second(_UPTIME, PER_SERVER, '5m')}{_REMEMBERED}) > 0.5"
    serves_http = Series(names.OPERATION_DURATION, (equals(names.TRANSPORT, "tcp"),))
    return (
        f"round(time() - {heard}) unless {per_second(_UPTIME, PER_SERVER, '3m')} > 0"
        f" unless {told_to_stop} >= {heard} and on {_ON_SERVER} ({has_lasted} or {serves_http})"
    )


def deaths() -> str:
    """How many processes crashed, or were killed and replaced, in `DEATHS_WINDOW`.

    A start replaced a dead process unless an orderly stop or a growth in numbers explains it. Each
    version is judged apart, so that a deploy may kill the old one. The number of processes is known
    only two minutes late, so starts that near to either end of the window are left out.
    """
    early, late = (count(_STARTS, _PER_VERSION, window) for window in ("15m", "2m"))
    orderly = _STOPS.where(none_of(names.STOP_REASON, names.CRASHED))
    now = per_second(_UPTIME, _PER_VERSION, "2m")
    before = now.replace("[2m]", "[2m] offset 15m")
    explained = (
        late,
        count(orderly, _PER_VERSION, DEATHS_WINDOW),
        f"clamp_min({now} - {before} or {now}, 0)",
    )
    replaced = _total([early, *(f"-{term}" for term in explained)])
    crashed = Series(names.STOPS, (equals(names.STOP_REASON, names.CRASHED),))
    terms = (
        f"sum by {_ON_SERVER} ({replaced} > 0)",
        count(crashed, PER_SERVER, DEATHS_WINDOW),
    )
    return f"max by {_ON_SERVER} ({_side_by_side(terms)})"


def keeps_starting() -> str:
    """Present if processes started in three different minutes, as one mishap may kill many."""
    started = f"({count(Series(names.STARTS), PER_SERVER, '1m')} > 0)"
    return f"count_over_time({started}[{DEATHS_WINDOW}:1m]) >= 3"


def _last_time(growth: str) -> str:
    return f"max_over_time(timestamp({growth} > 0){_REMEMBERED})"


def _total(terms: Sequence[str]) -> str:
    """Add terms up. With `+`, one that is absent would leave no result."""
    return f"sum without (term) ({_side_by_side(terms)})"


def _side_by_side(terms: Sequence[str]) -> str:
    return " or ".join(
        f'label_replace({term}, "term", "{place}", "", "")' for place, term in enumerate(terms)
    )
