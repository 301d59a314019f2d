"""The private hooks into LLM clients and their instrumentors. A test fails if one moves."""

import sys
from copy import copy
from functools import cache
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook, wrap_function_wrapper

from mcp_otel.genai.tracing import CallTracer
from mcp_otel.logs.diagnostics import guarded


@cache
def follow_official_instrumentors() -> None:
    """Count the calls of an official instrumentor that the application switched on itself."""
    register_post_import_hook(_wrap_handler, "opentelemetry.util.genai.handler")


@guarded
def _wrap_handler(module: ModuleType) -> None:
    def start(wrapped: Any, handler: Any, args: Any, kwargs: Any) -> Any:
        # A call that stays out of the context is a framework's, and the client's own follows it.
        if kwargs.get("_attach_to_context", True):
            _follow(handler)
        return wrapped(*args, **kwargs)

    for method in ("inference", "embedding"):
        if hasattr(module.TelemetryHandler, method):
            wrap_function_wrapper(module.TelemetryHandler, method, start)


@guarded
def _follow(handler: Any) -> None:
    tracer = handler._tracer
    if not isinstance(tracer, CallTracer):
        handler._tracer = CallTracer(lambda: tracer)


@cache
def follow_anthropic() -> bool:
    """anthropic 2 traces itself. Merge its span into the instrumentor's, or else count by it.

    Return whether this version does. A client with a provider of its own is left alone.
    """
    kind: Any = getattr(sys.modules.get("anthropic._base_client"), "BaseClient", None)
    stock: Any = getattr(kind, "_tracer", None)
    if not (isinstance(stock, property) and hasattr(kind, "open_telemetry")):
        return False

    def tracer(client: Any) -> Any:
        own = stock.__get__(client)
        if own is None or "tracer_provider" in client.open_telemetry:
            return own
        return CallTracer(lambda: own, measures=True)

    kind._tracer = property(tracer)
    return True


def protect_google_config() -> None:
    """The instrumentor (1.3b0) wraps the functions in the caller's config, again at each call.

    A config that is used many times would get ever more spans, then overflow the stack.
    """

    def with_a_copy(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return wrapped(*args[:1], *map(copy, args[1:]), **kwargs)

    module = sys.modules.get("opentelemetry.instrumentation.google_genai.generate_content")
    if module and hasattr(module, "_wrapped_config_with_tools"):
        wrap_function_wrapper(module, "_wrapped_config_with_tools", with_a_copy)
