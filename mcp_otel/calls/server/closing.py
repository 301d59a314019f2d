"""The one record, and the metrics, that say how a request ended."""

from typing import Any

from opentelemetry.context import Context

from mcp_otel.calls.call import Call
from mcp_otel.calls.server.endings import OK, Ending
from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS
from mcp_otel.core.protocol import DISCOVER, INVALID_PARAMS, METHOD_NOT_FOUND
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import clean_fields
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.logs import bound_variables, pipeline
from mcp_otel.telemetry.logs.capture import stdlib_records

_RECORDS = {
    names.OK: ("info", "request finished"),
    names.REJECTED: ("info", "request rejected"),
    names.FAILED: ("warning", "request failed"),
    names.CRASHED: ("error", "request failed"),
    names.CANCELLED: ("info", "request cancelled"),
}


@guarded
def release_sdk_reports(request: Call, ending: Ending) -> None:
    """Write what the SDK logged about a failure, unless our record says the same."""
    if ending.handled:
        stdlib_records.reported.set(ending.handled)
    for write in request.held:
        write()
    request.held.clear()


@guarded
def write(request: Call, ending: Ending, facts: dict[str, Any], duration_s: float) -> None:
    """Write the record, unless its level is too low. `facts` are clean already."""
    logs_all = request.server.settings.request_log == "all"
    level, event = _RECORDS[ending.outcome]
    level = ending.level or level
    # mcp 1.x answers a method that it has never heard of as if the parameters were wrong.
    is_unheard_of = ending.code == INVALID_PARAMS and request.method in (names.OTHER, DISCOVER)
    is_unknown = ending.code == METHOD_NOT_FOUND or is_unheard_of
    if is_unknown and ending.outcome == names.REJECTED and not logs_all:
        level = "debug"  # Hosts probe for methods as a matter of course.
    if LEVELS[level] < runtime.threshold:
        return

    fields = facts | {names.DURATION_MS: round(duration_s * 1000, 3)}
    optional = {
        names.ENDING_REASON: ending.reason,
        names.ERROR_TYPE: ending.error_type,
        names.CLIENT: request.client_name,
        names.PROMPT: request.prompt,
    }
    fields |= {key: value for key, value in optional.items() if value}
    if ending.error:
        fields |= errors.describe(ending.error)
        if ending.outcome != names.CRASHED:
            del fields["exception.stacktrace"]
    variables = clean_fields(bound_variables.at_the_end(request, ending.handled))
    theirs = {f"field.{key}" if key in fields else key: value for key, value in variables.items()}
    pipeline.write(level, event, names.SCOPE, fields | theirs, request)


def count(
    request: Call,
    ending: Ending,
    facts: dict[str, Any],
    last: dict[str, Any],
    duration_s: float,
    context: Context | None,
) -> None:
    """Measure a finished call. `facts` were known before it ended, and `last` only then."""
    arrival, code = request.message, last.get(names.RPC_STATUS)
    source = (request.server.label, request.method, request.tool)
    labels = (
        *source,
        request.prompt,
        request.tool and "execute_tool",
        arrival.protocol,
        arrival.transport,
        ending.error_type,
        code,
        code,
        ending.outcome,
        request.peer[1],
    )
    metrics.observe(names.OPERATION_DURATION, labels, duration_s, context)
    if names.RESULT_BYTES in last:
        metrics.observe(names.RESULT_SIZE, source, last[names.RESULT_BYTES])
    if names.REPEATS in facts or names.REPEATS in last:
        metrics.count(names.REPEATED_CALLS, (request.server.label, request.tool))
    if request.logged_error and ending is OK:
        metrics.count(names.HANDLED_FAILURES, source)
