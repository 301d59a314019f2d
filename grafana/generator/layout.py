"""What the dashboards share: variables, links, marks at deploys, and numbered panels."""

import json
from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as parts
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard

from . import deploys
from .selection import variables

_TAG = "mcp-otel"


def path(name: str) -> str:
    """Where Grafana serves a page."""
    return f"/d/mcp-otel-{name}"


def link(title: str, name: str, cells: Mapping[str, str], **fixed: str) -> dict[str, str]:
    """A link from a table's row, which keeps the time and the selection.

    `cells` names the column that gives each variable its new value.
    """
    given = {key: f"${{__data.fields.{heading}:percentencode}}" for key, heading in cells.items()}
    given |= fixed
    arguments = [f"var-{key}={value}" for key, value in given.items()]
    arguments += [f"${{{kept.name}:queryparam}}" for kept in variables() if kept.name not in given]
    return {"title": title, "url": f"{path(name)}?${{__url_time_range}}&{'&'.join(arguments)}"}


def page(
    name: str,
    title: str,
    about: str,
    panels: Sequence[Builder[dashboard.Panel] | str],
    *,
    since: str = "1h",
    refresh: str = "30s",
) -> dashboard.Dashboard:
    """A dashboard with the uid `mcp-otel-NAME`. A string among the panels starts a row."""
    others = (
        parts.DashboardLink("MCP")
        .type(dashboard.DashboardLinkType.DASHBOARDS)
        .tags([_TAG])
        .keep_time(True)
        .include_vars(True)
    )
    others.build().placement = None  # type: ignore[assignment]  # The default hides it in a menu.
    builder = (
        parts.Dashboard(title)
        .uid(f"mcp-otel-{name}")
        .description(about)
        .tags([_TAG])
        .time(f"now-{since}", "now")
        .refresh(refresh)
        .tooltip(dashboard.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .annotation(deploys.marks())
    )
    for number, panel in enumerate(panels, 1):
        if isinstance(panel, str):
            builder.with_row(parts.Row(panel).id(number))
        else:
            panel.build().id_val = number
            builder.with_panel(panel)
    board = builder.build()
    targets = [panel.build().targets for panel in panels if not isinstance(panel, str)]
    queries = json.dumps(targets, cls=JSONEncoder)
    board.templating.list_val = variables()
    for variable in board.templating.list_val:
        if f"${{{variable.name}" not in queries:
            variable.hide = dashboard.VariableHide.HIDE_VARIABLE
    return board
