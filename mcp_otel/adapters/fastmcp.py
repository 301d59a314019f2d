"""fastmcp 2, 3 and 4. Requests are taken at the official low-level server underneath."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial, wraps
from importlib import import_module
from typing import Any

from opentelemetry.trace import INVALID_SPAN_CONTEXT, NonRecordingSpan, NoOpTracer, Span
from wrapt import wrap_function_wrapper

from mcp_otel.adapters import hooks, official, session, stdio
from mcp_otel.adapters.hooks import require
from mcp_otel.core.request import Request, Server, current
from mcp_otel.redact.values import clean_name
from mcp_otel.server import deprecations

_context: Any = import_module("fastmcp.server.context")


def attach(server: Any) -> Server:
    """Instrument a `FastMCP`, with all that is mounted on it."""
    require(server, "_mcp_server", "get_tool", "get_prompt", "run_stdio_async")
    require(_context, "Context.log(message, level, logger_name)")
    telemetry = sys.modules.get("fastmcp.server.telemetry")  # From 3.0.
    if telemetry:
        require(telemetry, "get_tracer")
    served: Server = import_module(f"{__package__}.{official()}").attach_low_level(
        server._mcp_server
    )
    if not served.has:
        if re.fullmatch(rf"FastMCP|{re.escape(type(server).__name__)}-[0-9a-f]{{4}}", server.name):
            served.given_name = None
        served.has = partial(_has, server)
        served.wraps_messages = hasattr(_context, "LogData")  # Before 2.11 it sent the bare text.
        if official() == "mcp2":
            hooks.watch_errors(server, "call_tool")
        wrap_function_wrapper(server, "run_stdio_async", _run_stdio)
        _patch_process(telemetry)
    return served


async def _has(server: Any, kind: str, name: str) -> bool:
    """These look through mounted servers and run no middleware. In 2.x a miss raises."""
    return await (server.get_tool if kind == "tools" else server.get_prompt)(name) is not None


def _run_stdio(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    stdio.about_to_start()  # 2.10 prints its banner to stdout.
    return wrapped(*args, **kwargs)


@cache
def _patch_process(telemetry: Any) -> None:
    stock_log = _context.Context.log

    @wraps(stock_log)
    async def log(
        self: Any, message: Any, level: Any = None, logger_name: Any = None, extra: Any = None
    ) -> None:
        if request := _request_of(self):
            extra = extra if extra is None or isinstance(extra, Mapping) else {"extra": extra}
            wrapped = request.server.wraps_messages
            await session.log(request, level, message, logger_name, extra, wrapped=wrapped)
        else:
            await stock_log(
                self, message, level, logger_name, **({} if extra is None else {"extra": extra})
            )

    _context.Context.log = log
    for method in ("sample", "sample_step"):
        if hasattr(_context.Context, method):
            wrap_function_wrapper(_context.Context, method, _sample)
    if telemetry:
        wrap_function_wrapper(telemetry, "get_tracer", _get_tracer)


def _request_of(context: Any) -> Request | None:
    with suppress(RuntimeError, ValueError, LookupError):  # There is no session.
        return session.request_of(
            context.session, getattr(context.request_context, "request_id", None)
        )
    return None


async def _sample(wrapped: Any, context: Any, args: Any, kwargs: Any) -> Any:
    """`ctx.sample` gives up on a client without sampling before it reaches the session."""
    try:
        return await wrapped(*args, **kwargs)
    except ValueError as error:
        request = _request_of(context)
        if request and request.caught is not error and "does not support sampling" in str(error):
            from mcp_otel.sampling import exchanges

            request.caught = error
            refusal = deprecations.use(request, "sampling")
            exchanges.note_unsupported(request)
            if refusal:
                raise refusal from None
        raise


def _get_tracer(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    request = current.get()
    return _Merging(request.span) if request and not request.done else wrapped(*args, **kwargs)


class _Merging(NoOpTracer):
    """Stands in for fastmcp's server spans, which would repeat ours and quote any name."""

    def __init__(self, ours: Span) -> None:
        self._ours = ours

    @contextmanager
    def start_as_current_span(self, *_: Any, **options: Any) -> Iterator[Span]:  # type: ignore[override]
        span = _Attributes(self._ours)
        span.set_attributes(options.get("attributes") or {})
        yield span


class _Attributes(NonRecordingSpan):
    """Passes on what only fastmcp knows, such as the authenticated user."""

    def __init__(self, ours: Span) -> None:
        super().__init__(INVALID_SPAN_CONTEXT)
        self._ours = ours

    def is_recording(self) -> bool:
        return True

    def set_attributes(self, attributes: Any) -> None:
        for key, value in attributes.items():
            if key.startswith(("enduser.", "fastmcp.component.", "fastmcp.provider.")):
                self._ours.set_attribute(key, clean_name(value))
