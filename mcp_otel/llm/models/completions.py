"""Send a sampling request to the models of a profile in turn, under the operator's limits.

Each attempt is one `chat` span, whether it was answered, failed, or was refused before it was sent.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from anyio.lowlevel import RunVar, checkpoint_if_cancelled
from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN, SpanKind

from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_attributes
from mcp_otel.core.request import current
from mcp_otel.core.setting_values import Profile
from mcp_otel.llm import transcript
from mcp_otel.llm.failures import ModelError
from mcp_otel.llm.models import profiles
from mcp_otel.llm.money import billing, budget
from mcp_otel.llm.tracing.call_span import CallSpan, span_name
from mcp_otel.llm.tracing.llm_call import LLMCall
from mcp_otel.process import identity
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import spans, usage

if TYPE_CHECKING:
    from mcp_otel.llm.models.backend import PreparedRequest

T = TypeVar("T")

TOKENS_UNDER_BUDGET = 1024
"""The token limit under a budget, if neither the call nor the operator gives one."""
MIN_TIMEOUT_S, MAX_TIMEOUT_S = 60.0, 600.0
_MIN_TOKENS_PER_S = 10
_GRACE_S = 30

# anyio's default limiter is not used, because sync tools that wait for a model may hold all of it.
_thread_limiter: RunVar[anyio.CapacityLimiter] = RunVar("mcp_otel.models")


class Completion:
    """One request for a completion. The span of each attempt gets `span_attributes`."""

    def __init__(self, params: Json, span_attributes: Mapping[str, Any] | None = None) -> None:
        self._params, self._span_attributes = params, dict(span_attributes or {})
        self.model: str | None = None
        """The model that answered, or else the last that was asked."""
        self.audit: dict[str, Any] = {}
        """The fields that the attempts add to the audit record."""
        self.outcome, self.failure = "error", ""
        """How `answer_sampling` ended, and the message if it failed."""

    async def answer_sampling(self) -> Json | None:
        """Ask the models that the request prefers. Return None if none answers; see `failure`."""
        preferences = self._params.get("modelPreferences")
        try:
            result = await self.run(lambda: profiles.preferred(preferences))
        except ModelError as error:
            self.outcome, self.failure = error.outcome, str(error)
            return None
        self.outcome = "answered"
        return result

    async def run(self, choose: Callable[[], Profile]) -> Json:
        """Return the `CreateMessageResult` of the first model that answers, or raise."""
        try:
            profile = choose()
            self._span_attributes[names.LLM_PROFILE] = self.audit[names.LLM_PROFILE] = profile.name
            self._params = {
                **self._params,
                "maxTokens": _token_limit(self._params.get("maxTokens")),
            }
        except ModelError as error:
            self._record_refusal(error, None)
            raise
        earlier = ""
        for name in profile.models:
            try:
                return await self._attempt(name)
            except ModelError as error:
                failure = ModelError(f"{earlier}{error}", error.outcome)
                earlier = f"{str(failure).rstrip('.')}. Then: "
                if not error.is_outage:
                    break
        raise failure

    async def _attempt(self, name: str) -> Json:
        self.model, max_tokens = name.partition(":")[2], self._params["maxTokens"]
        timeout_s = MAX_TIMEOUT_S
        if max_tokens:
            timeout_s = min(timeout_s, MIN_TIMEOUT_S + max_tokens / _MIN_TOKENS_PER_S)
        prepared = reservation = None
        may_be_billed = False
        try:
            try:
                prepared = await _off_loop(_prepare, name, self._params, timeout_s)
                if limit := runtime.settings.llm_budget:
                    reservation = budget.Reservation(_budget_account(), limit, prepared.attributes)
                    await _off_loop(reservation.hold, self._params, timeout_s + _GRACE_S)
            except ModelError as error:
                self._record_refusal(
                    error, prepared.attributes[names.PROVIDER] if prepared else None
                )
                raise
            await checkpoint_if_cancelled()  # A call that is cancelled by now costs nothing.
            may_be_billed = True
            return await self._send(prepared)
        except ModelError as error:
            may_be_billed = error.may_be_billed
            raise
        finally:
            if prepared and reservation:
                with anyio.CancelScope(shield=True):
                    reported = prepared.reported or ({} if may_be_billed else None)
                    await _off_loop(reservation.settle, reported, prepared.replies)

    async def _send(self, prepared: "PreparedRequest") -> Json:
        with LLMCall(prepared.attributes[names.PROVIDER], self.model or "") as call:
            span = trace.get_current_span()
            span = span if isinstance(span, CallSpan) else INVALID_SPAN
            span.set_attributes({**self._attributes(), **prepared.attributes})
            span.set_attributes(_content(self._params) or {})
            try:
                result = await prepared.send()
            except ModelError as error:
                guarded(spans.fail)(span, error.error_type, error)
                if isinstance(span, CallSpan):
                    span.may_be_billed = error.may_be_billed
                failure = error
            else:
                self.model = result["model"]
                call.record(answer=[transcript.outline(result)])
                return result
            finally:
                span.set_attributes(prepared.reported)
                # A traced client's reply is preferred, because pydantic-ai drops some usage.
                if isinstance(span, CallSpan) and prepared.replies:
                    prepared.replies = span.replies() or prepared.replies
                    span.reply = prepared.replies[-1]
                for key in (names.INPUT_TOKENS, names.OUTPUT_TOKENS):
                    if key in prepared.reported:
                        self.audit[key] = prepared.reported[key]
        raise failure

    def _attributes(self) -> dict[str, Any]:
        asked = {
            names.MAX_TOKENS: self._params.get("maxTokens"),
            names.TEMPERATURE: self._params.get("temperature"),
        }
        return self._span_attributes | {
            key: value for key, value in asked.items() if value is not None
        }

    @guarded
    def _record_refusal(self, error: ModelError, provider: str | None) -> None:
        """Record a call that was refused before it was sent. It has no duration or cost."""
        if not runtime.settings.enabled:
            return
        billing.prepare()
        request = current.get()
        server, tool = (request.server.label, request.tool) if request else (None, None)
        model = usage.model_label("provider", self.model)
        labels = usage.CallLabels(server, tool, "provider", provider or names.UNKNOWN, model)
        described = {
            names.OPERATION: "chat",
            names.PROVIDER: labels.provider,
            names.REQUEST_MODEL: self.model,
            names.LLM_SOURCE: "provider",
            names.LLM_OUTCOME: error.outcome,
            names.SERVER: server,
        }
        attributes = {key: value for key, value in described.items() if value}
        name = span_name(f"chat {self.model or ''}".strip())
        attributes = clean_attributes(self._attributes() | attributes)
        span = spans.tracer().start_span(name, None, SpanKind.CLIENT, attributes)
        spans.fail(span, error.error_type, error)
        span.end()
        usage.count_call(labels, error.outcome, None, None)


def _token_limit(asked: object) -> int | None:
    """Return the token limit to send, after the operator's cap, or raise if none is allowed."""
    cap, limit = runtime.settings.llm_max_tokens, runtime.settings.llm_budget
    if cap == 0 or (limit and not limit.dollars):
        variable = "MCP_OTEL_LLM_MAX_TOKENS" if cap == 0 else "MCP_OTEL_LLM_BUDGET"
        why = f"No model may be called: {variable} is zero, or not valid. Correct it or unset it."
        raise ModelError(why, "denied")
    if asked is None:
        return cap or (TOKENS_UNDER_BUDGET if limit else None)
    if type(asked) is not int or asked < 1:
        why = f"The limit on tokens must be a whole number above zero, not {asked!r:.40}."
        raise ModelError(why, "unsupported")
    return min(asked, cap or asked)


def _budget_account() -> str:
    request = current.get()
    return request.server.label if request else identity.service_name()


def _prepare(name: str, params: Json, timeout_s: float) -> "PreparedRequest":
    try:
        backend = import_module("mcp_otel.llm.models.backend")
    except (ImportError, AttributeError) as error:  # An old pydantic-ai lacks attributes.
        why = f"Calling a model needs the llm extra ({error}). Install or upgrade mcp-otel[llm]."
        raise ModelError(why) from None
    prepared: PreparedRequest = backend.PreparedRequest(name, params, timeout_s)
    return prepared


@guarded
def _content(params: Json) -> dict[str, Any]:
    """Return the prompt's attributes, which the span drops unless content is captured."""
    system = params.get("systemPrompt")
    return {
        names.INPUT_MESSAGES: [transcript.outline(message) for message in params["messages"]],
        names.SYSTEM_INSTRUCTIONS: [{"type": "text", "content": system}] if system else None,
    }


async def _off_loop(work: Callable[..., T], *args: Any) -> T:
    limiter = _thread_limiter.get(None)
    if limiter is None:
        _thread_limiter.set(limiter := anyio.CapacityLimiter(1))
    return await anyio.to_thread.run_sync(work, *args, limiter=limiter)
