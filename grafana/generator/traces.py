"""Tables of requests from Tempo, which alone has the caller and conversation of a good call."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import table, tempo
from grafana_foundation_sdk.models import dashboard
from grafana_foundation_sdk.models.tempo import SearchTableType

from mcp_otel.core import names

from .layout import link
from .panels import COUNT, properties
from .promql import ENVIRONMENT, VERSION
from .selection import NO_BACKTICK, OLDER_ENVIRONMENT, TEMPO, server_spans, span_matches
from .tables import Settings, arranged, new_table

SLOW = "duration > ${slow}"
_SPANS_OF_A_TRACE = 100  # Tempo allows no more, and gives three unless it is asked.
_LAG = "A search omits the last 30 seconds."
_START = "Start time"

# Each field's heading and settings.
_Columns = Mapping[str, tuple[str, Settings]]
_REQUEST: _Columns = {
    _START: (_START, {"custom.width": 200}),
    "Span ID": ("Trace", {"custom.width": 160}),
    "Name": (
        "Request",
        {
            "custom.width": 210,
            "links": [link("Logs of this trace", "tool", {"trace": "traceIdHidden"})],
        },
    ),
    "Duration": ("Duration", {"custom.width": 100, "unit": "ns"}),
    names.OUTCOME: ("Outcome", {"custom.width": 100}),
}
_WIDE: Settings = {"custom.minWidth": 280, "custom.inspect": True}
_REASON: _Columns = {"statusMessage": ("Reason", _WIDE)}
_CALLER: _Columns = {names.CALLER: ("Caller", {"custom.width": 160})}
# Tempo adds a column for each attribute in the query. That of the chosen field stays.
_UNWANTED = (
    *("Trace Service", "Trace Name", "kind", "status", "statusMessage", names.ERROR_TYPE),
    *(names.SERVER, names.TOOL, names.CLIENT, names.CALLER, ENVIRONMENT, OLDER_ENVIRONMENT),
    VERSION,
)


def spans(title: str, about: str, condition: str, *, empty: str) -> table.Panel:
    """The newest requests that meet a condition, with the reason, the caller and the trace."""
    return _requests(title, about, _search(condition, 50), {**_REASON, **_CALLER}, empty=empty)


def unknown_arguments() -> table.Panel:
    """The names that the metric of argument mistakes has only as `_OTHER`."""
    return _requests(
        "Calls with an unknown argument",
        "The newest 50 traces with an argument that the tool does not declare. A call that is ok "
        "ignored it, so its answer may be wrong.",
        _search(f'span.{names.ARGUMENTS_IGNORED} =~ ".+"', 50),
        {names.ARGUMENTS_IGNORED: ("Unknown names", _WIDE), **_CALLER},
        empty="No unknown argument was sent",
    )


def conversations() -> table.Panel:
    """Requests by conversation and then by time. An id's link undoes the other selections."""
    attribute = f"span.{names.CONVERSATION}"
    condition = f"{attribute} =~ {NO_BACKTICK} && {span_matches('conversation', attribute)}"
    everything = dict.fromkeys(("environment", "server", "version", "client", "tool"), "All")
    cells = {"conversation": "Conversation"}
    whole = link("This conversation, on every server", "agents", cells, **everything, value="")
    return _requests(
        "Calls by conversation",
        "The newest 200 traces that have a conversation's id from the host, each conversation in "
        "order. Select an id to see only that one, on every server.",
        _search(condition, 200),
        {
            names.SERVER: ("Server", {"custom.width": 130}),
            names.CONVERSATION: ("Conversation", {"custom.minWidth": 240, "links": [whole]}),
            "statusMessage": ("Reason", {**_WIDE, "custom.minWidth": 240}),
        },
        empty="No request had a conversation's id",
        oldest_first_by="Conversation",
    ).height(10)


def slow_callers() -> table.Panel:
    """Slow requests, which Grafana adds up by caller."""
    only = link("Only this caller", "tool", {"value": "Caller"}, field=names.CALLER)
    name: Settings = {"custom.minWidth": 160}
    duration: Settings = {"custom.width": 110, "unit": "ns"}
    columns: _Columns = {
        names.CALLER: ("Caller", {**name, "links": [only]}),
        f"{names.AUTH_CLIENT} (lastNotNull)": ("Token's client", name),
        f"{names.CLIENT} (lastNotNull)": ("Client", name),
        "Duration (count)": ("Slow calls", {"custom.width": 110, "unit": COUNT}),
        "Duration (mean)": ("Mean", duration),
        "Duration (max)": ("Longest", duration),
    }
    last = {"operation": "aggregate", "aggregations": ["lastNotNull"]}
    fields = {
        names.CALLER: {"operation": "groupby", "aggregations": []},
        names.AUTH_CLIENT: last,
        names.CLIENT: last,
        "Duration": {"operation": "aggregate", "aggregations": ["count", "mean", "max"]},
    }
    about = (
        "Whose requests are above the 'Slower than' limit, in the newest 500 traces that have one. "
        "Select a caller for its traces and logs. A busy caller has more of every kind, so lower "
        f"the limit to compare the means. {_LAG}"
    )
    panel = new_table(
        "Slow callers", about, "No known caller had so slow a call", 24, 6, ["Slow calls"]
    )
    panel.with_transformation(
        dashboard.DataTransformerConfig("groupBy", options={"fields": fields})
    )
    return _filled(panel, _search(SLOW, 500, names.AUTH_CLIENT), columns, ())


def _requests(
    title: str,
    about: str,
    query: tempo.Dataquery,
    columns: _Columns,
    *,
    empty: str,
    oldest_first_by: str = "",
) -> table.Panel:
    about += f" The trace's id opens it, and the request's name shows its logs. {_LAG}"
    order = [oldest_first_by, _START] if oldest_first_by else [_START]
    panel = new_table(title, about, empty, 24, 8, order, descending=not oldest_first_by)
    hidden = {"custom.hideFrom.viz": True, "custom.hidden": True}  # The second is for Grafana 11.
    panel.override_by_name("traceIdHidden", properties(hidden))
    unwanted = [field for field in _UNWANTED if field not in columns]
    return _filled(panel, query, {**_REQUEST, **columns}, unwanted)


def _search(condition: str, traces: int, *attributes: str) -> tempo.Dataquery:
    return (
        tempo.Dataquery()
        .ref_id("A")
        .datasource(TEMPO)
        .query_type("traceql")
        .query(server_spans(condition, *attributes))
        .table_type(SearchTableType.SPANS)
        .limit(traces)
        .spss(_SPANS_OF_A_TRACE)
    )


def _filled(
    panel: table.Panel, query: tempo.Dataquery, columns: _Columns, unwanted: Sequence[str]
) -> table.Panel:
    for heading, settings in columns.values():
        panel.override_by_name(heading, properties({"noValue": "", **settings}))
    headings = {field: heading for field, (heading, _) in columns.items()}
    panel.datasource(TEMPO).with_target(query)
    return panel.with_transformation(arranged(headings, unwanted))
