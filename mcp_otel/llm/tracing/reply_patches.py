"""Patch the clients to pass each response's usage to its call's span. No request is changed."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary, ref

from opentelemetry import trace

from mcp_otel.llm import failures
from mcp_otel.llm.money.replies import UNPRICED, WEB_SEARCHES, ProviderReply, google_tier
from mcp_otel.llm.tracing.call_span import CallSpan
from mcp_otel.llm.tracing.clients import ANTHROPIC, GOOGLE, OPENAI, LLMClient
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import Replace, patches, wrapping

_REPLIES = {OPENAI: patch_table.OPENAI_REPLIES, ANTHROPIC: patch_table.ANTHROPIC_REPLIES}

_by_request: WeakKeyDictionary[Any, ProviderReply] = WeakKeyDictionary()
"""Replies are found by HTTP request, because a stream is read when its span is not current."""


def install(client: LLMClient) -> None:
    """Read the usage of this client's responses from now on."""
    if client is GOOGLE:
        patches.apply(patch_table.GOOGLE_REPLIES, _apply_response_attributes=_after(_read_google))
        read = _after(_read_google_interaction)
        patches.apply(patch_table.GOOGLE_THOUGHTS, _apply_interaction_response_attributes=read)
        return

    def attach_reply(request: Any, sender: Any, *_: Any, **__: Any) -> None:
        call = trace.get_current_span()
        if isinstance(call, CallSpan) and call.is_billed and call.is_recording():
            call.reply = _by_request[request] = ProviderReply(client.module, sender.base_url.path)

    patches.apply(
        _REPLIES[client],
        _build_request=_after(attach_reply),
        _process_response=_before(_note_response),
        _process_response_data=_before(_read),
        _sleep_for_retry=_before(_note_retry),
    )


def _after(observe: Callable[..., None]) -> Replace:
    """Call `observe` with what the stock function returned, and with its arguments."""
    observe = guarded(observe)

    def wrapper(stock: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = stock(*args, **kwargs)
        observe(result, instance, *args, **kwargs)
        return result

    return wrapping(wrapper)


def _before(observe: Callable[..., None]) -> Replace:
    """Call `observe` before the stock function, which may raise on an answer that is billed."""
    observe = guarded(observe)

    def wrapper(stock: Any, _: Any, args: Any, kwargs: Any) -> Any:
        observe(*args, **kwargs)
        return stock(*args, **kwargs)

    return wrapping(wrapper)


def _note_retry(*_: Any, **__: Any) -> None:
    """Note a failed attempt that may be billed. The client is still handling its exception."""
    call = trace.get_current_span()
    if isinstance(call, CallSpan) and failures.may_be_billed(sys.exception()):
        call.has_unreported_rounds = True


def _note_response(*_: Any, response: Any, **__: Any) -> None:
    if response.is_success and (reply := _by_request.get(response.request)):
        reply.response = ref(response)


def _read(*_: Any, data: object, response: Any, **__: Any) -> None:
    if reply := _by_request.get(response.request):
        reply.read(data)


def _read_google(_: None, __: None, response: Any, finish_reasons: Any, invocation: Any) -> None:
    """Read a response of `generate_content`, or one chunk of its stream."""
    usage, call = response.usage_metadata, invocation.span
    if not isinstance(call, CallSpan):
        return
    reply = call.reply = call.reply or ProviderReply("google", has_arrived=True)
    reply.model = response.model_version or reply.model
    if usage and usage.prompt_token_count:
        reply.usage = usage.model_dump(mode="json", by_alias=True, exclude_none=True)
        # What Google's own tools fetched is billed as input, and the instrumentor leaves it out.
        invocation.input_tokens = usage.prompt_token_count + (
            usage.tool_use_prompt_token_count or 0
        )
    headers = getattr(response.sdk_http_response, "headers", None) or {}
    tier = reply.usage.get("serviceTier") or headers.get("x-gemini-service-tier")
    reply.tier = google_tier(tier, reply.usage.get("trafficType"))
    for candidate in response.candidates or ():
        if grounding := candidate.grounding_metadata:
            reply.extras |= _grounding_fees(grounding.model_dump(exclude_none=True))


def _read_google_interaction(
    _: None, __: None, response: Any, invocation: Any, *args: Any, **kwargs: Any
) -> None:
    """Add the billed thoughts, tier and hosted tools that the instrumentor (1.3b0) leaves out."""
    usage = response.usage.model_dump(exclude_none=True) if response.usage else {}
    if thoughts := usage.get("total_thought_tokens"):
        invocation.output_tokens = usage.get("total_output_tokens", 0) + thoughts
    if fetched := usage.get("total_tool_use_tokens"):
        invocation.input_tokens = usage.get("total_input_tokens", 0) + fetched
    reply = ProviderReply("google", tier=getattr(response, "service_tier", None), has_arrived=True)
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


def _grounding_fees(grounding: dict[str, Any]) -> Counter[str]:
    queries = [*grounding.get("web_search_queries", ()), *grounding.get("image_search_queries", ())]
    sources = {source for chunk in grounding.get("grounding_chunks", ()) for source in chunk}
    has_others = bool(sources - {"web", "image"} or grounding.get("retrieval_queries"))
    return Counter({WEB_SEARCHES: len(set(queries) - {""}), UNPRICED: int(has_others)})
