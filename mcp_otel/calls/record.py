"""Write a request's span, its duration point and its closing record.

Nothing else writes any of the three, so they agree, and they have one form for a server, a client
and the proxy. The span and the point follow the OpenTelemetry conventions for MCP.
"""

from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Link, NonRecordingSpan, SpanKind

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import OK, Ending
from mcp_otel.core import names, protocol
from mcp_otel.core.causes import Cause
from mcp_otel.core.levels import LEVELS
from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import clean_fields, content
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import metrics, spans
from mcp_otel.telemetry.logs import bound_variables, pipeline
from mcp_otel.telemetry.sizes import result_size

_EXECUTE_TOOL = "execute_tool"
_CLOSING_RECORDS = {
    names.OK: ("info", "request finished"),
    names.REJECTED: ("info", "request rejected"),
    names.FAILED: ("warning", "request failed"),
    names.CRASHED: ("error", "request failed"),
    names.CANCELLED: ("info", "request cancelled"),
}


class _ReceivedCodes(ProcessState):
    """Other servers choose the error codes that a client receives, so their labels are limited."""

    is_per_test = True

    def __init__(self) -> None:
        self.labels = LabelLimiter(32)


def span_name(call: Call) -> str:
    """Return the span's name, which holds no name that the server does not serve."""
    target = call.tool or call.prompt
    return f"{call.method} {target}" if target and target != names.OTHER else call.method


def start_span(
    call: Call, parent: Context, attributes: dict[str, Any], links: list[Link]
) -> Context:
    """Start `call.span` with these attributes and its target's. Return the context that has it."""
    settings = call.server.settings
    if call.method in settings.untraced:
        call.span = NonRecordingSpan(trace.get_current_span(parent).get_span_context())
        return trace.set_span_in_context(call.span, parent)

    if call.tool:
        attributes[names.TOOL], attributes[names.OPERATION] = call.tool, _EXECUTE_TOOL
        if settings.captures_content and not call.task:
            attributes[names.TOOL_ARGUMENTS] = content(call.params.get("arguments") or {})
    elif call.prompt:
        attributes[names.PROMPT] = call.prompt
    elif call.resource:
        attributes[names.RESOURCE_URI] = call.resource
    name, start_ns = span_name(call), call.started_ns
    if call.side == "server":
        call.span = spans.start_served(name, parent, attributes, links, start_ns)
    else:
        tracer = spans.tracer()
        call.span = tracer.start_span(name, parent, SpanKind.CLIENT, attributes, links, start_ns)
    return trace.set_span_in_context(call.span, parent)


@guarded
def keep_arguments(call: Call, ending: Ending) -> None:
    """Under `MCP_OTEL_CAPTURE_CONTENT=failures`, take a failure's arguments while they are here."""
    is_wanted = call.server.settings.capture_content == "failures"
    if is_wanted and call.tool and ending.outcome != names.OK:
        call.late_facts[names.TOOL_ARGUMENTS] = content(call.params.get("arguments") or {})


def record(call: Call, ending: Ending, result: Json | None) -> None:
    """Record a request whose clock has been stopped. A client writes no closing record."""
    facts, is_server = call.late_facts, call.side == "server"
    facts[names.OUTCOME] = ending.outcome
    if ending.cause:
        facts[names.CAUSE] = ending.cause.value
    if ending.code is not None:
        facts[names.STATUS_CODE] = facts[names.RPC_STATUS] = str(ending.code)
    if call.round:
        facts[names.ROUND] = call.round
    if call.round or call.task or call.interim:
        facts[names.RESULT_TYPE] = call.interim or "complete"
    if is_server and call.duration_s != call.elapsed_s:  # The span's length is not the call's.
        facts[names.DURATION_MS] = round(call.duration_s * 1000, 3)
    if is_server and result is not None and result is not protocol.UNREAD:
        facts[names.RESULT_BYTES] = result_size(result)

    if is_server and (ending is not OK or call.server.settings.request_log == "all"):
        _write_closing_record(call, ending)
    _end_span(call, ending, None if call.interim else result)
    if not call.interim:  # A call of several rounds, or with a task, counts once it has finished.
        _count(call, ending)
    metrics.settle()


@guarded
def _write_closing_record(call: Call, ending: Ending) -> None:
    level, event = _CLOSING_RECORDS[ending.outcome]
    level = ending.level or level
    is_probe = ending.cause is Cause.UNKNOWN_METHOD or ending.code == protocol.METHOD_NOT_FOUND
    if is_probe and ending.outcome == names.REJECTED and call.server.settings.request_log != "all":
        level = "debug"  # Hosts probe for methods as a matter of course.
    if LEVELS[level] < runtime.threshold:
        return

    fields = call.facts | call.late_facts | {names.DURATION_MS: round(call.duration_s * 1000, 3)}
    optional = {
        names.ENDING_REASON: ending.reason,
        names.ERROR_TYPE: ending.error_type,
        names.CLIENT: call.client_name,
        names.PROMPT: call.prompt,
        names.STACKTRACE: ending.outcome == names.CANCELLED and call.stack,
    }
    fields |= {key: value for key, value in optional.items() if value}
    if ending.error:
        fields |= errors.describe(ending.error)
        if ending.outcome != names.CRASHED:
            del fields["exception.stacktrace"]
    variables = clean_fields(bound_variables.at_the_end(call, ending.handled))
    theirs = {f"field.{key}" if key in fields else key: value for key, value in variables.items()}
    pipeline.write(level, event, names.SCOPE, fields | theirs, call)


def _end_span(call: Call, ending: Ending, final_result: Json | None) -> None:
    span = call.span
    span.set_attributes(call.late_facts)
    if ending.error_type:
        spans.fail(span, ending.error_type, ending.error, ending.reason)
    elif ending.reason:  # Only an error status can have a description.
        span.set_attribute(names.ENDING_REASON, ending.reason)
    elif final_result and call.tool and call.server.settings.captures_content:
        answer = final_result.get("structuredContent") or final_result.get("content")
        span.set_attribute(names.TOOL_RESULT, content(answer))
    # The span of a task whose work was not seen shows when that work ran.
    length_s = call.duration_s if call.task and not call.task.is_served else call.elapsed_s
    span.end(call.started_ns + int(length_s * 1e9))


def _count(call: Call, ending: Ending) -> None:
    facts, message = call.late_facts, call.message
    code, error_type = facts.get(names.RPC_STATUS), ending.error_type
    if code and call.side == "client":
        code = error_type = runtime.state(_ReceivedCodes).labels.admit(code)
    source = (call.server.label, call.method, call.tool)
    labels = (
        *source,
        call.prompt,
        call.tool and _EXECUTE_TOOL,
        message.protocol,
        message.transport,
        error_type,
        code,
        code,
        ending.outcome,
    )
    served_in = call.served_in
    exemplar = served_in[0] if served_in else trace.set_span_in_context(call.span, Context())
    if call.side == "client":
        metrics.observe(names.CLIENT_DURATION, labels, call.duration_s, exemplar)
        return

    metrics.observe(names.OPERATION_DURATION, (*labels, call.peer[1]), call.duration_s, exemplar)
    if names.RESULT_BYTES in facts:
        metrics.observe(names.RESULT_SIZE, source, facts[names.RESULT_BYTES])
    if names.REPEATS in facts:
        metrics.count(names.REPEATED_CALLS, (call.server.label, call.tool))
    if call.tool and (call.progressed_after_s or call.task):
        metrics.count(names.LONG_RUNNING_CALLS, (call.server.label, call.tool))
    if call.logged_error and ending is OK:
        metrics.count(names.HANDLED_FAILURES, source)
