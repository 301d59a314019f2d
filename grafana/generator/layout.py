"""What the dashboards share: variables, links to one another, and numbered panels."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard as parts
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard

from mcp_otel.core import names

from .panels import PROMETHEUS
from .promql import label, series

_TAG = "mcp-otel"


def variable(name: str, attribute: str, *matchers: str, many: bool = True) -> parts.QueryVariable:
    """A choice among the values that requests have had. Use it through `promql.pattern`."""
    query = f"label_values({series(names.OPERATION_DURATION, *matchers)}, {label(attribute)})"
    choice = (
        parts.QueryVariable(name)
        .label(name.capitalize())
        .datasource(PROMETHEUS)
        .query(query)
        .definition(query)
        .regex("/^[^`]+$/")
        .allow_custom_value(False)
        .refresh(dashboard.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(dashboard.VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
    )
    if many:
        everything = dashboard.VariableOption(True, ["All"], ["$__all"])
        choice.multi(True).include_all(True).all_value(".*").current(everything)
    return choice


def page(
    name: str,
    title: str,
    about: str,
    panels: Sequence[Builder[dashboard.Panel] | str],
    *,
    variables: Sequence[Builder[dashboard.VariableModel]] = (),
    since: str = "1h",
    refresh: str = "30s",
) -> dashboard.Dashboard:
    """A dashboard with the uid `mcp-otel-NAME`. A string among the panels starts a row."""
    others = parts.DashboardLink("MCP").type(dashboard.DashboardLinkType.DASHBOARDS).tags([_TAG])
    board = (
        parts.Dashboard(title)
        .uid(f"mcp-otel-{name}")
        .description(about)
        .tags([_TAG])
        .time(f"now-{since}", "now")
        .refresh(refresh)
        .tooltip(dashboard.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .variables([variable("server", names.SERVER), *variables])
    )
    for number, panel in enumerate(panels, 1):
        if isinstance(panel, str):
            board.with_row(parts.Row(panel).id(number))
        else:
            panel.build().id_val = number
            board.with_panel(panel)
    return board.build()
