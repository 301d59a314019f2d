"""A server's request for a completion from its client: policy, `chat` span, metrics and audit."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from time import perf_counter, time_ns
from typing import TypeVar

from opentelemetry import context, trace
from opentelemetry.trace import INVALID_SPAN, Link, Span, SpanKind

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.sampling import own_model
from mcp_otel.calls.sampling.prompts import Summary, summarize_request, summarize_result
from mcp_otel.core import names
from mcp_otel.core.limits import SlidingWindow
from mcp_otel.core.protocol import DECLINED, INTERNAL_ERROR, MODERN, Json, code_of
from mcp_otel.core.setting_values import Rate, show
from mcp_otel.process import keyed_hash
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import metrics, spans, usage
from mcp_otel.telemetry.logs import audit, pipeline

T = TypeVar("T")

_CLIENT_OUTCOMES = ("answered", "declined", "error")
_NO_BACK_CHANNEL = (
    "create_message cannot work on this connection: it has no channel for a request from the "
    "server, and MCP 2026-07-28 never has one. Call an LLM provider directly, or return an "
    "InputRequiredResult that carries the sampling request. With MCP_OTEL_SAMPLING=fallback and "
    "MCP_OTEL_MODELS, the server's own model answers it."
)


class _RateLimits(ProcessState):
    """The rate limit of each server name. Servers that a factory makes share one window."""

    is_per_test = True

    def __init__(self) -> None:
        self.windows: dict[tuple[str, Rate], SlidingWindow] = {}


class Exchange:
    """One request for a completion. It keeps a summary of the prompt, not the prompt."""

    def __init__(self, call: Call, params: Json | None) -> None:
        """`params` is None if another process sent the request, and this one sees its answer."""
        self._capture = call.server.settings.captures_content
        self._prompt = summarize_request(params, self._capture) if params else Summary({}, {})
        self._start_ns = time_ns() if params else None
        self._started_s = perf_counter()
        self._requesting_span = call.span.get_span_context()
        self._span: Span = INVALID_SPAN
        if names.LLM_FLAGS in self._prompt.audit:
            metrics.count(names.LLM_FLAGGED_PROMPTS, (call.server.label, call.tool))

    @guarded
    def start_span(self, call: Call) -> Span:
        """Start the span under `call`, dated from when the server asked."""
        attributes = {
            names.OPERATION: "chat",
            names.PROVIDER: "mcp",
            names.LLM_SOURCE: "sampling",
            names.SERVER: call.server.label,
            **self._prompt.span,
        }
        parent = None if call is current.get() else trace.set_span_in_context(call.span)
        elsewhere = self._requesting_span != call.span.get_span_context()
        links = [Link(self._requesting_span)] if elsewhere else []
        self._span = spans.tracer().start_span(
            "chat", parent, SpanKind.CLIENT, attributes, links, self._start_ns
        )
        return self._span

    @guarded
    def finish(
        self,
        call: Call,
        outcome: str,
        result: Json | None = None,
        error: BaseException | None = None,
    ) -> None:
        """End the span, count the exchange and write its audit record."""
        if self._span is INVALID_SPAN:
            self.start_span(call)
        span, hints = self._span, self._prompt.span.get(names.MODEL_HINTS, [])
        answered = summarize_result(result, hints, self._capture) if result else Summary({}, {})
        answered_by = {names.ANSWERED_BY: "client"} if outcome in _CLIENT_OUTCOMES else {}
        span.set_attributes({**answered.span, **answered_by, names.LLM_OUTCOME: outcome})
        if outcome != "answered":
            spans.fail(span, outcome, error if isinstance(error, Exception) else None)
        span.end()

        model = answered.span.get(names.RESPONSE_MODEL)
        labels = usage.CallLabels(
            call.server.label,
            call.tool,
            "sampling",
            "mcp",
            usage.model_label("sampling", model),
        )
        waited_s = perf_counter() - self._started_s if self._start_ns and result else None
        usage.count_call(labels, outcome, waited_s, trace.set_span_in_context(span))
        details = self._prompt.audit | answered.audit | answered_by
        audit.write(outcome, model, call.client_name, details, call)

    @property
    def attributes(self) -> Json:
        """The span attributes that describe the request."""
        return self._prompt.span

    @guarded
    def finish_by_provider(
        self,
        call: Call,
        outcome: str,
        result: Json | None,
        model: str | None,
        audit_fields: Json,
    ) -> None:
        """Write only the audit record, because the provider call has its own span and counts."""
        details = {**self._prompt.audit, **audit_fields}
        if result:
            details |= summarize_result(result, [], self._capture).audit
            labels = call.server.label, call.tool, audit_fields[names.PROVIDER_REASON]
            metrics.count(names.SAMPLING_BY_PROVIDER, labels)
        audit.write(outcome, model, call.client_name, details, call)

    @guarded
    def abandon(self, call: Call) -> None:
        """Audit a prompt whose answer never reached this process."""
        audit.write("unanswered", None, call.client_name, self._prompt.audit, call)


begin = guarded(Exchange)


def refusal(call: Call) -> tuple[str, Exception] | None:
    """Apply the operator's policy to a new exchange. Return an outcome and error if refused."""
    server = call.server
    limit = server.settings.sampling_limit
    if server.settings.sampling == "deny" or (limit and not limit.events):
        why = "MCP_OTEL_SAMPLING or MCP_OTEL_SAMPLING_LIMIT denies sampling to this server."
        return "denied", server.error(INTERNAL_ERROR, f"Sampling was denied: {why}")
    if limit:
        window = runtime.state(_RateLimits).windows.setdefault(
            (server.label, limit), SlidingWindow(limit)
        )
        if not window.take():
            rate = show("sampling_limit", limit)
            why = f"MCP_OTEL_SAMPLING_LIMIT={rate} is used up. Try again later."
            return "rate_limited", server.error(INTERNAL_ERROR, f"Sampling is rate limited: {why}")
    return None


async def ask(
    call: Call,
    params: Json,
    send: Callable[[], Awaitable[T]],
    as_json: Callable[[T], Json],
    defers: Callable[[Call, Exchange, Json], bool | None],
) -> T:
    """Send a `sampling/createMessage` request, if the policy allows, and record the exchange.

    `defers` takes the exchange over if the client's result is only a task's handle.
    """
    await keyed_hash.ready()
    if not (exchange := _begin_if_allowed(call, params)):
        return await send()
    token = context.attach(trace.set_span_in_context(exchange.start_span(call) or call.span))
    try:
        result = await send()
    except BaseException as error:
        exchange.finish(call, outcome_of(call, error), error=error)
        raise
    else:
        answer = guarded(as_json)(result)
        if not (answer and defers(call, exchange, answer)):
            exchange.finish(call, "answered", answer)
        return result
    finally:
        context.detach(token)


async def ask_provider(call: Call, params: Json, why: str) -> Json:
    """Let the server's own model answer, if the policy allows. A failure is the SDK's error."""
    await keyed_hash.ready()
    exchange = _begin_if_allowed(call, params)
    answered_by = {names.ANSWERED_BY: "provider", names.PROVIDER_REASON: why}
    attributes = exchange.attributes if exchange else {}
    completion, result = own_model.new_completion(params, {**attributes, **answered_by}), None
    try:
        with _as_current(call):
            result = await completion.answer_sampling()
    finally:
        if exchange:
            audit_fields = answered_by | completion.audit
            exchange.finish_by_provider(
                call, completion.outcome, result, completion.model, audit_fields
            )
    if result is None:
        raise call.server.error(INTERNAL_ERROR, completion.failure)
    return result


def note_unsupported(call: Call, params: Json | None = None) -> None:
    """Record an exchange that the SDK gave up on because the client does not offer sampling."""
    if exchange := begin(call, params):
        exchange.finish(call, "unsupported")


def note_refused(call: Call, params: Json, outcome: str, error: Exception) -> None:
    """Record an exchange that the operator's policy kept from the client."""
    if exchange := begin(call, params):
        exchange.finish(call, outcome, error=error)


def _begin_if_allowed(call: Call, params: Json) -> Exchange | None:
    if refused := refusal(call):
        note_refused(call, params, *refused)
        raise refused[1]
    return begin(call, params)


@contextmanager
def _as_current(call: Call) -> Iterator[None]:
    """Make a request current, because a server may ask from a task outside its context."""
    outer = current.get()
    parent = context.get_current() if outer is call else trace.set_span_in_context(call.span)
    current.set(call)
    token = context.attach(parent)
    try:
        yield
    finally:
        context.detach(token)
        current.set(outer)


def outcome_of(call: Call, error: BaseException) -> str:
    """Return the outcome of an exchange that ended with this error."""
    code = code_of(error)
    if type(error).__name__ == "NoBackChannelError" or (code and call.message.protocol >= MODERN):
        pipeline.log("error", _NO_BACK_CHANNEL, names.SCOPE, {}, call)
        return "no_back_channel"
    if code == DECLINED:
        return "declined"
    return "unsupported" if code is not None and not call.message.can_sample else "error"
