"""Patch the private parts of LLM clients and instrumentors, so that their spans are ours."""

import sys
from copy import copy
from functools import cache, partial
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from mcp_otel.llm.tracing.call_tracer import make_span
from mcp_otel.llm.tracing.clients import LLMClient
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.telemetry.span_redaction import RedactingTracer

_CLIENT_CLASSES = ("OpenAI", "AsyncOpenAI", "Anthropic", "AsyncAnthropic")


@cache
def wrap_official_instrumentors() -> None:
    """Count the calls of an official instrumentor that the application switched on itself."""
    register_post_import_hook(_wrap_handler, "opentelemetry.util.genai.handler")


@guarded
def _wrap_handler(_: ModuleType) -> None:
    def start(wrapped: Any, handler: Any, args: Any, kwargs: Any) -> Any:
        # A call that is not attached to the context is a framework's. The client's call comes
        # next, and that one is counted.
        if kwargs.get("_attach_to_context", True):
            _wrap_tracer(handler)
        return wrapped(*args, **kwargs)

    patches.apply(patch_table.GENAI_HANDLER, inference=wrapping(start), embedding=wrapping(start))


@guarded
def _wrap_tracer(handler: Any) -> None:
    tracer = handler._tracer
    if not isinstance(tracer, RedactingTracer):
        handler._tracer = RedactingTracer(lambda: tracer, make_span)


@cache
def wrap_anthropic_tracer() -> bool:
    """Wrap the tracer that anthropic 2 has built in, and return whether this version has one.

    Its span is merged into the instrumentor's, or else counts the call. A client that was given
    its own tracer provider is left alone.
    """
    kind: Any = getattr(sys.modules.get("anthropic._base_client"), "BaseClient", None)
    stock: Any = getattr(kind, "_tracer", None)
    if not (isinstance(stock, property) and hasattr(kind, "open_telemetry")):
        return False

    def tracer(client: Any) -> Any:
        own = stock.__get__(client)
        if own is None or "tracer_provider" in client.open_telemetry:
            return own
        return RedactingTracer(lambda: own, partial(make_span, records_metrics=True))

    return patches.apply(patch_table.ANTHROPIC_TRACER, _tracer=lambda _: property(tracer))


def copy_google_config() -> None:
    """Give Google's instrumentor a copy of the caller's config.

    As of 1.3b0 it wraps the functions in that config again at each call, until the stack overflows.
    """
    patches.apply(patch_table.GOOGLE_CONFIG, _wrapped_config_with_tools=wrapping(_with_a_copy))


def _with_a_copy(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    return wrapped(*args[:1], *map(copy, args[1:]), **kwargs)


def is_traced_by_logfire(client: LLMClient) -> bool:
    """Whether Logfire, which has no instrumentor class, has marked a class of this client."""
    module = sys.modules.get(client.module)
    kinds = (getattr(module, "__dict__", {}).get(name) for name in _CLIENT_CLASSES)
    return any(getattr(kind, "_is_instrumented_by_logfire", False) for kind in kinds)
