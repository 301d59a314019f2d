"""The kinds of panel. Each needs a description, a unit and words for when it is empty."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard as parts
from grafana_foundation_sdk.builders import (
    logs,
    loki,
    prometheus,
    stat,
    table,
    tempo,
    text,
    timeseries,
)
from grafana_foundation_sdk.models import common, dashboard
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from grafana_foundation_sdk.models.tempo import SearchTableType
from grafana_foundation_sdk.models.text import TextMode

from mcp_otel.core import names

from .promql import RANGE, label, present, summed

PROMETHEUS, LOKI, TEMPO = (
    common.DataSourceRef(type_val=kind, uid=kind) for kind in ("prometheus", "loki", "tempo")
)
COUNT, RATIO, SECONDS, DOLLARS = "locale", "percentunit", "s", "currencyUSD"
EXCEPTION_TYPE = "exception.type"  # From OpenTelemetry's conventions.

_HEADINGS = {
    EXCEPTION_TYPE: "Exception",
    "job": "Service",
    "alertname": "Alert",
    "alertstate": "State",
    names.SERVER: "Server",
    names.TOOL: "Tool",
    names.METHOD: "Method",
    names.CLIENT: "Client",
    names.PROTOCOL: "Revision",
    names.ERROR_TYPE: "Error type",
    names.SIGNAL: "Signal",
    names.REASON: "Reason",
    names.FEATURE: "Feature",
    names.OPT_IN: "Opt-in",
    names.BRIDGE_OUTCOME: "Outcome",
    names.LLM_OUTCOME: "Outcome",
    names.LLM_SOURCE: "Source",
    names.PROVIDER: "Provider",
    names.LLM_MODEL: "Model",
}

_Panel = TypeVar("_Panel", stat.Panel, timeseries.Panel, table.Panel, logs.Panel, text.Panel)


class Column(NamedTuple):
    """A table's column of numbers, with any other field settings by Grafana's names."""

    heading: str
    expression: str
    unit: str = COUNT
    settings: Mapping[str, object] = {}


def number(
    title: str,
    about: str,
    expression: str,
    *,
    unit: str = COUNT,
    empty: str,
    warn_at: float | None = None,
    width: int = 4,
) -> stat.Panel:
    """One figure for the whole time range. It is never green: no data must not look good."""
    steps = [dashboard.Threshold(None, "text")]
    if warn_at is not None:
        steps.append(dashboard.Threshold(warn_at, "orange"))
    return (
        _framed(stat.Panel(), title, about, width, 4)
        .datasource(PROMETHEUS)
        .with_target(_query("A", expression).instant())
        .unit(unit)
        .no_value(empty)
        .graph_mode(common.BigValueGraphMode.NONE)
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(parts.ThresholdsConfig().mode(dashboard.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def legend(*attributes: str) -> str:
    """Name a graph's lines after these attributes."""
    return " ".join(f"{{{{{label(attribute)}}}}}" for attribute in attributes)


def graph(
    title: str, about: str, lines: Mapping[str, str], *, unit: str, empty: str, width: int = 8
) -> timeseries.Panel:
    """Lines over time, given as expressions by their legend."""
    panel = (
        _framed(timeseries.Panel(), title, about, width, 8)
        .datasource(PROMETHEUS)
        .unit(unit)
        .no_value(empty)
        .min(0)
        .fill_opacity(10)
        .show_points(common.VisibilityMode.AUTO)
        .legend(options.VizLegendOptions().show_legend(True))
        .tooltip(
            options.VizTooltipOptions()
            .mode(common.TooltipDisplayMode.MULTI)
            .sort(common.SortOrder.DESCENDING)
        )
    )
    for index, (name, expression) in enumerate(lines.items()):
        panel.with_target(_query(_ref(index), expression).range().legend_format(name))
    return panel


def breakdown(
    title: str,
    about: str,
    by: Sequence[str],
    columns: Sequence[Column],
    *,
    empty: str,
    blank: str = "-",
    width: int = 12,
) -> table.Panel:
    """A row for each combination of the attributes in `by`, sorted by the first column.

    `empty` stands for the table when it has no row, and `blank` for a cell with no value.
    """
    panel = _table(title, about, columns[0].heading, empty, width).datasource(PROMETHEUS)
    headings = {label(attribute): _HEADINGS[attribute] for attribute in by}
    for attribute in by:
        settings: dict[str, object] = {"noValue": blank}
        if attribute == names.TOOL and names.SERVER in by:
            settings["links"] = [{"title": "This tool", "url": _TOOL_URL}]
        panel.override_by_name(_HEADINGS[attribute], _properties(settings))
    for index, column in enumerate(columns):
        query = _query(_ref(index), column.expression).instant().format(PromQueryFormat.TABLE)
        panel.with_target(query)
        headings[f"Value #{_ref(index)}" if len(columns) > 1 else "Value"] = column.heading
        settings = {"unit": column.unit, "noValue": blank, **column.settings}
        panel.override_by_name(column.heading, _properties(settings))
    merged = dashboard.DataTransformerConfig("merge", options={})
    return panel.transformations([merged, _arranged(headings)])


def log_lines(title: str, about: str, *filters: str) -> logs.Panel:
    """The newest log records that pass the filters. A line's details link to its trace."""
    return (
        _framed(logs.Panel(), title, about, 24, 12)
        .datasource(LOKI)
        .with_target(_log_query(_records(*filters)).max_lines(200))
        .show_time(True)
        .wrap_log_message(True)
        .enable_log_details(True)
        .sort_order(common.LogsSortOrder.DESCENDING)
    )


def log_counts(title: str, about: str, by: str, *filters: str, empty: str) -> table.Panel:
    """How many log records pass the filters, for each value of the attribute `by`."""
    counts = summed(f"count_over_time({_records(*filters, present(by))} [{RANGE}])", [by])
    return (
        _table(title, about, "Records", empty, 12)
        .datasource(LOKI)
        .with_target(_log_query(counts).query_type("instant"))
        .override_by_name("Records", _properties({"unit": COUNT}))
        .with_transformation(_arranged({label(by): _HEADINGS[by], "Value #A": "Records"}))
    )


def spans(title: str, about: str, traceql: str, *, empty: str) -> table.Panel:
    """Matching spans. The id opens the trace, and the name narrows the tool's logs to it."""
    query = (
        tempo.Dataquery()
        .ref_id("A")
        .datasource(TEMPO)
        .query_type("traceql")
        .query(traceql)
        .table_type(SearchTableType.SPANS)
        .limit(50)
    )
    link = {"title": "Logs of this trace", "url": _TRACE_LOGS_URL}
    return (
        _framed(table.Panel(), title, about, 12, 9)
        .datasource(TEMPO)
        .with_target(query)
        .no_value(empty)
        .override_by_name("Name", _properties({"links": [link]}))
        .override_by_name("Duration", _properties({"unit": "ns"}))
    )


def note(title: str, about: str, markdown: str, *, height: int) -> text.Panel:
    """Fixed text across the page."""
    return _framed(text.Panel(), title, about, 24, height).mode(TextMode.MARKDOWN).content(markdown)


_TOOL_URL = (
    "/d/mcp-otel-tool?${__url_time_range}"
    "&var-server=${__data.fields.Server:percentencode}&var-tool=${__data.fields.Tool:percentencode}"
)
_TRACE_LOGS_URL = (
    "/d/mcp-otel-tool?${__url_time_range}&${server:queryparam}&${tool:queryparam}"
    "&var-trace=${__data.fields.traceIdHidden:percentencode}"
)


def _framed(panel: _Panel, title: str, about: str, width: int, height: int) -> _Panel:
    return panel.title(title).description(about).span(width).height(height)


def _table(title: str, about: str, sorted_by: str, empty: str, width: int) -> table.Panel:
    return (
        _framed(table.Panel(), title, about, width, 8)
        .no_value(empty)
        .filterable(True)
        .sort_by([options.TableSortByFieldState().display_name(sorted_by).desc(True)])
    )


def _arranged(headings: Mapping[str, str]) -> dashboard.DataTransformerConfig:
    """Show these fields in this order, under these headings."""
    arrangement = {
        "excludeByName": {"Time": True},
        "indexByName": {field: index for index, field in enumerate(headings)},
        "renameByName": headings,
    }
    return dashboard.DataTransformerConfig("organize", options=arrangement)


def _records(*filters: str) -> str:
    return " | ".join(('{service_name=~".+"}', *filters))


def _log_query(expression: str) -> loki.Dataquery:
    return loki.Dataquery().ref_id("A").datasource(LOKI).expr(expression)


def _query(ref_id: str, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ref_id).datasource(PROMETHEUS).expr(expression)


def _ref(index: int) -> str:
    return chr(ord("A") + index)


def _properties(settings: Mapping[str, object]) -> list[dashboard.DynamicConfigValue]:
    return [dashboard.DynamicConfigValue(name, value) for name, value in settings.items()]
