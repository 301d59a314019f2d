"""Tables. Every column has a width that fits its heading, so that none is pushed off screen."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.models import dashboard
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from mcp_otel.core import names

from .layout import link
from .panels import COUNT, EXCEPTION_TYPE, framed, log_query, metric_query, properties, ref_id
from .promql import ENVIRONMENT, RANGE, VERSION, label, summed
from .selection import FIELD, LOKI, PROMETHEUS

_STEPS = 500  # For the subqueries that find when something was first or last seen.
_TEXT_PX = 100
# Each attribute's heading, and the least width for its values.
_HEADINGS = {
    "alertname": ("Alert", 200),
    "job": ("Service", _TEXT_PX),
    ENVIRONMENT: ("Environment", _TEXT_PX),
    VERSION: ("Version", 80),
    EXCEPTION_TYPE: ("Exception", _TEXT_PX),
    FIELD: ("Value", 150),
    names.ENDING_REASON: ("Reason", 300),
    names.SERVER: ("Server", 120),
    names.CALLED_SERVER: ("Server", 120),
    names.HOST_SERVER: ("Server", 120),
    names.TOOL: ("Tool", 140),
    names.ARGUMENT: ("Argument", 140),
    names.MISTAKE: ("Mistake", 90),
    names.AUTH_REASON: ("Reason", 140),
    names.HTTP_STATUS: ("Status", 70),
    names.METHOD: ("Method", 140),
    names.CLIENT: ("Client", 120),
    names.PROTOCOL: ("Revision", _TEXT_PX),
    names.ERROR_TYPE: ("Error type", _TEXT_PX),
    names.SIGNAL: ("Signal", 70),
    names.REASON: ("Reason", 130),
    names.PROVIDER_REASON: ("Why", 130),
    names.FEATURE: ("Feature", 130),
    names.OPT_IN: ("Opt-in", 80),
    names.OUTCOME: ("Outcome", 110),
    names.BRIDGE_OUTCOME: ("Outcome", 120),
    names.LLM_OUTCOME: ("Outcome", 130),
    names.HOST_OUTCOME: ("Outcome", 130),
    names.ELICITATION_OUTCOME: ("Outcome", 110),
    names.LLM_SOURCE: ("Source", 90),
    names.PROVIDER: ("Provider", 90),
    names.LLM_MODEL: ("Model", 160),
}
_ROW_VARIABLES = {
    "environment": ENVIRONMENT,
    "server": names.SERVER,
    "version": VERSION,
    "tool": names.TOOL,
}

Settings = Mapping[str, object]


class Column(NamedTuple):
    """A table's column of numbers, with any other field settings by Grafana's names."""

    heading: str
    expression: str
    unit: str = COUNT
    settings: Settings = MappingProxyType({})


def coloured(**least: float) -> Settings:
    """Colour a cell from these values up. Below them it stays plain, and never turns green."""
    steps = [{"color": colour, "value": value} for colour, value in least.items()]
    return {
        "custom.cellOptions": {"type": "color-background", "mode": "basic"},
        "color": {"mode": "thresholds"},
        "thresholds": {
            "mode": "absolute",
            "steps": [{"color": "transparent", "value": None}, *steps],
        },
    }


def breakdown(
    title: str,
    about: str,
    by: Sequence[str],
    columns: Sequence[Column],
    *,
    empty: str,
    width: int = 12,
    height: int = 8,
    sorted_by: Sequence[str] = (),
    formulas: Mapping[str, Settings] = {},
) -> table.Panel:
    """A row for each combination of the attributes in `by`, the highest first.

    A tool, or else a server, opens the tool's page for its row. `formulas` replace a query's field
    with one that Grafana calculates.
    """
    panel = new_table(title, about, empty, width, height, sorted_by or [columns[0].heading])
    panel.datasource(PROMETHEUS).max_data_points(_STEPS)
    opens = None
    if names.SERVER in by:
        cells = {key: _HEADINGS[name][0] for key, name in _ROW_VARIABLES.items() if name in by}
        rest = {} if names.TOOL in by else {"tool": "All"}
        clicked = names.TOOL if names.TOOL in by else names.SERVER
        opens = clicked, link("Reasons, callers and traces", "tool", cells, **rest)
    headings = _text_columns(panel, by, opens)
    for index, column in enumerate(columns):
        query = metric_query(index, column.expression).instant().format(PromQueryFormat.TABLE)
        panel.with_target(query)
        headings[f"Value #{ref_id(index)}" if len(columns) > 1 else "Value"] = column.heading
        _number_column(panel, column)
    panel.with_transformation(dashboard.DataTransformerConfig("merge", options={}))
    for field, formula in formulas.items():
        alias = f"{field} calculated"
        headings[alias] = headings.pop(field)
        settings = {**formula, "alias": alias}
        panel.with_transformation(
            dashboard.DataTransformerConfig("calculateField", options=settings)
        )
    return panel.with_transformation(arranged(headings, ["Time", *formulas]))


def log_counts(
    title: str,
    about: str,
    logql: str,
    by: Sequence[str],
    heading: str,
    *,
    empty: str,
    width: int = 12,
    opens: tuple[str, Mapping[str, str]] | None = None,
) -> table.Panel:
    """How many records there are for the commonest combinations of the attributes in `by`."""
    totals = f"topk(50, {summed(f'count_over_time({logql} [{RANGE}])', by)})"
    panel = new_table(title, about, empty, width, 7, [heading])
    headings = _text_columns(panel, by, opens) | {"Value #A": heading}
    _number_column(panel, Column(heading, totals))
    return (
        panel.datasource(LOKI)
        .with_target(log_query(totals).query_type("instant"))
        .with_transformation(arranged(headings, ["Time"]))
    )


def new_table(
    title: str,
    about: str,
    empty: str,
    width: int,
    height: int,
    sorted_by: Sequence[str],
    *,
    descending: bool = True,
) -> table.Panel:
    """A table that has no query yet."""
    order = [
        options.TableSortByFieldState().display_name(name).desc(descending) for name in sorted_by
    ]
    return framed(table.Panel(), title, about, width, height).no_value(empty).sort_by([*order])


def _text_columns(
    panel: table.Panel, by: Sequence[str], opens: tuple[str, Mapping[str, str]] | None
) -> dict[str, str]:
    for attribute in by:
        heading, least_px = _HEADINGS[attribute]
        # A link takes a cell as it is shown, so an empty one must stay empty.
        settings: dict[str, object] = {"noValue": "", "custom.filterable": True}
        # Grafana gives the columns that have no width equal shares, whatever each needs.
        is_reason = attribute == names.ENDING_REASON
        is_fixed = attribute == "alertname" or (names.ENDING_REASON in by and not is_reason)
        width = "custom.width" if is_fixed else "custom.minWidth"
        settings[width] = max(least_px, _heading_px(heading))
        if is_reason:
            settings["custom.inspect"] = True
        if opens and attribute == opens[0]:
            settings["links"] = [opens[1]]
        panel.override_by_name(heading, properties(settings))
    return {label(attribute): _HEADINGS[attribute][0] for attribute in by}


def _number_column(panel: table.Panel, column: Column) -> None:
    settings = {"unit": column.unit, "noValue": "-", "custom.width": _heading_px(column.heading)}
    panel.override_by_name(column.heading, properties({**settings, **column.settings}))


def _heading_px(heading: str) -> int:
    """With room for the arrow of a sorted column, and for a number."""
    return max(80, 7 * len(heading) + 36)


def arranged(
    headings: Mapping[str, str], unwanted: Sequence[str]
) -> dashboard.DataTransformerConfig:
    """Show these fields first, in this order, under these headings."""
    arrangement = {
        "excludeByName": dict.fromkeys(unwanted, True),
        "indexByName": {field: index for index, field in enumerate(headings)},
        "renameByName": headings,
    }
    return dashboard.DataTransformerConfig("organize", options=arrangement)
