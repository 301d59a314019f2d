"""Send one request to one model through pydantic-ai, and turn its errors into `ModelError`.

This module takes over a second of CPU to import, so it is imported off the event loop.
"""

import os
import re
from typing import Any

from pydantic_ai import direct, exceptions
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import infer_model

from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean_text
from mcp_otel.llm.failures import TIMEOUT_STATUSES, ModelError
from mcp_otel.llm.gen_ai_metrics import AUDIO_TOKENS, REASONING_TOKENS
from mcp_otel.llm.models import translation
from mcp_otel.llm.money.replies import ProviderReply
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.export.targets import origin_of

_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "google": "gcp.gemini",
    "google-cloud": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_OUTAGES = (
    exceptions.ModelConnectionError,
    exceptions.ModelQuotaExceededError,
    exceptions.ModelRateLimitError,
    exceptions.ModelRequestTimeout,
    exceptions.ModelServerError,
    exceptions.ModelUnavailableError,
)
MAX_DETAIL = 300
_MISSING_VARIABLE = re.compile(r"Set the `(\w+)` environment variable")


class PreparedRequest:
    """A request that is ready to send. It has a client of its own, which `send` closes."""

    def __init__(self, name: str, params: Json, timeout_s: float) -> None:
        """Load the provider's client and translate the request. This blocks."""
        self._name, self._params = name, params
        try:
            self._model = model = infer_model(name)
        except Exception as error:  # pydantic-ai names the variable or the package that is missing.
            # Its other advice does not apply to mcp-otel.
            unset = _MISSING_VARIABLE.match(str(error))
            why = f"set {unset[1]}." if unset else clean_text(str(error), MAX_DETAIL)
            raise ModelError(f"{name} of MCP_OTEL_MODELS cannot be used: {why}") from None
        try:
            self._messages = translation.messages(params)
            self._tools = translation.parameters(params)
            self._settings = translation.settings(params, model, timeout_s)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            why = f"{type(error).__name__}: {error}"
            raise ModelError(f"The prompt is not valid ({why:.80}).", "unsupported") from None
        _, address, port = origin_of(model.base_url or "")
        self.attributes: dict[str, Any] = {
            names.PROVIDER: _PROVIDERS.get(model.system, model.system),
            names.REQUEST_MODEL: model.model_name,
            names.SERVER_ADDRESS: address,
            names.SERVER_PORT: port,
        }
        self.reported: dict[str, Any] = {}
        """The attributes of the response, once there is one."""
        self.replies: list[ProviderReply] = []

    async def send(self) -> Json:
        """Return the model's answer as a sampling result, or raise `ModelError`."""
        try:
            async with self._model:
                response = await direct.model_request(
                    self._model,
                    self._messages,
                    model_settings=self._settings,
                    model_request_parameters=self._tools,
                    instrument=False,
                )
            self.reported, self.replies = _reported(response), [translation.reply(response)]
            result = translation.result(self._params, response, self._model.model_name)
        except Exception as error:
            failure = self._failure(error)
        else:
            if not (unanswered := translation.why_unanswered(response, result)):
                return result
            kind, why = unanswered
            failure = ModelError(f"{self._name} gave no answer: {why}.", error_type=kind)
        raise failure

    def _failure(self, error: Exception) -> ModelError:
        kind = next(kind.__name__ for kind in type(error).__mro__ if kind.__name__[0] != "_")
        if isinstance(error, exceptions.UserError | NotImplementedError):  # Nothing was sent.
            why = f"{self._name} cannot take this request: {self._detail(error)}"
            return ModelError(why, "unsupported")
        status = getattr(error, "status_code", None)
        if isinstance(error, exceptions.ModelAuthenticationError):
            # The provider's message is left out, because it often quotes the key.
            variables = " or ".join(self._credential_variables())
            why = f"it refused the credentials. Check {variables or 'them'}."
        elif _may_quote_prompt(error) and not runtime.current_settings.captures_content:
            why = errors.provider_error_codes(error) or kind
            why += ". Set MCP_OTEL_CAPTURE_CONTENT=true to see the provider's message."
        else:
            why = self._detail(error)
        return ModelError(
            f"{self._name} failed{f' with HTTP {status}' if status else ''}: {why}",
            error_type=str(status or kind),
            is_outage=isinstance(error, _OUTAGES),
            may_be_billed=_may_be_billed(error, status),
        )

    def _credential_variables(self) -> tuple[str, ...]:
        return self._model.provider.credential_env_vars if self._model.provider else ()

    def _detail(self, error: Exception) -> str:
        match getattr(error, "body", None):
            case {"message": str(text)} | {"error": {"message": str(text)}}:
                pass
            case _:
                text = str(error) or type(error).__name__
        for variable in self._credential_variables():
            if key := os.environ.get(variable, "").strip():
                text = text.replace(key, MASK)
        return clean_text(text, MAX_DETAIL)


def _may_quote_prompt(error: Exception) -> bool:
    """Whether the error's text may hold the provider's answer, which may repeat the prompt."""
    return not isinstance(error, exceptions.ModelConnectionError | exceptions.ModelRequestTimeout)


def _may_be_billed(error: Exception, status: int | None) -> bool:
    """A failed request is free only if it was never sent, or the provider rejected it."""
    if status and not getattr(error, "in_stream", False):
        return status in TIMEOUT_STATUSES or status < 300
    return getattr(error, "phase", None) not in ("pool", "connect")


def _reported(response: ModelResponse) -> dict[str, Any]:
    usage = response.usage
    reported: dict[str, Any] = {
        names.RESPONSE_MODEL: response.model_name,
        names.FINISH_REASONS: response.finish_reason and [response.finish_reason],
        "gen_ai.response.id": response.provider_response_id,
        "openai.response.service_tier": (response.provider_details or {}).get("service_tier"),
        names.CACHE_READ_TOKENS: usage.cache_read_tokens,
        names.CACHE_WRITE_TOKENS: usage.cache_write_tokens,
        REASONING_TOKENS: usage.output_reasoning_tokens,
        AUDIO_TOKENS: usage.input_audio_tokens,
    }
    reported = {key: value for key, value in reported.items() if value}
    if usage.input_tokens:  # pydantic-ai reports zero when the provider gave no counts.
        reported[names.INPUT_TOKENS] = usage.input_tokens
        reported[names.OUTPUT_TOKENS] = usage.output_tokens
    return reported
