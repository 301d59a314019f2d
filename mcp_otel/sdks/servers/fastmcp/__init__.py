"""fastmcp 2, 3 and 4. Requests are taken at the official low-level server underneath."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import Any

from opentelemetry.trace import INVALID_SPAN_CONTEXT, NonRecordingSpan, NoOpTracer, Span

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.server.outgoing import deprecations, to_client
from mcp_otel.calls.server.tools import catalog
from mcp_otel.core.causes import Cause
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import SdkErrors, Server
from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks import lifespans
from mcp_otel.sdks.servers import mcp
from mcp_otel.sdks.servers.fastmcp import docket_tasks
from mcp_otel.sdks.servers.mcp import session, stdio, translation
from mcp_otel.telemetry.logs.capture.stdlib_records import is_log_handler

SERVER_CLASSES = {"fastmcp.server.server": "FastMCP"}
ERRORS = SdkErrors(
    "fastmcp",
    classes={
        "FastMCPError": Cause.DELIBERATE_ERROR,
        "ToolError": Cause.ERROR_RESULT,
        "NotFoundError": Cause.UNKNOWN_NAME,
        "DisabledError": Cause.UNKNOWN_NAME,
        "AuthorizationError": Cause.BAD_REQUEST,
    },
    phrases={  # fastmcp also uses the phrases of `mcp`, which is always loaded with it.
        "Could not convert arg": Cause.BAD_ARGUMENTS,
        "Invalid arguments": Cause.BAD_ARGUMENTS,
        "Invalid boolean value": Cause.BAD_ARGUMENTS,
        "invalid literal for int": Cause.BAD_ARGUMENTS,
        "could not convert string to float": Cause.BAD_ARGUMENTS,
    },
    quotes_input=r"(Invalid \w+ value for \w+|with base 10|string to float): .*",
)


def attach(server: Any) -> Server | None:
    """Instrument a `FastMCP`, with all that is mounted on it."""
    has_spans = "fastmcp.server.telemetry" in sys.modules  # fastmcp has spans from 3.0.
    is_supported = (
        patches.check(patch_table.FASTMCP_SERVER, server)
        and patches.check(patch_table.FASTMCP_LOG)
        and (not has_spans or patches.check(patch_table.FASTMCP_SPANS))
        and (not mcp.is_v2() or patches.check(patch_table.FASTMCP_ERRORS, server))
    )
    served: Server | None = (
        mcp.installed().attach_low_level(server._mcp_server) if is_supported else None
    )
    if not served:
        return None

    context = sys.modules["fastmcp.server.context"]
    if re.fullmatch(rf"FastMCP|{re.escape(type(server).__name__)}-[0-9a-f]{{4}}", server.name):
        served.given_name = None
    if served.version == getattr(sys.modules["fastmcp"], "__version__", None):
        served.version = None
    served.wraps_messages = hasattr(context, "LogData")  # fastmcp 2.10 sends the bare text.
    _watch_look_ups(server, served)
    docket_tasks.watch(served)
    if hasattr(server, "_lifespan_manager"):  # From 2.13, fastmcp enters the lifespan itself.
        watching = lifespans.watching(served)
        patches.apply(patch_table.FASTMCP_LIFESPAN, server, _lifespan_manager=watching)
    else:
        mcp.watch_lifespan(server._mcp_server, served)
    patches.apply(patch_table.FASTMCP_SERVER, server, run_stdio_async=wrapping(_run_stdio))
    patches.apply(patch_table.FASTMCP_LOG, log=_logging)
    patches.apply(patch_table.FASTMCP_PROGRESS, report_progress=session.noting_progress)
    if mcp.is_v2():
        noting = wrapping(translation.noting_errors)
        patches.apply(patch_table.FASTMCP_ERRORS, server, call_tool=noting)
    if has_spans:
        patches.apply(patch_table.FASTMCP_SPANS, get_tracer=wrapping(_get_tracer))
    if hasattr(context.Context, "sample"):  # fastmcp 4 has no `ctx.sample`.
        patches.apply(patch_table.FASTMCP_SAMPLE, sample=wrapping(_sample))
    if hasattr(context.Context, "sample_step"):
        patches.apply(patch_table.FASTMCP_SAMPLE_STEP, sample_step=wrapping(_sample))
    return served


def _watch_look_ups(server: Any, served: Server) -> None:
    """Learn names from fastmcp's look-ups, as one of our own could start a mounted server."""
    served.fails_unknown_names, served.is_registered = True, lambda kind, name: False
    look_ups = {"get_tool": wrapping(_look_up), "get_prompt": wrapping(_look_up)}
    patches.apply(patch_table.FASTMCP_LOOK_UPS, **look_ups)
    if hasattr(server, "_tool_manager"):
        if patches.apply(patch_table.FASTMCP2_LOOK_UPS, server, **look_ups):
            served.is_registered = partial(_is_in_manager, server)
            served.input_schema = partial(_schema_in_manager, server)
        translation.watch_resources(server, served)
    elif patches.check(patch_table.FASTMCP3_REGISTRY, server):
        served.is_registered = partial(_is_local, server)
        served.declared_resources = partial(_local_resources, server)


def _is_in_manager(server: Any, kind: str, name: str) -> bool:
    return name in (
        server._tool_manager._tools if kind == "tools" else server._prompt_manager._prompts
    )


def _schema_in_manager(server: Any, name: str) -> object:
    return getattr(server._tool_manager._tools.get(name), "parameters", None)


def _is_local(server: Any, kind: str, name: str) -> bool:
    return f"{kind.removesuffix('s')}:{name}@" in server._local_provider._components


def _local_resources(server: Any) -> Iterator[str]:
    for key in list(server._local_provider._components):
        kind, _, name_and_version = key.partition(":")
        if kind in ("resource", "template"):
            yield name_and_version.rpartition("@")[0]


async def _look_up(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    found, call = await wrapped(*args, **kwargs), current.get()
    if found is None or not (args and call):
        return found
    name = str(call.message.params.get("name"))
    is_asked_for = name == args[0]
    # A mounted server is asked for the name without its prefix.
    if call.confirm_name and name.endswith(str(args[0])):
        is_asked_for = True
        call.confirm_name()
    if is_asked_for and call.tool and (schema := getattr(found, "parameters", None)):
        catalog.of(call.server).note_schema(name, schema)
    return found


def _run_stdio(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    stdio.about_to_start()  # fastmcp 2.10 prints its banner to stdout.
    return wrapped(*args, **kwargs)


def _logging(stock: Any) -> Any:
    @wraps(stock)
    async def log(
        self: Any, message: Any, level: Any = None, logger_name: Any = None, extra: Any = None
    ) -> None:
        if call := _call_of(self):
            extra = extra if extra is None or isinstance(extra, Mapping) else {"extra": extra}
            wrapped = call.server.wraps_messages
            caller = sys._getframe().f_back  # A gateway passes on its backend's messages here.
            is_copy = bool(
                caller and is_log_handler(caller.f_code.co_name, caller.f_code.co_filename)
            )
            if is_copy and call.done:  # The backend's connection began in an earlier request.
                call = to_client.successor_of(call)
            await to_client.log(
                call, level, message, logger_name, extra, wrapped=wrapped, is_copy=is_copy
            )
        else:
            more = {} if extra is None else {"extra": extra}
            await stock(self, message, level, logger_name, **more)

    return log


def _call_of(context: Any) -> Call | None:
    if (call := current.get()) and call.task:  # A task's work has no session of its own.
        return call
    with suppress(RuntimeError, ValueError, LookupError):  # There is no session.
        return session.call_of(
            context.session, getattr(context.request_context, "request_id", None)
        )
    return None


async def _sample(wrapped: Any, context: Any, args: Any, kwargs: Any) -> Any:
    """Record that the client has no sampling, which `ctx.sample` finds without the session."""
    try:
        return await wrapped(*args, **kwargs)
    except ValueError as error:
        call = _call_of(context)
        if call and call.client_error is not error and "does not support sampling" in str(error):
            from mcp_otel.calls.sampling import exchanges

            call.note_client_error(error)
            refusal = deprecations.use(call, "sampling")
            exchanges.note_unsupported(call)
            if refusal:
                raise refusal from None
        raise


def _get_tracer(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    call = current.get()
    return _MergingTracer(call.span) if call and not call.done else wrapped(*args, **kwargs)


class _MergingTracer(NoOpTracer):
    """Stands in for fastmcp's server spans, which would repeat ours and quote any name."""

    def __init__(self, ours: Span) -> None:
        self._ours = ours

    @contextmanager
    def start_as_current_span(self, *_: Any, **options: Any) -> Iterator[Span]:  # type: ignore[override]
        span = _AttributeForwarder(self._ours)
        span.set_attributes(options.get("attributes") or {})
        yield span


class _AttributeForwarder(NonRecordingSpan):
    """Copies to our span the attributes that only fastmcp knows, such as the token's scopes."""

    def __init__(self, ours: Span) -> None:
        super().__init__(INVALID_SPAN_CONTEXT)
        self._ours = ours

    def is_recording(self) -> bool:
        return True

    def set_attributes(self, attributes: Any) -> None:
        # Until fastmcp has found the resource, and after a template made it, its key is the URI.
        is_uri = attributes.get("fastmcp.component.type") == "resource"
        for key, value in attributes.items():
            if is_uri and key == "fastmcp.component.key":
                continue
            if key.startswith(("enduser.scope", "fastmcp.component.", "fastmcp.provider.")):
                self._ours.set_attribute(key, clean_name(value))
