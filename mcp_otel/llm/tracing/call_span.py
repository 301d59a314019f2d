"""The span of one provider call, which redacts what it is given and counts the call as it ends.

`CallSpan` wraps the real span, so calls are redacted and counted under any tracer provider, and
also when the trace is not sampled.
"""

import sys
from collections.abc import Mapping
from time import perf_counter, time_ns
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry import trace
from opentelemetry.trace import Span, SpanContext

from mcp_otel.core import names
from mcp_otel.core.names import CANCELLED
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import MAX_TEXT, clean_attributes, clean_text
from mcp_otel.core.request import current
from mcp_otel.llm import failures, gen_ai_metrics
from mcp_otel.llm.money import billing
from mcp_otel.llm.money.replies import ProviderReply
from mcp_otel.llm.tracing import content
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.span_redaction import RedactingSpan, SpanRules

_USAGE_PREFIXES = ("gen_ai.usage.", "anthropic.usage.")
_INHERITED_PREFIXES = ("gen_ai.", "openai.", "server.", *_USAGE_PREFIXES)


class _OpenCalls(ProcessState):
    stage = Stage.OUTGOING_CALLS

    def __init__(self) -> None:
        self.by_id: WeakValueDictionary[int, CallSpan] = WeakValueDictionary()

    def finish(self) -> None:
        """End the calls that are still open as cancelled, so that each has a span."""
        for reference in reversed(self.by_id.valuerefs()):
            if call := reference():
                spans.fail(call, CANCELLED)
                call.end()

    def forked(self) -> None:
        self.by_id.clear()


_open_calls = runtime.state(_OpenCalls).by_id


class CallSpan(RedactingSpan, Span):
    """Wraps the span of one call. Start the real span with `recorded`, then pass it to `begin`.

    `recorded` holds the redacted attributes so far. `keeps_content` means that the application
    asked for prompts and answers by other means than our setting. `records_metrics` means that no
    instrumentor records the `gen_ai.client.*` metrics of this call, so this span does.
    """

    def __init__(
        self,
        attributes: Mapping[str, Any],
        *,
        keeps_content: bool = False,
        records_metrics: bool = False,
    ) -> None:
        request = current.get()
        self._server = request.server.label if request else None
        self._tool = request.tool if request else None
        self._captures_content = keeps_content or runtime.current_settings.captures_content
        self._records_metrics = records_metrics
        self.__wrapped__ = trace.INVALID_SPAN
        self._outer: CallSpan | None = None
        self._inner_attributes: dict[str, Any] = {}
        self._started_s = perf_counter()
        self.is_hidden = False
        self.has_unreported_rounds = False
        self.may_be_billed = False
        self.reply: ProviderReply | None = None
        self._inner_calls: list[billing.FinishedCall] = []
        self.recorded = self._redact_attributes(attributes)
        self.is_billed = billing.is_billed(self.recorded)
        if self.is_billed:
            self.recorded |= self._redact_attributes(
                {names.LLM_SOURCE: "provider", names.SERVER: self._server}
            )

    @property
    def rules(self) -> SpanRules:  # type: ignore[override]
        """The rules are not stored, because a reference cycle would keep a dropped span alive."""
        return SpanRules(span_name, _status_description, self._redact_attributes)

    def begin(self, real: Span) -> None:
        """Wrap a span that has just started."""
        self.__wrapped__ = real
        _open_calls[id(self)] = self
        if self.is_billed:
            billing.prepare()

    def begin_hidden(self, parent: Span, outer: "CallSpan | None" = None) -> None:
        """Begin without a real span, since the call has one. An `outer` span also counts it."""
        self.is_hidden, self._outer = True, outer
        self.begin(trace.NonRecordingSpan(parent.get_span_context()))

    def get_span_context(self) -> SpanContext:
        context: SpanContext = self.__wrapped__.get_span_context()
        return context

    def is_recording(self) -> bool:
        return id(self) in _open_calls

    def add_link(self, context: SpanContext, attributes: Any = None) -> None:
        self.__wrapped__.add_link(context, attributes)

    @guarded
    def end(self, end_time: int | None = None) -> None:
        if _open_calls.pop(id(self), None) is None:
            return
        end_ns, elapsed_s = end_time or time_ns(), perf_counter() - self._started_s
        if names.INPUT_TOKENS not in self.recorded:  # The server's code recorded no counts itself.
            self.has_unreported_rounds |= any(
                inner.may_be_billed and not billing.has_full_counts(inner)
                for inner in self._inner_calls
            )
        self._write_attributes(
            {
                key: value
                for key, value in self._inner_attributes.items()
                if key not in self.recorded
            }
        )
        if not self.is_billed:
            self.__wrapped__.end(end_ns)
            return
        if self.reply:
            self.reply.finish()
            self._count_unparsed(self.reply)
        if self._outer and self._outer.is_recording():
            self._outer._absorb_inner_call(self)
        elif not self._outer:
            self._add_tokens_outside_totals()
            if self._records_metrics:
                gen_ai_metrics.measure(
                    self.recorded, elapsed_s, trace.set_span_in_context(self.__wrapped__)
                )
            billing.finish(self._as_finished_call(), elapsed_s, self.__wrapped__, end_ns)

    def replies(self) -> list[ProviderReply]:
        """Return the provider's responses to this call, or to the calls inside it."""
        inner = [reply for call in self._inner_calls for reply in call.replies]
        return inner or ([self.reply] if self.reply and self.reply.has_arrived else [])

    def _as_finished_call(self) -> billing.FinishedCall:
        rounds, replies = self.has_unreported_rounds, self.replies()
        may_be_billed = (
            self.recorded.get(names.ERROR_TYPE) in (None, CANCELLED)
            or bool(rounds or replies or names.INPUT_TOKENS in self.recorded or self.may_be_billed)
            # An instrumentor records no exception, but it ends the span while handling one.
            or failures.may_be_billed(sys.exception())
        )
        return billing.FinishedCall(
            self._server, self._tool, self.recorded, rounds, replies, may_be_billed
        )

    def _count_unparsed(self, reply: ProviderReply) -> None:
        """Set the token counts that an instrumentor omits when the client's `parse` raises."""
        if (
            names.ERROR_TYPE in self.recorded
            and names.INPUT_TOKENS not in self.recorded
            and reply.tokens[0]
        ):
            counts = dict(zip(gen_ai_metrics.TOKEN_TYPES, reply.tokens, strict=True))
            self._write_attributes({names.RESPONSE_MODEL: reply.model, **counts})

    def _add_tokens_outside_totals(self) -> None:
        """Add the billed tokens that the provider left out of its totals, at most once."""
        replies = self.replies()
        for side, key in enumerate(gen_ai_metrics.TOKEN_TYPES):
            apart = sum(reply.tokens_outside_totals[side] for reply in replies)
            if apart and self.recorded.get(key) == sum(reply.tokens[side] for reply in replies):
                self._write_attributes({key: self.recorded[key] + apart})

    def _absorb_inner_call(self, inner: "CallSpan") -> None:
        self._inner_calls.append(inner._as_finished_call())
        self.has_unreported_rounds |= inner.has_unreported_rounds
        for key, value in inner.recorded.items():
            if key.startswith(_USAGE_PREFIXES):
                self._inner_attributes[key] = self._inner_attributes.get(key, 0) + value
            elif key.startswith(_INHERITED_PREFIXES):
                self._inner_attributes[key] = value

    def _write_attributes(self, attributes: Mapping[str, Any]) -> None:
        cleaned = self._redact_attributes(attributes)
        self.recorded |= cleaned
        self.__wrapped__.set_attributes(cleaned)

    def _redact_attributes(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        plain, captured = {}, {}
        for key, value in attributes.items():
            if content.is_content(key):
                if self._captures_content and value is not None:
                    captured[key] = content.redacted(value)
            elif key == names.PROVIDER:
                plain[key] = gen_ai_metrics.provider_name(value)
            elif is_token_count(value) if key.startswith(_USAGE_PREFIXES) else value is not None:
                plain[key] = value
        return clean_attributes(plain) | captured


def is_token_count(value: object) -> bool:
    """Whether a value can be a number of tokens."""
    return type(value) is int and 0 <= value < 2**40


def _status_description(text: str) -> str:
    """An instrumentor sets the status while it handles the exception, which may quote a prompt."""
    return clean_text(errors.without_quoted_input(str(text), sys.exception()), MAX_TEXT // 8)


def span_name(name: str) -> str:
    """Redact and cut a span's name. It holds the model's name, which a caller may choose."""
    return clean_text(name, 256)
