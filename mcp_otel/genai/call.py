"""The span of one provider call, which redacts what it is given and counts the call as it ends.

It stands in front of the real span, so all this holds whoever owns the tracer provider, and
whether or not the trace is sampled.
"""

from collections.abc import Mapping
from functools import partial
from time import perf_counter, time_ns
from typing import Any
from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.trace import Span, SpanContext, Status, StatusCode

from mcp_otel import names
from mcp_otel.export import outlet, setup, shutdown
from mcp_otel.genai import content, conventions, cost, usage
from mcp_otel.logs import config, errors
from mcp_otel.logs.diagnostics import guarded
from mcp_otel.logs.values import MAX_TEXT, clean_attributes, clean_name, clean_text
from mcp_otel.pump import after_fork
from mcp_otel.request import current
from mcp_otel.telemetry import metrics, spans
from mcp_otel.telemetry.outcome import CANCELLED

BILLED = frozenset({"chat", "generate_content", "text_completion", "embeddings"})
"""The operations that use a model. An instrumentor traces others too, such as a look-up."""
TOKEN_TYPES = {names.INPUT_TOKENS: "input", names.OUTPUT_TOKENS: "output"}

_open: WeakSet["CallSpan"] = WeakSet()


class CallSpan(Span):
    """`seen` holds the span's attributes, redacted."""

    def __init__(self, attributes: Mapping[str, Any]) -> None:
        request = current.get()
        self._source = (request.server.label, request.tool) if request else (None, None)
        self.captures = (request.server if request else config).settings.capture_content
        self.real: Span = trace.INVALID_SPAN
        self.seen = self._clean(attributes)
        self.is_billed = self.seen.get(names.OPERATION) in BILLED
        self._started_s = perf_counter()
        if self.is_billed:
            self.seen[names.LLM_SOURCE] = "provider"
            if request:
                self.seen[names.SERVER] = request.server.label
            setup.start_measuring()
            if outlet.outlets or metrics.own_provider or _application_listens():
                cost.prepare()
        _open.add(self)

    @property
    def elapsed_s(self) -> float:
        """The time since the call began."""
        return perf_counter() - self._started_s

    def get_span_context(self) -> SpanContext:
        return self.real.get_span_context()

    def is_recording(self) -> bool:
        return self in _open

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    @guarded
    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if self in _open:
            cleaned = self._clean(attributes)
            self.seen |= cleaned
            self.real.set_attributes(cleaned)

    @guarded
    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        if self in _open:
            self.real.add_event(clean_name(name), self._clean(attributes or {}), timestamp)

    def add_link(self, context: SpanContext, attributes: Any = None) -> None:
        self.real.add_link(context, attributes)

    @guarded
    def update_name(self, name: str) -> None:
        self.real.update_name(clean_name(name))

    @guarded
    def set_status(self, status: Status | StatusCode, description: str | None = None) -> None:
        if isinstance(status, Status):
            status, description = status.status_code, status.description
        if self in _open:
            self.real.set_status(status, description and clean_text(description, MAX_TEXT // 8))

    @guarded
    def record_exception(self, exception: BaseException, *_: Any, **__: Any) -> None:
        self.add_event("exception", errors.describe(exception))

    @guarded
    def end(self, end_time: int | None = None) -> None:
        if self not in _open:
            return
        _open.discard(self)
        self.close(end_time or time_ns())

    def close(self, end_ns: int) -> None:
        """Count the call and end the real span. It is called once."""
        if not self.is_billed:
            self.real.end(end_ns)
            return
        seen = self.seen
        outcome = "error" if names.ERROR_TYPE in seen else "answered"
        self.real.set_attribute(names.LLM_OUTCOME, outcome)
        labels = usage.CallLabels(
            *self._source,
            "provider",
            conventions.label(names.PROVIDER, seen.get(names.PROVIDER)) or names.UNKNOWN,
            usage.model_label(
                "provider", seen.get(names.RESPONSE_MODEL) or seen.get(names.REQUEST_MODEL)
            ),
        )
        for key, kind in TOKEN_TYPES.items():
            if key in seen:
                metrics.count(names.LLM_TOKENS, (*labels, kind), seen[key])
        usage.count_call(labels, outcome, self.elapsed_s, trace.set_span_in_context(self.real))
        # The application may read or shut down its provider next, so its span cannot wait.
        if cost.is_loading() and _application_traces():
            self.real.end(end_ns)
            self.real = trace.NonRecordingSpan(self.get_span_context())
        cost.when_ready(partial(self._charge, labels, end_ns))

    @guarded
    def _charge(self, labels: usage.CallLabels, end_ns: int) -> None:
        try:
            dollars = cost.price(self.seen) if self._has_full_counts() else None
            if dollars is not None:
                self.real.set_attribute(names.COST, dollars)
                metrics.count(names.LLM_COST, labels, dollars)
            elif names.ERROR_TYPE not in self.seen:
                metrics.count(names.LLM_UNPRICED_CALLS, labels)
            metrics.settle()
        finally:
            self.real.end(end_ns)

    def _has_full_counts(self) -> bool:
        has_output = names.OUTPUT_TOKENS in self.seen or self.seen[names.OPERATION] == "embeddings"
        return names.INPUT_TOKENS in self.seen and has_output

    def _clean(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        plain, captured = {}, {}
        for key, value in attributes.items():
            if content.is_content(key):
                if self.captures:
                    captured[key] = content.redacted(value)
            elif value is not None and (is_count(value) or not key.startswith("gen_ai.usage.")):
                plain[key] = value
        return clean_attributes(plain)[0] | captured


def is_count(value: object) -> bool:
    """Whether a value can be a number of tokens."""
    return type(value) is int and 0 <= value < 2**40


def _application_traces() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def _application_listens() -> bool:
    return _application_traces() or metrics.application_provider() is not None


def _cancel_all() -> None:
    """A call that hangs until the host kills the server still gets its span."""
    for call in list(_open):
        spans.fail(call, CANCELLED)
        call.end()


shutdown.last_words.insert(0, _cancel_all)
after_fork(_open.clear)
