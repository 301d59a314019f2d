"""The private hooks into LLM clients and their instrumentors."""

import sys
from copy import copy
from functools import cache, partial
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from mcp_otel.llm.replies import UNPRICED, WEB_SEARCHES, Reply
from mcp_otel.llm.tracing.call_span import CallSpan
from mcp_otel.llm.tracing.call_tracer import make_span
from mcp_otel.llm.tracing.clients import Client
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.telemetry.span_redaction import RedactingTracer

_CLIENT_CLASSES = ("OpenAI", "AsyncOpenAI", "Anthropic", "AsyncAnthropic")


@cache
def follow_official_instrumentors() -> None:
    """Count the calls of an official instrumentor that the application switched on itself."""
    register_post_import_hook(_wrap_handler, "opentelemetry.util.genai.handler")


@guarded
def _wrap_handler(_: ModuleType) -> None:
    def start(wrapped: Any, handler: Any, args: Any, kwargs: Any) -> Any:
        # A call that stays out of the context is a framework's, and the client's own follows it.
        if kwargs.get("_attach_to_context", True):
            _follow(handler)
        return wrapped(*args, **kwargs)

    patches.apply(patch_table.GENAI_HANDLER, inference=wrapping(start), embedding=wrapping(start))


@guarded
def _follow(handler: Any) -> None:
    tracer = handler._tracer
    if not isinstance(tracer, RedactingTracer):
        handler._tracer = RedactingTracer(lambda: tracer, make_span)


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
        return RedactingTracer(lambda: own, partial(make_span, measures=True))

    return patches.apply(patch_table.ANTHROPIC_TRACER, _tracer=lambda _: property(tracer))


def mend_google() -> None:
    """Work round two faults of Google's instrumentor, as of 1.3b0."""
    patches.apply(patch_table.GOOGLE_CONFIG, _wrapped_config_with_tools=wrapping(_with_a_copy))
    usage = wrapping(_with_all_usage)
    patches.apply(patch_table.GOOGLE_THOUGHTS, _apply_interaction_response_attributes=usage)


def _with_a_copy(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """It wraps the functions in the caller's config at each call, until the stack overflows."""
    return wrapped(*args[:1], *map(copy, args[1:]), **kwargs)


def _with_all_usage(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """It leaves out an interaction's thoughts, tier and hosted tools, which are billed."""
    result = wrapped(*args, **kwargs)
    _add_usage(*args[:2])
    return result


@guarded
def _add_usage(response: Any, invocation: Any) -> None:
    usage = response.usage.model_dump(exclude_none=True) if response.usage else {}
    if thoughts := usage.get("total_thought_tokens"):
        invocation.output_tokens = usage.get("total_output_tokens", 0) + thoughts
    if fetched := usage.get("total_tool_use_tokens"):
        invocation.input_tokens = usage.get("total_input_tokens", 0) + fetched
    reply = Reply("google", tier=getattr(response, "service_tier", None), has_arrived=True)
    for tool in usage.get("grounding_tool_count", ()):
        unit = WEB_SEARCHES if tool.get("type") == "google_search" else UNPRICED
        reply.extras[unit] += tool.get("count", 1)
    for part in usage.get("output_tokens_by_modality", ()):
        if part.get("modality") == "video":
            reply.extras["output_video_tokens"] += part.get("tokens", 0)
    if any(count for key, count in usage.items() if key.endswith("_seconds")):
        reply.extras[UNPRICED] += 1
    if isinstance(invocation.span, CallSpan):
        invocation.span.reply = reply


def is_traced_by_logfire(client: Client) -> bool:
    """Logfire has no instrumentor class. It marks the client class that it patches."""
    module = sys.modules.get(client.module)
    kinds = (getattr(module, "__dict__", {}).get(name) for name in _CLIENT_CLASSES)
    return any(getattr(kind, "_is_instrumented_by_logfire", False) for kind in kinds)
