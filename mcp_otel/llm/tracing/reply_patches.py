"""Hand each response's own usage to the span of its call. Nothing here changes a request."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary, ref

from opentelemetry import trace

from mcp_otel.llm import failures
from mcp_otel.llm.replies import UNPRICED, WEB_SEARCHES, Reply, google_tier
from mcp_otel.llm.tracing.call_span import CallSpan
from mcp_otel.llm.tracing.clients import ANTHROPIC, GOOGLE, OPENAI, Client
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import Replace, patches, wrapping

_REPLIES = {OPENAI: patch_table.OPENAI_REPLIES, ANTHROPIC: patch_table.ANTHROPIC_REPLIES}

_by_request: WeakKeyDictionary[Any, Reply] = WeakKeyDictionary()
"""A stream is read later, when its call's span may no longer be the current one."""


def follow(client: Client) -> None:
    """Read the usage of this client's responses from now on."""
    if client is GOOGLE:
        patches.apply(patch_table.GOOGLE_REPLIES, _apply_response_attributes=_then(_read_google))
        return

    def expect(request: Any, sender: Any, *_: Any, **__: Any) -> None:
        call = trace.get_current_span()
        if isinstance(call, CallSpan) and call.is_billed and call.is_recording():
            call.reply = _by_request[request] = Reply(client.module, sender.base_url.path)

    patches.apply(
        _REPLIES[client],
        _build_request=_then(expect),
        _process_response=_first(_note_response),
        _process_response_data=_first(_read),
        _sleep_for_retry=_first(_note_retry),
    )


def _then(observe: Callable[..., None]) -> Replace:
    """Call `observe` with what the stock function returned, and with its arguments."""
    observe = guarded(observe)

    def wrapper(stock: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = stock(*args, **kwargs)
        observe(result, instance, *args, **kwargs)
        return result

    return wrapping(wrapper)


def _first(observe: Callable[..., None]) -> Replace:
    """Call `observe` before the stock function, which may raise on an answer that is billed."""
    observe = guarded(observe)

    def wrapper(stock: Any, _: Any, args: Any, kwargs: Any) -> Any:
        observe(*args, **kwargs)
        return stock(*args, **kwargs)

    return wrapping(wrapper)


def _note_retry(*_: Any, **__: Any) -> None:
    """The client waits for a retry while it handles the error of the attempt before."""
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
    reply = call.reply = call.reply or Reply("google", has_arrived=True)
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


def _grounding_fees(grounding: dict[str, Any]) -> Counter[str]:
    queries = [*grounding.get("web_search_queries", ()), *grounding.get("image_search_queries", ())]
    sources = {source for chunk in grounding.get("grounding_chunks", ()) for source in chunk}
    has_others = bool(sources - {"web", "image"} or grounding.get("retrieval_queries"))
    return Counter({WEB_SEARCHES: len(set(queries) - {""}), UNPRICED: int(has_others)})
