"""The mark that every graph has at each deploy."""

from grafana_foundation_sdk.builders import dashboard as parts

from mcp_otel.core import names

from .promql import ENVIRONMENT, STEP, VERSION, Series, count, label, none_of, nonzero, present
from .selection import PROMETHEUS, chosen

_SERVICE = (ENVIRONMENT, "job", names.SERVER)
_RELEASE = (*_SERVICE, VERSION)
_MEMORY = "7d"  # A version that has not run for this long is new again.
_RECENTLY = "3m"  # A process that is alive reports its uptime each minute.


def marks() -> parts.AnnotationQuery:
    """Grafana reads a mark's title and text as HTML, so the names are only in its tags."""
    return (
        parts.AnnotationQuery()
        .name("Deploys")
        .datasource(PROMETHEUS)
        .enable(True)
        .icon_color("purple")
        .expr(_deploys())
        .step("15s")
        .title_format("Deploy")
        .tag_keys(",".join(map(label, (names.SERVER, VERSION, ENVIRONMENT))))
    )


def _deploys() -> str:
    """The steps in which a version first ran, or came back in place of another.

    A restart is neither. A stdio server never comes back, as hosts start old versions all day.
    """
    named = (chosen(ENVIRONMENT, "environment"), present(names.SERVER), present(VERSION))
    uptime = Series(names.UPTIME, named)
    seen = f"max by ({_labels(_RELEASE)}) (max_over_time({uptime}[5m])) > 0"
    known = f"({seen} or max_over_time(({seen})[{_MEMORY}:5m]))"
    is_new = f"{nonzero(count(uptime, _RELEASE, STEP))} unless {known}"

    lasting = uptime.where(none_of(names.TRANSPORT, "pipe"))
    runs, ran = (nonzero(count(lasting, _RELEASE, window)) for window in (STEP, _RECENTLY))
    is_back = f"({runs} unless {ran}) and on ({_labels(_SERVICE)}) {ran}"

    # Uptime has the service's name for a server's. Where the two differ, requests link them.
    server = (chosen(names.SERVER, "server"),)
    of_server = " or ".join(
        f"last_over_time({Series(metric, server)}[{STEP}] offset -{STEP})"
        f" or {Series(metric, server)}"
        for metric in (names.UPTIME, names.OPERATION_DURATION)
    )
    return f"({is_new} or {is_back}) and on (job) ({of_server})"


def _labels(attributes: tuple[str, ...]) -> str:
    return ", ".join(map(label, attributes))
