"""`generate`: a completion from one of the server's own models, with one audit record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_fields
from mcp_otel.core.refusals import refusal
from mcp_otel.core.request import current
from mcp_otel.llm import transcript
from mcp_otel.llm.failures import ModelError
from mcp_otel.llm.models import profiles
from mcp_otel.llm.models.completions import Completion
from mcp_otel.process import keyed_hash
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline
from mcp_otel.telemetry.logs.audit import prompt_digest


@dataclass(frozen=True)
class ModelAnswer:
    """What a model said, and its name as the provider reported it."""

    text: str
    model: str


async def generate(
    prompt: str | Iterable[Any],
    *,
    profile: str | None = None,
    system: str | None = None,
    max_tokens: int | None = None,
) -> ModelAnswer:
    """Ask the models of a profile, by default the first one. An answer always has text.

    A refusal, a failure or an answer without text is a `RuntimeError` that says why.
    """
    is_one = isinstance(prompt, str | Mapping) or hasattr(prompt, "model_dump")
    messages = [_message(item) for item in ([prompt] if is_one else prompt)]
    if not isinstance(system, str | None):
        raise TypeError(f"system must be a string, not {type(system).__name__}.")
    params = {"messages": messages, "systemPrompt": system, "maxTokens": max_tokens}
    await keyed_hash.ready()
    completion, outcome, text = Completion(params), "error", None
    try:
        result = await completion.run(partial(profiles.named, profile))
        text = transcript.text([result])
        if not text.strip():  # An answer that is empty for another reason has raised already.
            raise ModelError(
                f"{result['model']} gave no answer: it reached the limit on tokens before it wrote "
                "any text, and thinking counts towards that limit. Raise max_tokens, and "
                "MCP_OTEL_LLM_MAX_TOKENS if it is set."
            )
        outcome = "answered"
        return ModelAnswer(text, result["model"])
    except ModelError as error:
        outcome = error.outcome
        if outcome == "error":
            raise
        refused = refusal(ModelError, str(error))
        vars(refused).update(vars(error))
        raise refused from None
    finally:
        _audit(params, completion, outcome, text)


def _message(given: Any) -> Json:
    """Return a string, a mapping or any SDK's message object as a JSON sampling message."""
    match message := _plain(given):
        case str():
            return {"role": "user", "content": {"type": "text", "text": message}}
        case {"role": role, "content": body}:
            parts = [_plain(block) for block in (body if isinstance(body, list) else [body])]
            parts = [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]
            if all(isinstance(part, Mapping) and "type" in part for part in parts):
                return {"role": role, "content": parts if isinstance(body, list) else parts[0]}
    raise TypeError(
        "The prompt must be a string, or a list of strings and sampling messages, each with a "
        f"role and content. This {type(given).__name__} is neither."
    )


def _plain(value: Any) -> Any:
    dump = getattr(value, "model_dump", None)
    return dump(by_alias=True, mode="json", exclude_none=True) if dump else value


@guarded
def _audit(params: Json, completion: Completion, outcome: str, answer: str | None) -> None:
    if not runtime.settings.enabled:
        return
    request, system, messages = current.get(), params["systemPrompt"] or "", params["messages"]
    fields = {
        names.CLIENT: request and (request.client_name or names.UNKNOWN),
        names.LLM_SOURCE: "provider",
        names.LLM_MODEL: completion.model or names.UNKNOWN,
        names.LLM_OUTCOME: outcome,
        names.PROMPT_SIZE: len(system) + len(transcript.text(messages)),
        names.PROMPT_DIGEST: prompt_digest(system, messages),
        names.ANSWER_SIZE: None if answer is None else len(answer),
        **completion.audit,
    }
    known = clean_fields({key: value for key, value in fields.items() if value is not None})
    pipeline.write("info", "model call", names.AUDIT_LOGGER, known, request)
