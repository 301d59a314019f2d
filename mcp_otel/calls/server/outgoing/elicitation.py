"""Record an elicitation as a span with its outcome. The person's answer is never recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter, time_ns

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN, Link, Span, SpanKind

from mcp_otel.calls.call import Call, current
from mcp_otel.core import names
from mcp_otel.core.protocol import ELICITATION, METHOD_NOT_FOUND, Json, code_of
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import metrics, spans

_OUTCOMES = {"accept": "accepted", "decline": "declined", "cancel": "cancelled"}


class Question:
    """One elicitation, timed from the moment that the server asked."""

    def __init__(self, call: Call) -> None:
        self._start_ns, self._started_s = time_ns(), perf_counter()
        self._asked_in = call.span.get_span_context()
        self._span: Span = INVALID_SPAN

    @guarded
    def start_span(self, call: Call) -> Span:
        """Start the span. On 2026-07-28 its parent is the retry, and it links to the first call."""
        attributes = {**call.log_fields, names.METHOD: ELICITATION}
        attributes.pop(names.REQUEST_ID, None)
        parent = None if call is current.get() else trace.set_span_in_context(call.span)
        links = [] if self._asked_in == call.span.get_span_context() else [Link(self._asked_in)]
        self._span = spans.tracer().start_span(
            ELICITATION, parent, SpanKind.CLIENT, attributes, links, self._start_ns
        )
        return self._span

    @guarded
    def finish(self, call: Call, outcome: str) -> None:
        """End the span and record the wait."""
        if self._span is INVALID_SPAN:
            self.start_span(call)
        self._span.set_attribute(names.ELICITATION_OUTCOME, outcome)
        if outcome not in _OUTCOMES.values():
            spans.fail(self._span, outcome)
        self._span.end()
        waited_s = perf_counter() - self._started_s
        metrics.observe(
            names.ELICITATION_DURATION, (call.server.label, call.tool, outcome), waited_s
        )


def outcome_of_answer(answer: Json | None) -> str:
    """Return the outcome of the client's result. A retry that omits the answer has cancelled."""
    return _OUTCOMES.get(str(answer.get("action")), "error") if answer else "cancelled"


def outcome_of_error(call: Call, error: BaseException) -> str:
    """Return the outcome of an elicitation that raised an error."""
    if not isinstance(error, Exception):
        return "cancelled"
    code, has_no_channel = code_of(error), type(error).__name__ == "NoBackChannelError"
    is_unoffered = code is not None and not call.message.can_elicit
    return "unsupported" if has_no_channel or is_unoffered or code == METHOD_NOT_FOUND else "error"


@contextmanager
def waiting(call: Call) -> Iterator[None]:
    """Keep the length of the block out of the request's duration. Blocks may overlap."""
    if not call.waiting_for_people:
        call.waiting_since_s = perf_counter()
    call.waiting_for_people += 1
    try:
        yield
    finally:
        call.waiting_for_people -= 1
        if not call.waiting_for_people:
            call.waited_s += perf_counter() - call.waiting_since_s
