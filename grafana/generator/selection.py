"""The dashboards' variables, and what they select in PromQL, LogQL and TraceQL."""

from grafana_foundation_sdk.builders import dashboard as parts
from grafana_foundation_sdk.models import common, dashboard

from mcp_otel.core import names
from mcp_otel.core.names import Metric

from .promql import ENVIRONMENT, STEP, VERSION, Series, equals, growth, label, nonzero, summed

PROMETHEUS, LOKI, TEMPO = (
    common.DataSourceRef(type_val=kind, uid=f"${{{kind}}}")
    for kind in ("prometheus", "loki", "tempo")
)
OLDER_ENVIRONMENT = "deployment.environment"
FIELD = "chosen_field"  # The label that `records` gives the value of the field in "Field".
NO_BACKTICK = r"`[^\x60]+`"  # Matches the values that a link may give to a variable.


def pattern(variable: str) -> str:
    """A variable as a regular expression, alike in PromQL, LogQL and TraceQL.

    Grafana's own escaping differs by data source and misses double quotes. A raw string needs
    none, and only a backtick could end it: no list offers a value that has one.
    """
    return f"`${{{variable}:regex}}`"


def chosen(attribute: str, variable: str) -> str:
    """Match what a variable has selected. All also matches what lacks the attribute."""
    return f"{label(attribute)}=~{pattern(variable)}"


def chosen_or_absent(attribute: str, variable: str) -> str:
    """In PromQL, match what a variable has selected, and always what lacks the attribute."""
    return f"{label(attribute)}=~`${{{variable}:regex}}|`"


def selected(metric: Metric, *, tool: bool = False, client: bool = True) -> Series:
    """A metric, narrowed by each selector that it has a label for."""
    variables = {
        names.SERVER: "server",
        names.CALLED_SERVER: "server",
        names.HOST_SERVER: "server",
        names.CLIENT: "client" if client else "",
        names.TOOL: "tool" if tool else "",
    }
    matchers = [chosen(ENVIRONMENT, "environment")]
    matchers += [chosen(name, variables[name]) for name in metric.labels if variables.get(name)]
    if names.SERVER in metric.labels:  # Otherwise the version is a client's or a host's.
        matchers.append(chosen(VERSION, "version"))
    return Series(metric, tuple(matchers))


def records(*filters: str, server: str = names.SERVER, line: str = "") -> str:
    """LogQL for the selected records of mcp-otel. A shared Loki has other programs' too."""
    value = 'index . (regexReplaceAll "[^A-Za-z0-9]" ${field:doublequote} "_")'
    # A link gives this value to a variable, so it must have no backtick.
    value = "{{" + value + r' | replace "\x60" "_"}}'
    stages = (
        f"{{service_name=~{pattern('service')}}}" + (f' |~ "{line}"' if line else ""),
        equals("scope_name", names.SCOPE),
        f"{chosen(ENVIRONMENT, 'environment')} or {chosen(OLDER_ENVIRONMENT, 'environment')}",
        _of_server() if server == names.SERVER else chosen(server, "server"),
        *([chosen(VERSION, "version")] if server == names.SERVER else []),
        f"{chosen(names.CLIENT, 'client')} or {equals(names.CLIENT, '')}",
        *filters,
        f"label_format {FIELD}=`{value}`",
        # A label that no record has is empty, so it matches only while no value is given.
        f"{chosen(FIELD, 'value')} or {chosen('no_such_label', 'value')}",
    )
    return " | ".join(stages)


def _of_server() -> str:
    """A record that was made outside a request names no server, so its process's names count."""
    listed = f"{label(names.PROCESS_SERVERS)}=~`(.*,)?${{server:regex}}(,.*)?`"
    process = f"{chosen('service.name', 'server')} or {listed}"
    return f"{chosen(names.SERVER, 'server')} or ({equals(names.SERVER, '')} and ({process}))"


def record_counts() -> str:
    """The selected records in each step, by level, with those made outside a request."""
    job = "job=~`(.*/)?${server:regex}`"  # The service's name follows its namespace.
    narrowed = (chosen(ENVIRONMENT, "environment"), chosen(VERSION, "version"))
    outside = Series(names.LOG_RECORDS, (*narrowed, equals(names.SERVER, ""), job))
    both = f"{growth(selected(names.LOG_RECORDS), STEP)} or {growth(outside, STEP)}"
    return nonzero(summed(both, [names.LEVEL]))


def span_matches(variable: str, *attributes: str) -> str:
    """In TraceQL, match what a variable has selected in any of these attributes."""
    # No pattern matches a missing attribute, so the empty string stands for one.
    tests = (f"{attribute} =~ {pattern(variable)}" for attribute in (*attributes, '""'))
    return f"({' || '.join(tests)})"


def server_spans(condition: str, *attributes: str) -> str:
    """TraceQL for the newest selected requests that meet a condition, with these attributes too."""
    field = "span.${field:doublequote}"
    conditions = (
        "kind = server",
        f"span.{names.SERVER} =~ {pattern('server')}",
        span_matches("tool", f"span.{names.TOOL}"),
        span_matches("environment", f"resource.{ENVIRONMENT}", f"resource.{OLDER_ENVIRONMENT}"),
        span_matches("version", f"resource.{VERSION}"),
        span_matches("client", f"span.{names.CLIENT}"),
        span_matches("value", field),
        condition,
    )
    wanted = (f"span.{name}" for name in (names.OUTCOME, names.CALLER, *attributes))
    shown = ", ".join(("name", "statusMessage", *wanted, field))
    return f"{{ {' && '.join(conditions)} }} | select({shown}) with (most_recent=true)"


def variables() -> list[dashboard.VariableModel]:
    """Every page has them all, so that a selection outlasts a page that does not use it."""
    server = chosen(names.SERVER, "server")
    service = _choice("service", LOKI, "label_values(service_name)").all_value(".+")
    builders = (
        _requested("environment", ENVIRONMENT),
        _requested("server", names.SERVER, chosen(ENVIRONMENT, "environment")),
        _requested("version", VERSION, server),
        _requested("client", names.CLIENT, server),
        _requested("tool", names.TOOL, server),
        parts.TextBoxVariable("field")
        .label("Field")
        .description("A field of records and spans, such as one given to mcp_otel.bind.")
        .default_value(names.CALLER),
        parts.TextBoxVariable("value")
        .label("is")
        .description("Show only the logs and traces in which the field has this value.")
        .default_value(""),
        parts.TextBoxVariable("trace").label("Trace id").default_value(""),
        parts.TextBoxVariable("conversation").label("Conversation").default_value(""),
        parts.CustomVariable("slow")
        .label("Slower than")
        .values("10ms,100ms,500ms,1s,5s,30s")
        .current(dashboard.VariableOption(True, "500ms", "500ms"))
        .allow_custom_value(False),
        service.label("Log streams").description("In a large shared Loki, choose some."),
        *(
            parts.DatasourceVariable(kind).label(kind.capitalize()).type(kind)
            for kind in ("prometheus", "loki", "tempo")
        ),
    )
    return [builder.build() for builder in builders]


def _requested(name: str, attribute: str, *matchers: str) -> parts.QueryVariable:
    """A choice among the values of requests, and of servers that ran without getting any."""
    either = f'__name__=~"{Series(names.OPERATION_DURATION)}|{Series(names.STARTS)}"'
    query = f"label_values({{{', '.join((either, *matchers))}}}, {label(attribute)})"
    return _choice(name, PROMETHEUS, query)


def _choice(name: str, source: common.DataSourceRef, query: str) -> parts.QueryVariable:
    return (
        parts.QueryVariable(name)
        .label(name.capitalize())
        .datasource(source)
        .query(query)
        .definition(query)
        .regex("/^[^`]+$/")
        .allow_custom_value(False)
        .refresh(dashboard.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(dashboard.VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(dashboard.VariableOption(True, ["All"], ["$__all"]))
    )
