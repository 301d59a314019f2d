"""`llm_call`: a provider call that the server's own code describes."""

import operator
from contextlib import suppress
from enum import Enum
from types import TracebackType
from typing import Any, Self

from opentelemetry import context, trace
from opentelemetry.trace import SpanKind

from mcp_otel.core import names
from mcp_otel.core.names import CANCELLED
from mcp_otel.core.redact.values import clean_name
from mcp_otel.llm.tracing import content
from mcp_otel.llm.tracing.call_span import CallSpan, is_token_count
from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import spans


class LLMCall:
    """One call to a model, from entering the `with` block to leaving it."""

    def __init__(self, provider: str, model: str) -> None:
        self._provider, self._model = provider, model
        self._span: CallSpan | None = None
        self._token: Any = None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._finish(error)

    def record(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        model: str | None = None,
        prompt: object = None,
        answer: object = None,
    ) -> None:
        """Note what the provider reported. A later value replaces an earlier one; None is ignored.

        `input_tokens` includes the cached ones, and `model` is the one that answered. `prompt`
        and `answer` are kept only if content is captured. A bad value gets a warning on stderr.
        """
        counts = {
            "input_tokens": (names.INPUT_TOKENS, input_tokens),
            "output_tokens": (names.OUTPUT_TOKENS, output_tokens),
            "cache_read_tokens": (names.CACHE_READ_TOKENS, cache_read_tokens),
            "cache_write_tokens": (names.CACHE_WRITE_TOKENS, cache_write_tokens),
        }
        self._record(counts, model, prompt, answer)

    @guarded
    def _start(self) -> None:
        if not runtime.settings.enabled:
            return
        attributes = {
            names.OPERATION: "chat",
            names.PROVIDER: _name(self._provider) or names.UNKNOWN,
            names.REQUEST_MODEL: _name(self._model),
        }
        span = self._span = CallSpan(attributes, records_metrics=True)
        name = f"chat {span.recorded.get(names.REQUEST_MODEL, '')}".strip()
        span.begin(spans.tracer().start_span(name, None, SpanKind.CLIENT, span.recorded))
        self._token = context.attach(trace.set_span_in_context(span))

    @guarded
    def _record(
        self, counts: dict[str, tuple[str, Any]], model: object, prompt: object, answer: object
    ) -> None:
        if not self._span:
            if runtime.settings.enabled:
                warn_once(
                    "record() was called outside its llm_call block, so it is ignored. "
                    "Call it inside `with mcp_otel.llm_call(...) as call:`."
                )
            return
        given = {
            **{key: _count(keyword, count) for keyword, (key, count) in counts.items()},
            names.RESPONSE_MODEL: _name(model),
            names.INPUT_MESSAGES: content.messages("user", prompt),
            names.OUTPUT_MESSAGES: content.messages("assistant", answer),
        }
        self._span.set_attributes({key: value for key, value in given.items() if value is not None})

    @guarded
    def _finish(self, error: BaseException | None) -> None:
        span, self._span = self._span, None
        if not span:
            return
        try:
            if isinstance(error, Exception):
                spans.fail(span, type(error).__qualname__, error)
            elif error is not None and not isinstance(error, GeneratorExit):
                spans.fail(span, CANCELLED)
        finally:
            span.end()
            # A generator may be closed from another task, whose context never held the span.
            if trace.get_current_span() is span:
                context.detach(self._token)


def _name(given: Any) -> str | None:
    if given is None:
        return None
    return clean_name(given.value if issubclass(type(given), Enum) else given) or None


def _count(keyword: str, given: Any) -> int | None:
    if given is None:
        return None
    with suppress(Exception):
        # Some APIs report counts as floats.
        number = int(given) if type(given) is float and given % 1 == 0 else operator.index(given)
        if is_token_count(number) and not isinstance(given, bool):
            return number
    warn_once(
        f"record({keyword}=...) was given a value of type {type(given).__name__} that is no count "
        "of tokens, so it is ignored. Pass a whole number, zero or more."
    )
    return None
