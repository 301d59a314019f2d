"""Every attribute and metric name, defined once. The dashboards and alerts import them.

The `mcp.*`, `gen_ai.*`, `network.*` and `rpc.*` names follow the OpenTelemetry semantic
conventions, whose own constants for them are private. All of these names are public.
"""

from dataclasses import dataclass

SCOPE = "mcp_otel"
OTHER = "_OTHER"
"""Stands for a name that the server does not serve, or one past a limit on distinct names."""
UNKNOWN = "unknown"
"""Stands for a client, revision or model that was not stated."""

# The request.
SERVER = "mcp_otel.server.name"
PROCESS_SERVERS = "mcp_otel.process.servers"  # On the resource, unless `service.name` says it all.
CLIENT = "mcp_otel.client.name"
METHOD = "mcp.method.name"
PROTOCOL = "mcp.protocol.version"
SESSION = "mcp.session.id"
RESOURCE_URI = "mcp.resource.uri"
REQUEST_ID = "jsonrpc.request.id"
STATUS_CODE = "rpc.response.status_code"
RPC_STATUS = "rpc.status_code"  # It succeeds STATUS_CODE, and has the same value.
TRANSPORT = "network.transport"
NETWORK_PROTOCOL = "network.protocol.name"
NETWORK_PROTOCOL_VERSION = "network.protocol.version"
CLIENT_ADDRESS = "client.address"
CLIENT_PORT = "client.port"
SERVER_ADDRESS = "server.address"
SERVER_PORT = "server.port"
ERROR_TYPE = "error.type"
OPERATION = "gen_ai.operation.name"
TOOL = "gen_ai.tool.name"
PROMPT = "gen_ai.prompt.name"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
UNSERVED_NAME = "mcp_otel.unserved.name"  # On spans only: the unknown name that a client sent.
ROUND = "mcp_otel.round"  # 1, 2, ... for a call that takes several rounds, where known.
RESULT_TYPE = "mcp_otel.result.type"  # input_required, complete
TASK_ID = "mcp_otel.task.id"
CALLED_SERVER = "mcp_otel.peer.name"  # On a client's spans and points: the server that it called.

# How a request ended. The closing record has the reason, and the span has it as its status.
OUTCOME = "mcp_otel.outcome"
OK, REJECTED, FAILED, CRASHED, CANCELLED = "ok", "rejected", "failed", "crashed", "cancelled"
OUTCOMES = (OK, REJECTED, FAILED, CRASHED, CANCELLED)
CAUSE = "mcp_otel.cause"  # A `causes.Cause`, unless the outcome is `ok`. Never a metric label.
ENDING_REASON = "reason"
HELD_LINES = "mcp_otel.held_lines"  # Under MCP_OTEL_DEBUG_ON_FAILURE: how many were written.
HELD_LINES_DROPPED = "mcp_otel.held_lines_dropped"
DURATION_MS = "mcp_otel.duration_ms"
REQUEST_BYTES = "mcp_otel.request.bytes"
RESULT_BYTES = "mcp_otel.result.bytes"
REPEATS = "mcp_otel.repeats"
REPEAT_PERIOD = "mcp_otel.repeat_period"  # 2 or 3, if that many calls take turns in the loop.
OVERDUE = "mcp_otel.overdue"  # `true` on time in flight past a minute with no sign of progress.
ELICITATION_OUTCOME = "mcp_otel.elicitation.outcome"  # accepted, declined, cancelled, unsupported

# Stalls. The first two are the events of log records.
LOOP_BLOCKED_EVENT = "event loop blocked"
STILL_RUNNING_EVENT = "request still running"
BLOCKED_MS = "mcp_otel.blocked_ms"
ONGOING = "mcp_otel.ongoing"  # `true` if the loop was still blocked when the record was written.
STACKTRACE = "code.stacktrace"  # On those two, and on a cancelled request's closing record.

# A tool's arguments, by name and never by value.
ARGUMENTS_INVALID = "mcp_otel.arguments.invalid"  # Those that were missing or wrong.
ARGUMENTS_IGNORED = "mcp_otel.arguments.ignored"  # Those that the schema does not have.
ARGUMENTS_OMITTED = "mcp_otel.arguments.omitted"  # Declared ones left out beside an ignored one.
ARGUMENT = "mcp_otel.argument.name"  # A label: a declared name, or `_OTHER` for an unknown one.
MISTAKE = "mcp_otel.argument.mistake"  # A label: missing, wrong, unknown
MISSING, WRONG = "missing", "wrong"

# The history's record of a listing of tools.
SERVER_VERSION = "mcp_otel.server.version"
LISTING = "mcp_otel.listing.digests"
LISTING_IS_WHOLE = "mcp_otel.listing.whole"
DEFINITION_BYTES_KEY, SCHEMA_DESCRIPTIONS_KEY = "#bytes", "#descriptions"

# A server's start and end. The first four are the events of log records.
STARTED_EVENT, STOPPED_EVENT = "server started", "server stopped"  # In the history only.
NOT_STARTED_EVENT, EXITED_EVENT = BAD_END_EVENTS = ("server did not start", "server exited")
STEP = "mcp_otel.server.step"  # The step that it reached.
LAUNCH, SET_UP, LIFESPAN, HANDSHAKE, SERVING = "launch", "setup", "lifespan", "handshake", "serving"
ENDED_BY = "mcp_otel.server.ended_by"  # Absent if it ended by itself.
BY_HOST, BY_KILL, BY_NOBODY = "host", "kill", "nobody"  # The last two are read from state files.
LAST_SAID = "mcp_otel.server.last_said"
PROGRAM = "mcp_otel.server.program"  # A checksum of the command line.
CUT_SHORT = "mcp_otel.server.cut_short"  # How many requests ended with it.
EXIT_CODE = "process.exit.code"  # A signal's number is negative.
SHARED_LINES = "mcp_otel.stderr.possibly_of_another_call"  # A list, on a call that went wrong.
READS_AS_ERROR = "mcp_otel.result.reads_as_error"  # The text, or nothing the first time.

# The output of a server behind the proxy.
ROOT_CAUSE = "mcp_otel.exception.root_cause"
STDOUT_FAULT = "mcp_otel.stdout.fault"
NOT_JSON_RPC, NOT_UTF_8 = "not_json_rpc", "not_utf_8"

# The caller. None of these names is ever a metric label.
CALLER = "mcp_otel.caller"
CLIENT_VERSION = "mcp_otel.client.version"
AUTH_CLIENT = "mcp_otel.auth.client_id"
USER = "enduser.id"
CONVERSATION = "gen_ai.conversation.id"
RECORDED_BY = "mcp_otel.recorded_by"  # On the resource, in the history only: `proxy`, or absent.
CLIENT_PROCESS = "mcp_otel.client.process"  # On the resource, in the history only: the host.

# An HTTP request that the SDK's authentication refused.
HTTP_STATUS = "http.response.status_code"  # 401, 403
AUTH_REASON = "mcp_otel.auth.reason"
NO_TOKEN = "no_token"  # OAuth discovery begins with such a request, so it is no sign of a fault.
INVALID_TOKEN, INSUFFICIENT_SCOPE = "invalid_token", "insufficient_scope"

# Model calls.
MODEL_HINTS = "mcp_otel.sampling.model_hints"
HINT_MATCHED = "mcp_otel.sampling.hint_matched"
COST_PRIORITY = "mcp_otel.sampling.cost_priority"
SPEED_PRIORITY = "mcp_otel.sampling.speed_priority"
INTELLIGENCE_PRIORITY = "mcp_otel.sampling.intelligence_priority"
INCLUDE_CONTEXT = "mcp_otel.sampling.include_context"
MAX_TOKENS = "gen_ai.request.max_tokens"
TEMPERATURE = "gen_ai.request.temperature"
STOP_SEQUENCES = "gen_ai.request.stop_sequences"
FINISH_REASONS = "gen_ai.response.finish_reasons"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_write.input_tokens"
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
COST = "mcp_otel.llm.cost_usd"
PROVIDER = "gen_ai.provider.name"  # `mcp` for sampling.
REQUEST_MODEL = "gen_ai.request.model"
RESPONSE_MODEL = "gen_ai.response.model"
TOKEN_TYPE = "gen_ai.token.type"  # input, output
LLM_MODEL = "mcp_otel.llm.model"  # The model that answered, else the one asked for.
LLM_SOURCE = "mcp_otel.llm.source"  # sampling, provider
# answered, declined, unsupported, no_back_channel, denied, rate_limited, over_budget, error
LLM_OUTCOME = "mcp_otel.llm.outcome"
LLM_FLAGS = "mcp_otel.llm.flags"  # On spans and audit records: why a prompt was flagged.
LLM_PROFILE = "mcp_otel.llm.profile"  # The name in MCP_OTEL_MODELS that a call used.
ANSWERED_BY = "mcp_otel.sampling.answered_by"  # client, provider
PROVIDER_REASON = "mcp_otel.sampling.provider_reason"  # unsupported, no_back_channel, policy
AUDIT_LOGGER = "mcp_otel.audit"  # The `logger` of a sampling audit record.
PROMPT_SIZE = "mcp_otel.prompt.characters"
PROMPT_DIGEST = "mcp_otel.prompt.sha256"
ANSWER_SIZE = "mcp_otel.answer.characters"

# Labels of this package's own metrics.
LEVEL = "mcp_otel.log.level"
SIGNAL = "mcp_otel.signal"  # stderr, logs, spans, metrics
REASON = "mcp_otel.reason"  # buffer_full, write_failed, export_failed, rejected
STOP_REASON = "mcp_otel.stop.reason"  # signal, exited, crashed
# sent, not_requested, below_level, rate_limited, off, after_response, failed
BRIDGE_OUTCOME = "mcp_otel.bridge.outcome"
OPT_IN = "mcp_otel.bridge.opt_in"  # request, session
FEATURE = "mcp_otel.feature"
FEATURES = {
    "logging": "Protocol logging",
    "set_level": "logging/setLevel",
    "sampling": "Sampling",
    "include_context": "includeContext",
    "roots": "Roots",
    "ping": "ping",
}
"""The values of the FEATURE label, and their headings."""
ENOUGH_DAYS = 7
"""Days with requests before a feature counts as unused, so that a weekly job has had its turn."""


@dataclass(frozen=True, eq=False)  # Hashed by identity, as each count looks one up.
class Metric:
    """A counter, or a histogram if it has buckets. A label is absent where it does not apply."""

    name: str
    unit: str
    description: str
    labels: tuple[str, ...]
    buckets: tuple[float, ...] = ()


_PEER = (SERVER, CLIENT, PROTOCOL)
_MODEL = (SERVER, TOOL, LLM_SOURCE, PROVIDER, LLM_MODEL)
_ENDING = (PROMPT, OPERATION, PROTOCOL, TRANSPORT, ERROR_TYPE, STATUS_CODE, RPC_STATUS, OUTCOME)
_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)

OPERATION_DURATION = Metric(
    "mcp.server.operation.duration",
    "s",
    "Time from receiving an MCP request to its result",
    (SERVER, METHOD, TOOL, *_ENDING, CLIENT),
    _SECONDS,
)
CLIENT_DURATION = Metric(
    "mcp.client.operation.duration",
    "s",
    "Time from sending an MCP request to its response",
    (CALLED_SERVER, METHOD, TOOL, *_ENDING),
    _SECONDS,
)
SESSION_DURATION = Metric(
    "mcp.server.session.duration",
    "s",
    "Time that a session lasted, on a revision that has sessions",
    (SERVER, PROTOCOL, TRANSPORT, ERROR_TYPE),
    _SECONDS,
)
CLIENT_SESSION_DURATION = Metric(
    "mcp.client.session.duration",
    "s",
    "Time that a client's session lasted, on a revision that has sessions",
    (CALLED_SERVER, PROTOCOL, TRANSPORT, ERROR_TYPE),
    _SECONDS,
)
RESULT_SIZE = Metric(
    "mcp_otel.result.size",
    "By",
    "Size of a request's result as JSON",
    (SERVER, METHOD, TOOL),
    tuple(4**step for step in range(4, 14)),
)
REPEATED_CALLS = Metric(
    "mcp_otel.repeated_calls",
    "{call}",
    "Tool calls that repeated their caller's last one, or a loop of two or three",
    (SERVER, TOOL),
)
LONG_RUNNING_CALLS = Metric(
    "mcp_otel.long_running_calls",
    "{call}",
    "Tool calls that reported progress or ran as a task, and so were expected to take long",
    (SERVER, TOOL),
)
AUTH_REFUSALS = Metric(
    "mcp_otel.auth.refusals",
    "{request}",
    "HTTP requests that the SDK's authentication refused",
    (SERVER, HTTP_STATUS, AUTH_REASON),
)
LISTED_TOOLS = Metric(
    "mcp_otel.listed_tools",
    "{listing}",
    "Times that a tool was listed to a client",
    (SERVER, TOOL),
)
# This is a counter because a gauge does not outlive a short process.
DEFINITION_SIZE = Metric(
    "mcp_otel.definition.size",
    "By",
    "Bytes of a tool's definition that were listed; divide by the listings for its size",
    (SERVER, TOOL),
)
ARGUMENT_MISTAKES = Metric(
    "mcp_otel.argument_mistakes",
    "{mistake}",
    "Arguments of tool calls that were missing, wrong or unknown",
    (SERVER, TOOL, ARGUMENT, MISTAKE),
)
# This is a counter because a gauge cannot be summed over processes, and stays up if one is killed.
IN_FLIGHT = Metric(
    "mcp_otel.in_flight",
    "s",
    "Time that requests spent in flight, counted as it passes; its rate is how many there are",
    (SERVER, METHOD, TOOL, OVERDUE),
)
# A block that goes on is observed in parts of 5 s, so that the sum's rate is right while it lasts.
LOOP_BLOCKED = Metric(
    "mcp_otel.loop.blocked",
    "s",
    "Time that a request held the event loop, so that nothing else could run",
    (SERVER, METHOD, TOOL),
    _SECONDS[4:10],
)
UPTIME = Metric(
    "mcp_otel.process.uptime",
    "s",
    "Time that processes were alive, counted each minute; its rate is how many there are",
    (SERVER, TRANSPORT),
)
STARTS = Metric(
    "mcp_otel.process.starts",
    "{process}",
    "Processes of a server that started",
    (SERVER, TRANSPORT),
)
STOPS = Metric(
    "mcp_otel.process.stops",
    "{process}",
    "Processes of a server that ended, other than by being killed",
    (SERVER, TRANSPORT, STOP_REASON),
)
ELICITATION_DURATION = Metric(
    "mcp_otel.elicitation.duration",
    "s",
    "Time that a server waited for a person's answer",
    (SERVER, TOOL, ELICITATION_OUTCOME),
    _SECONDS,
)
LOG_RECORDS = Metric(
    "mcp_otel.log.records",
    "{record}",
    "Log records written for the operator",
    (SERVER, TOOL, LEVEL),
)
HANDLED_FAILURES = Metric(
    "mcp_otel.handled_failures",
    "{call}",
    "Requests that logged an error and then reported success",
    (SERVER, METHOD, TOOL),
)
DROPPED = Metric(
    "mcp_otel.dropped",
    "{item}",
    "Lines, records, spans and metric points that were lost",
    (SIGNAL, REASON),
)
BRIDGE_MESSAGES = Metric(
    "mcp_otel.bridge.messages",
    "{message}",
    "Log messages sent to, or withheld from, a client",
    (*_PEER, BRIDGE_OUTCOME),
)
BRIDGE_OPT_INS = Metric(
    "mcp_otel.bridge.opt_ins",
    "{request}",
    "Requests that opted in to log notifications",
    (*_PEER, OPT_IN),
)
DEPRECATED_USES = Metric(
    "mcp_otel.deprecated.uses",
    "{use}",
    "Uses of a protocol feature that revision 2026-07-28 deprecated or removed",
    (*_PEER, FEATURE),
)
LLM_CALLS = Metric(
    "mcp_otel.llm.calls",
    "{call}",
    "Sampling exchanges and provider calls",
    (*_MODEL, LLM_OUTCOME),
)
LLM_DURATION = Metric(
    "mcp_otel.llm.duration",
    "s",
    "Time that a sampling exchange or provider call took",
    _MODEL,
    tuple(0.01 * 2**step for step in range(14)),
)
LLM_TOKENS = Metric(
    "mcp_otel.llm.tokens",
    "{token}",
    "Tokens that a provider reported",
    (*_MODEL, TOKEN_TYPE),
)
LLM_COST = Metric(
    "mcp_otel.llm.cost",
    "{USD}",
    "List price of provider calls, in US dollars",
    _MODEL,
)
LLM_UNPRICED_CALLS = Metric(
    "mcp_otel.llm.unpriced_calls",
    "{call}",
    "Provider calls that may be billed, and whose cost is not known",
    _MODEL,
)
SAMPLING_BY_PROVIDER = Metric(
    "mcp_otel.sampling.provider_answers",
    "{request}",
    "Sampling requests that the server's own provider answered",
    (SERVER, TOOL, PROVIDER_REASON),
)
LLM_FLAGGED_PROMPTS = Metric(
    "mcp_otel.llm.flagged_prompts",
    "{prompt}",
    "Sampling prompts that seem to override instructions or fake a role",
    (SERVER, TOOL),
)

# The host guard. It has names of its own, so that no sum counts an exchange on both sides.
HOST_SPAN = "guard_sampling"
HOST_SERVER = "mcp_otel.host.server"
HOST_OUTCOME = "mcp_otel.host.outcome"
HOST_MODEL = "mcp_otel.host.model"
HOST_FLAGS = "mcp_otel.host.flags"
HOST_EDITED = "mcp_otel.host.edited"
HOST_HOOK = "mcp_otel.host.hook"
HOST_REQUESTS = Metric(
    "mcp_otel.host.sampling_requests",
    "{request}",
    "Sampling requests that a host received",
    (HOST_SERVER, HOST_OUTCOME),
)
HOST_FLAGGED_PROMPTS = Metric(
    "mcp_otel.host.flagged_prompts",
    "{prompt}",
    "Sampling prompts that a host received and that seem to override instructions or fake a role",
    (HOST_SERVER,),
)
