"""Every name of another package that we replace, and every private one that we rely on.

A row is `module:attribute.path(leading, parameters)`. The module `self` stands for the instance
that the feature is applied to. `patches` checks all rows of a feature before it changes any.
If upstream has moved one of the names, that feature is skipped with one warning.
"""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Feature:
    """A set of names that only work together. `loss` completes "X is not supported, so ..."."""

    package: str
    loss: str
    patched: tuple[str, ...] = ()
    used: tuple[str, ...] = ()


UNCHECKED = (
    "_blake2:blake2b",
    "_thread:start_new_thread",
    "_winapi:DuplicateHandle",
    "sys:_getframe",
    "sys:_current_frames",
    "asyncio:_get_running_loop",
    "asyncio.events:Handle._run",
    "concurrent.futures.thread:_WorkItem",
    "anyio._backends._asyncio:WorkerThread._run_job",
    "trio._threads:to_thread_run_sync",
    "_frozen_importlib:_find_and_load",
    "importlib._bootstrap:_find_and_load",
    "logging:Formatter._fmt",
    "logging:_lock",
    "_pytest.logging:catching_logs",
    "opentelemetry._logs:get_logger_provider",
    "opentelemetry.metrics._internal.instrument:_ProxyAsynchronousInstrument._callbacks",
    "opentelemetry.instrumentation.instrumentor:BaseInstrumentor._instance",
    "opentelemetry.util.genai.handler:TelemetryHandler.inference(_attach_to_context)",
    "openai:OpenAI._is_instrumented_by_logfire",
    "structlog:BoundLoggerBase._logger",
)
"""These names are not checked at run time. Each is a lasting part of Python or structlog, or is
absent in some normal set-ups, which the code that reads it allows for."""

# Python.
EXIT_AND_EXEC = Feature(
    "Python", "os._exit and os.exec lose what is queued", ("os:_exit", "os:execv", "os:execve")
)
SIGNALS = Feature(
    "Python", "a signal loses what is queued", ("_signal:signal", "_signal:getsignal")
)
ENVIRONMENT_VIEW = Feature(  # In force only for the length of `environment.seen_as`.
    "Python",
    "libraries read mistyped OTEL_* variables as they are",
    ("os:_Environ.__getitem__", "os:_Environ.__setitem__", "os:_Environ.__iter__"),
)
LOG_SUPPRESSION = Feature(
    "Python", "exporters log for themselves", ("logging:Logger.handle(record)",)
)
PRINTED_LINES = Feature(  # `self` is `sys.stdout` or `sys.stderr`.
    "Python", "lines that a log handler prints are neither masked nor exported", ("self:write",)
)
STDLIB_LOGGING = Feature(
    "Python",
    "stdlib logging stays as it is",
    (
        "logging:Logger.getEffectiveLevel",
        "logging:Logger.callHandlers(record)",
        "logging:Handler.handle(record)",
    ),
)
STDLIB_HELD_LINES = Feature(
    "Python",
    "MCP_OTEL_DEBUG_ON_FAILURE holds no stdlib lines",
    ("logging:Logger.isEnabledFor(level)",),
    ("logging:Logger.debug(msg, args, kwargs)",),
)

# structlog.
STRUCTLOG_LINES = Feature(
    "structlog",
    "its lines are neither masked nor exported",
    (
        "structlog:BoundLoggerBase._process_event(method_name, event, event_kw)",
        "structlog:BoundLoggerBase._proxy_to_logger(method_name, event)",
    ),
    ("structlog._output:stdout",),
)
STRUCTLOG_LOGGER = Feature(  # `self` is a bound logger that prints.
    "structlog",
    STRUCTLOG_LINES.loss,
    used=("self:_logger._file", "self:_context", "self:_processors"),
)
BOUND_VARIABLES = Feature(
    "structlog",
    "a failure's record may lack variables that the tool bound",
    ("structlog.contextvars:_CONTEXT_VARS",),
    ("structlog.contextvars:STRUCTLOG_KEY_PREFIX",),
)

# loguru.
_SINKS = "loguru._simple_sinks"
LOGURU_LINES = Feature(
    "loguru",
    "its lines are neither masked nor exported",
    (
        "loguru._logger:Logger._log(level, from_decorator, options)",
        "loguru._handler:Handler.emit(record)",
        *(f"{_SINKS}:{kind}Sink.write(message)" for kind in ("Stream", "Callable", "Standard")),
        f"{_SINKS}:AsyncSink.write(message)",
    ),
    ("loguru._handler:Handler.levelno",),
)
LOGURU_COROUTINE = Feature(
    "loguru", "a coroutine sink's lines are neither masked nor exported", used=("self:_function",)
)
LOGURU_HANDLER = Feature("loguru", LOGURU_LINES.loss, used=("self:_sink", "self:_enqueue"))
_FIELDS_LEFT_OUT = "a line's fields may be left out"
LOGURU_STREAM = Feature("loguru", _FIELDS_LEFT_OUT, used=("self:_stream",))
LOGURU_FUNCTION = Feature("loguru", _FIELDS_LEFT_OUT, used=("self:_function",))
LOGURU_FILE = Feature("loguru", "a sink at /dev/stderr is not exported", used=("self:_file",))

# OpenTelemetry.
SET_METERS, SET_LOGGERS = "_METER_PROVIDER", "_LOGGER_PROVIDER"
"""The API's globals for the providers that were set. Without them, the look-up is only slower."""
GLOBAL_TRACES = Feature(
    "opentelemetry-api",
    "other libraries' spans are not exported",
    ("opentelemetry.trace:_TRACER_PROVIDER",),
)
GLOBAL_METRICS = Feature(
    "opentelemetry-api",
    "other libraries' metrics are not exported",
    used=("self:_instruments", "self:on_set_meter_provider"),
)
WANTED_METERS = Feature(
    "opentelemetry-api",
    "other libraries' metrics may not be exported",
    ("self:get_meter",),
    ("self:_meters",),
)
GLOBAL_LOGS = Feature(  # `self` is the logs API's `_internal` module, which has two spellings.
    "opentelemetry-api",
    "records made with the logs API are not kept or exported",
    ("self:ProxyLogger._logger",),
    (f"self:{SET_LOGGERS}",),
)
COPIED_LOGS = Feature(  # `self` is the logs SDK's `_internal` module.
    "opentelemetry-sdk",
    "records that go to the application's logger provider are not in the history",
    ("self:Logger.emit",),
)
UNTRACED_EXPORT = Feature(
    "opentelemetry-api",
    "an instrumented HTTP client may trace the export itself",
    used=("opentelemetry.context:_SUPPRESS_INSTRUMENTATION_KEY",),
)

# mcp, both major versions.
UNTOUCHED = "the server runs untouched"
MCP_SESSION = Feature(
    "mcp",
    UNTOUCHED,
    (
        "mcp.server.session:ServerSession.send_log_message(level, data, logger)",
        "mcp.server.session:ServerSession.send_request(request)",
    ),
)
_UNSEEN_TASK = "a task's notifications are neither recorded nor checked for sampling"
MCP_NOTIFICATIONS = Feature(
    "mcp",
    _UNSEEN_TASK,
    ("mcp.server.session:ServerSession.send_notification(notification)",),
)
MCP2_CUSTOM_NOTIFICATIONS = Feature(
    "mcp", _UNSEEN_TASK, ("mcp.server.session:ServerSession.notify(method, params)",)
)
_UNSEEN_PROGRESS = "a long request that reports progress may count as hung"
MCP1_PROGRESS = Feature(
    "mcp", _UNSEEN_PROGRESS, ("mcp.server.fastmcp:Context.report_progress(progress)",)
)
MCP2_PROGRESS = Feature(
    "mcp", _UNSEEN_PROGRESS, ("mcp.server.session:ServerSession.report_progress(progress)",)
)
FASTMCP_PROGRESS = Feature(
    "fastmcp", _UNSEEN_PROGRESS, ("fastmcp:Context.report_progress(progress)",)
)
_UNSEEN_START = "a start that fails in the lifespan is not recorded"
MCP_LIFESPAN = Feature("mcp", _UNSEEN_START, ("self:lifespan",))
MCP_REGISTRIES = Feature(
    "mcp", UNTOUCHED, used=("self:_tool_manager.get_tool", "self:_prompt_manager.get_prompt")
)
MCP_RESOURCES = Feature(
    "mcp",
    "a resource is not named until a client has listed it",
    used=("self:_resource_manager._resources", "self:_resource_manager._templates"),
)
MCP_STREAMS = Feature(
    "mcp",
    "a request that it turns away itself goes unrecorded",
    ("self:run(read_stream, write_stream)",),
)
_MANAGER = "mcp.server.streamable_http_manager:StreamableHTTPSessionManager"
_HTTP_LOSS = "an HTTP request that it turns away itself goes unrecorded"
MCP_HTTP = Feature("mcp", _HTTP_LOSS, (f"{_MANAGER}.handle_request(scope, receive, send)",))
MCP_PRIVATE_HTTP = Feature(
    "mcp", _HTTP_LOSS, (f"{_MANAGER}._handle_request(scope, receive, send)",)
)
_REQUIRE_AUTH = "RequireAuthMiddleware.__call__(scope, receive, send)"
_AUTH_LOSS = "requests that its authentication refuses go unrecorded"
MCP_AUTHENTICATION = Feature(
    "mcp", _AUTH_LOSS, (f"mcp.server.auth.middleware.bearer_auth:{_REQUIRE_AUTH}",)
)
FASTMCP_AUTHENTICATION = Feature(
    "fastmcp", _AUTH_LOSS, (f"fastmcp.server.auth.middleware:{_REQUIRE_AUTH}",)
)
MCP_SSE = Feature(
    "mcp",
    "a request over SSE is not tied to its HTTP span",
    ("mcp.server.sse:SseServerTransport.handle_post_message(scope)",),
)
_UNGUARDED = "stdout is not guarded"
_NO_FALLBACK = "code that checks the client's capabilities gets no sampling or roots in its place"

# mcp 1.x.
MCP1_HIGH_LEVEL = Feature("mcp", UNTOUCHED, used=("self:_mcp_server",))
MCP1_SERVER = Feature(
    "mcp",
    UNTOUCHED,
    (
        "self:run(read_stream, write_stream)",
        "self:_handle_request(message, req, session)",
        "self:_make_error_result",
    ),
    ("self:request_handlers.get", "mcp.shared.version:SUPPORTED_PROTOCOL_VERSIONS"),
)
MCP1_HANDSHAKE = Feature(
    "mcp", UNTOUCHED, ("mcp.server.session:ServerSession._received_request(responder)",)
)
MCP1_CAPABILITIES = Feature("mcp", _NO_FALLBACK, used=("self:_client_params",))  # We assign it.
MCP1_RUN_OPTIONS = Feature(
    "mcp", "sessions and handshakes go unrecorded", used=("self:_init_options",)
)
MCP1_STDIO = Feature("mcp", _UNGUARDED, ("mcp.server.stdio:TextIOWrapper",))
MCP1_TASKS = Feature(
    "mcp",
    "a task is known only by what its polls show",
    (
        "mcp.server.experimental.request_context:Experimental.run_task(work)",
        "mcp.server.experimental.task_context:ServerTaskContext.elicit",
    ),
)
_TASK_CONTEXT = "mcp.server.experimental.task_context:ServerTaskContext"
MCP1_TASK_SAMPLING = Feature(
    "mcp",
    "the sampling policy does not apply to a task",
    (
        f"{_TASK_CONTEXT}.create_message(messages)",
        f"{_TASK_CONTEXT}.create_message_as_task(messages)",
        "mcp.server.session:ServerSession.send_message(message)",
    ),
)
MCP1_TASK_SESSION = Feature(
    "mcp", "the sampling policy applies to a task only under run_task", used=("self:_session",)
)

# mcp 2.x.
MCP2_HIGH_LEVEL = Feature("mcp", UNTOUCHED, ("self:call_tool",), ("self:_lowlevel_server",))
_CONTEXT = "mcp.server.mcpserver:Context"
MCP2_CONTEXT = Feature(
    "mcp",
    UNTOUCHED,
    (
        f"{_CONTEXT}.log(level, data)",
        *(f"{_CONTEXT}.{level}(data)" for level in ("debug", "info", "warning", "error")),
    ),
)
MCP2_CONTEXT_STATE = Feature(
    "mcp", UNTOUCHED, used=("self:_request_context", "self:__pydantic_private__")
)
MCP2_SERVER = Feature(  # We put a middleware first in its list, in place of the SDK's span.
    "mcp",
    UNTOUCHED,
    used=(
        "self:middleware.insert",
        "self:get_request_handler(method)",
        "self:add_request_handler(method, params_type, handler)",
        "self:_request_handlers",
        "mcp.server._otel:OpenTelemetryMiddleware",
        "mcp_types.methods:SPEC_CLIENT_METHODS",
        "mcp_types.version:HANDSHAKE_PROTOCOL_VERSIONS",
    ),
)
MCP2_CONNECTION = Feature(
    "mcp",
    "sessions are not told apart",
    used=("self:_connection.state", "self:_connection.exit_stack"),
)
MCP2_CAPABILITIES = Feature(  # We assign them.
    "mcp",
    _NO_FALLBACK,
    used=("self:_connection.client_params", "self:_connection.client_capabilities"),
)
MCP2_STDIO = Feature("mcp", _UNGUARDED, ("mcp.server.stdio:_claim_fd(fd, stream)",))
MCP2_RUNNING_STDIO = Feature(
    "mcp",
    "stdout is not guarded for a server that is built inside its transport",
    used=("mcp.server.stdio:_claims",),
)
MCP2_END_OF_INPUT = Feature(
    "mcp",
    "telemetry is sent at exit rather than at the end of input",
    ("mcp.server.stdio:_UnownedTextWrapper",),
)

# fastmcp.
FASTMCP_SERVER = Feature("fastmcp", UNTOUCHED, ("self:run_stdio_async",), ("self:_mcp_server",))
FASTMCP_LIFESPAN = Feature("fastmcp", _UNSEEN_START, ("self:_lifespan_manager",))
FASTMCP_ERRORS = Feature("fastmcp", UNTOUCHED, ("self:call_tool",))
FASTMCP_LOG = Feature(
    "fastmcp", UNTOUCHED, ("fastmcp.server.context:Context.log(message, level, logger_name)",)
)
FASTMCP_SPANS = Feature("fastmcp", UNTOUCHED, ("fastmcp.server.telemetry:get_tracer",))
_LATE_NAMES = "a tool is named only once a call of it has succeeded"
FASTMCP_LOOK_UPS = Feature(
    "fastmcp",
    _LATE_NAMES,
    ("fastmcp.server.server:FastMCP.get_tool", "fastmcp.server.server:FastMCP.get_prompt"),
)
FASTMCP2_LOOK_UPS = Feature(
    "fastmcp",
    _LATE_NAMES,
    ("self:_tool_manager.get_tool", "self:_prompt_manager.get_prompt"),
    ("self:_tool_manager._tools", "self:_prompt_manager._prompts"),
)
FASTMCP3_REGISTRY = Feature("fastmcp", _LATE_NAMES, used=("self:_local_provider._components",))
_UNSUPPORTED = "sampling that the client does not offer goes unrecorded"
FASTMCP_SAMPLE = Feature("fastmcp", _UNSUPPORTED, ("fastmcp.server.context:Context.sample",))
FASTMCP_SAMPLE_STEP = Feature(
    "fastmcp", _UNSUPPORTED, ("fastmcp.server.context:Context.sample_step",)
)
DOCKET_TASKS = Feature(
    "pydocket",
    "a task is known only by what its polls show",
    ("docket.docket:Docket.register(function)", "docket.docket:Docket.add(function)"),
    ("docket.dependencies:current_execution",),
)
FASTMCP3_TASKS = Feature(
    "fastmcp",
    "a task's wait for a person counts as its latency",
    (
        "fastmcp.server.tasks.elicitation:elicit_for_task",
        "fastmcp.server.tasks.elicitation:relay_elicitation",
    ),
)
FASTMCP4_TASKS = Feature(
    "fastmcp-tasks",
    "a task that crashes counts as one that failed on purpose",
    (
        "fastmcp_tasks.input_loop:_error_result(tool_name, exc)",
        "fastmcp_tasks.input_loop:store_outstanding",
    ),
)

# MCP clients.
_NO_CLIENT_SPANS = "the requests of its client are not recorded"
_CLIENT = "mcp.client.session:ClientSession"
MCP1_CLIENT = Feature(
    "mcp",
    _NO_CLIENT_SPANS,
    (
        "mcp.shared.session:BaseSession.send_request(request)",
        "mcp.shared.session:BaseSession.__aexit__",
        f"{_CLIENT}._received_request(responder)",
    ),
)
MCP1_REQUEST_IDS = Feature(
    "mcp", "its client's spans have no request id", used=("self:_request_id",)
)
MCP2_CLIENT = Feature(
    "mcp",
    _NO_CLIENT_SPANS,
    ("mcp.shared._otel:_tracer", f"{_CLIENT}.__aexit__", f"{_CLIENT}.dispatch_input_request(ctx)"),
    (f"{_CLIENT}.server_info", f"{_CLIENT}.protocol_version"),
)
MCP2_CLIENT_MIDDLEWARE = Feature(
    "mcp", _NO_CLIENT_SPANS, (f"{_CLIENT}._run_middleware(method, params)",)
)
MCP2_CLIENT_SUBSCRIPTIONS = Feature(
    "mcp",
    "its client's span misses the end of a subscription",
    (f"{_CLIENT}._intercept_notification(method, params)",),
)
MCP2_CLIENT_ENTRY = Feature("mcp", _NO_CLIENT_SPANS, (f"{_CLIENT}.__aenter__",))
MCP2_CLIENT_DISPATCHER = Feature(
    "mcp", _NO_CLIENT_SPANS, ("self:_dispatcher.send_raw_request(method, params)",)
)
_NO_TRANSPORT = "its client's spans do not name the transport"
CLIENT_TRANSPORT = Feature("mcp", _NO_TRANSPORT, (f"{_CLIENT}.__init__",))
CLIENT_STDIO = Feature(
    "mcp", _NO_TRANSPORT, ("mcp.client.stdio:_create_platform_compatible_process",)
)
CLIENT_SSE = Feature("mcp", _NO_TRANSPORT, ("mcp.client.sse:remove_request_params(url)",))
CLIENT_HTTP = Feature(
    "mcp", _NO_TRANSPORT, ("mcp.client.streamable_http:StreamableHTTPTransport.__init__",)
)
CLIENT_UNDER_RUN = Feature("mcp", _NO_CLIENT_SPANS, (f"{_CLIENT}.__init__",))
FASTMCP_CLIENT_SPANS = Feature(
    "fastmcp", "its client's spans repeat ours", ("fastmcp.client.telemetry:get_tracer",)
)

# LLM clients and their instrumentors.
INSTRUMENTOR_SWITCH = Feature(
    "opentelemetry-instrumentation",
    "the application cannot switch on an instrumentor that we have on",
    ("self:instrument",),
)
_HANDLER = "opentelemetry.util.genai.handler:TelemetryHandler"
GENAI_HANDLER = Feature(
    "opentelemetry-util-genai",
    "calls that the application's own instrumentor traces are not counted",
    (f"{_HANDLER}.inference", f"{_HANDLER}.embedding"),
)
ANTHROPIC_TRACER = Feature(
    "anthropic", "its own spans repeat ours", ("anthropic._base_client:BaseClient._tracer",)
)
_GOOGLE = "opentelemetry.instrumentation.google_genai"
GOOGLE_CONFIG = Feature(
    "opentelemetry-instrumentation-google-genai",
    "it may change a config that calls share",
    (f"{_GOOGLE}.generate_content:_wrapped_config_with_tools",),
)
_PRICED_BY_TOKENS_ONLY = "its calls are priced from their token counts alone"
OPENAI_REPLIES, ANTHROPIC_REPLIES = (
    Feature(
        client,
        _PRICED_BY_TOKENS_ONLY,
        (
            f"{client}._base_client:BaseClient._build_request",
            f"{client}._base_client:BaseClient._process_response_data(data, cast_to, response)",
            f"{client}._base_client:SyncAPIClient._process_response(cast_to, options, response)",
            f"{client}._base_client:AsyncAPIClient._process_response(cast_to, options, response)",
            f"{client}._base_client:SyncAPIClient._sleep_for_retry",
            f"{client}._base_client:AsyncAPIClient._sleep_for_retry",
        ),
    )
    for client in ("openai", "anthropic")
)
GOOGLE_REPLIES = Feature(
    "opentelemetry-instrumentation-google-genai",
    _PRICED_BY_TOKENS_ONLY,
    (f"{_GOOGLE}.generate_content:_apply_response_attributes(response, finish_reasons)",),
)
GOOGLE_THOUGHTS = Feature(
    "opentelemetry-instrumentation-google-genai",
    "an interaction's thoughts, tier and hosted tools may be left out of its cost",
    (f"{_GOOGLE}.interactions:_apply_interaction_response_attributes",),
)
