"""Figures, graphs, logs and notes. Each has a description, and words for when it is empty."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard as parts
from grafana_foundation_sdk.builders import logs, loki, prometheus, stat, table, text, timeseries
from grafana_foundation_sdk.models import common, dashboard
from grafana_foundation_sdk.models.text import TextMode

from mcp_otel.core import names

from .promql import STEP, Series, count, is_lower_bound, label, nonzero
from .selection import FIELD, LOKI, PROMETHEUS

COUNT, RATIO, SECONDS, BYTES, DOLLARS = "locale", "percentunit", "s", "bytes", "currencyUSD"
AGO = "dateTimeFromNow"
AT_LEAST = "at least"

# A graph holds a sample for each series and step at once, and a histogram is 15 series.
_GRAPH_POINTS = 120
# By the name of a line. Grafana's own palette starts with green, whatever the line means.
_COLOURS = {
    "dark-red": ("critical", "alert", "emergency", names.CRASHED),
    "red": ("error", "errors"),
    "orange": ("warning", names.FAILED, "overdue"),
    "yellow": (names.REJECTED,),
    "purple": (names.CANCELLED, "notice"),
    "blue": ("info", names.OK, "in flight"),
    "gray": ("debug",),
}

_Panel = TypeVar("_Panel", stat.Panel, timeseries.Panel, table.Panel, logs.Panel, text.Panel)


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
        framed(stat.Panel(), title, about, width, 3)
        .datasource(PROMETHEUS)
        .with_target(metric_query(0, expression).instant())
        .unit(unit)
        .no_value(empty)
        .graph_mode(common.BigValueGraphMode.NONE)
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(parts.ThresholdsConfig().mode(dashboard.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def at_least(panel: stat.Panel, series: Series) -> stat.Panel:
    """Add the words "at least" to a count of `series`, whenever the true count may be higher."""
    words = {"from": 0, "to": None, "result": {"text": "at least"}}
    query = metric_query(1, is_lower_bound(series)).instant().legend_format(AT_LEAST)
    panel.with_target(query).text_mode(common.BigValueTextMode.VALUE)
    panel.build().targets.reverse()  # type: ignore[union-attr]  # The words come first.
    mapping = {"mappings": [{"type": "range", "options": words}]}
    return panel.override_by_name(AT_LEAST, properties(mapping))


def legend(*attributes: str) -> str:
    """Name a graph's lines after these attributes."""
    return " ".join(f"{{{{{label(attribute)}}}}}" for attribute in attributes)


def graph(
    title: str, about: str, lines: Mapping[str, str], *, unit: str, empty: str, width: int = 8
) -> timeseries.Panel:
    """Lines over time, given as expressions by their legend."""
    panel = (
        framed(timeseries.Panel(), title, about, width, 8)
        .datasource(PROMETHEUS)
        .max_data_points(_GRAPH_POINTS)
        .unit(unit)
        .no_value(empty)
        .min(0)
        .fill_opacity(10)
        .show_points(common.VisibilityMode.ALWAYS)  # Or a value between idle steps is not drawn.
        .point_size(3)
        .legend(options.VizLegendOptions().show_legend(True))
        .tooltip(
            options.VizTooltipOptions()
            .mode(common.TooltipDisplayMode.MULTI)
            .sort(common.SortOrder.DESCENDING)
        )
    )
    for index, (name, expression) in enumerate(lines.items()):
        panel.with_target(metric_query(index, expression).range().legend_format(name))
    for colour, words in _COLOURS.items():
        if {legend(names.OUTCOME), legend(names.LEVEL), *words} & lines.keys():
            fixed = {"color": {"mode": "fixed", "fixedColor": colour}}
            panel.override_by_regexp(f"/^({'|'.join(words)})$/", properties(fixed))
    return panel


def bars(
    title: str,
    about: str,
    stacks: Mapping[str, str],
    *,
    unit: str = COUNT,
    empty: str,
    width: int = 8,
) -> timeseries.Panel:
    """Stacked counts for each step of time. They add up to the total, however rare the events."""
    return (
        graph(title, about, stacks, unit=unit, empty=empty, width=width)
        .draw_style(common.GraphDrawStyle.BARS)
        .bar_alignment(common.BarAlignment.AFTER)
        .fill_opacity(80)
        .show_points(common.VisibilityMode.NEVER)
        .stacking(options.StackingConfig().mode(common.StackingMode.NORMAL))
    )


def counts(series: Series, *by: str) -> dict[str, str]:
    """What `bars` takes, for one counter."""
    return {legend(*by): nonzero(count(series, by, STEP))}


def log_lines(
    title: str, about: str, logql: str, line: str, height: int = 12, *, oldest_first: bool = False
) -> logs.Panel:
    """The newest records, each as the template `line`. A line's details link to its trace."""
    query = log_query(f"{logql} | line_format `{line}`").max_lines(200)
    order = common.LogsSortOrder
    return (
        framed(logs.Panel(), title, about, 24, height)
        .datasource(LOKI)
        .with_target(query)
        .show_time(True)
        .wrap_log_message(True)
        .enable_log_details(True)
        .sort_order(order.ASCENDING if oldest_first else order.DESCENDING)
    )


def first_of(*attributes: str) -> str:
    """In a template: the first of these that a record has."""
    return f"or {' '.join(f'.{label(attribute)}' for attribute in attributes)}"


def pairs(fields: Mapping[str, str]) -> str:
    """A template for ` word=value`, for each of these attributes that a record has."""
    return "".join(
        f"{{{{with .{label(attribute)}}}}} {word}={{{{.}}}}{{{{end}}}}"
        for word, attribute in fields.items()
    )


EXCEPTION_TYPE, EXCEPTION_MESSAGE = "exception.type", "exception.message"
CAUSE = first_of(names.ENDING_REASON, EXCEPTION_MESSAGE)
RECORD = (
    f"{{{{{first_of(names.SERVER, 'service.name')}}}}}"
    f"{{{{with {first_of(names.TOOL, names.METHOD)}}}}} {{{{.}}}}{{{{end}}}}: {{{{__line__}}}}"
    f"{{{{with {CAUSE}}}}}: {{{{.}}}}{{{{end}}}}"
    + f"{{{{if not .{names.ENDING_REASON}}}}}{pairs({'exception': EXCEPTION_TYPE})}{{{{end}}}}"
    + pairs({"reason": names.AUTH_REASON, "blocked_ms": names.BLOCKED_MS})
    + pairs({"outcome": names.OUTCOME, "flags": names.LLM_FLAGS, "caller": names.CALLER})
    + f"{{{{if ne .{FIELD} .{label(names.CALLER)}}}}}{pairs({'field': FIELD})}{{{{end}}}}"
)
"""A line that says where a record comes from, what happened, why, and to whom."""


def note(title: str, about: str, markdown: str, *, height: int) -> text.Panel:
    """Fixed text across the page."""
    return framed(text.Panel(), title, about, 24, height).mode(TextMode.MARKDOWN).content(markdown)


def framed(panel: _Panel, title: str, about: str, width: int, height: int) -> _Panel:
    """Give a panel its title, description and size."""
    return panel.title(title).description(about).span(width).height(height)


def log_query(expression: str) -> loki.Dataquery:
    """A panel's one query to Loki."""
    return loki.Dataquery().ref_id("A").datasource(LOKI).expr(expression)


def metric_query(index: int, expression: str) -> prometheus.Dataquery:
    """One of a panel's queries to Prometheus."""
    return prometheus.Dataquery().ref_id(ref_id(index)).datasource(PROMETHEUS).expr(expression)


def ref_id(index: int) -> str:
    """Grafana's name for a panel's query."""
    return chr(ord("A") + index)


def properties(settings: Mapping[str, object]) -> list[dashboard.DynamicConfigValue]:
    """Field settings, by Grafana's names."""
    return [dashboard.DynamicConfigValue(name, value) for name, value in settings.items()]
