"""Hand each response's own usage to the span of its call. Nothing here changes a request."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry import trace

from mcp_otel.providers.call import CallSpan
from mcp_otel.providers.clients import ANTHROPIC, GOOGLE, OPENAI, Client
from mcp_otel.providers.replies import Reply
from mcp_otel.runtime import patch_table
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.patches import Replace, patches, wrapping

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
        _REPLIES[client], _build_request=_then(expect), _process_response_data=_then(_read)
    )


def _then(observe: Callable[..., None]) -> Replace:
    """Call `observe` with what the stock function returned, and with its arguments."""
    observe = guarded(observe)

    def wrapper(stock: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = stock(*args, **kwargs)
        observe(result, instance, *args, **kwargs)
        return result

    return wrapping(wrapper)


def _read(*_: Any, data: object, response: Any, **__: Any) -> None:
    if reply := _by_request.get(response.request):
        reply.read(data)


def _read_google(_: None, __: None, response: Any, finish_reasons: Any, invocation: Any) -> None:
    usage, call = response.usage_metadata, invocation.span
    if usage and usage.prompt_token_count and isinstance(call, CallSpan):
        call.reply = Reply(
            "google", usage=usage.model_dump(mode="json", by_alias=True, exclude_none=True)
        )
        # What Google's own tools fetched is billed as input, and the instrumentor leaves it out.
        invocation.input_tokens = usage.prompt_token_count + (
            usage.tool_use_prompt_token_count or 0
        )
