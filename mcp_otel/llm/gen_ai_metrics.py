"""The `gen_ai.client.*` metrics of the OpenTelemetry conventions, with bounded labels."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.context import Context

from mcp_otel.core import names
from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.names import Metric
from mcp_otel.core.redact.values import clean_name
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.usage import model_label

AUDIO_TOKENS = "gen_ai.usage.audio.input_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
TOKEN_TYPES = {names.INPUT_TOKENS: "input", names.OUTPUT_TOKENS: "output"}

# Google's instrumentor still uses the provider names of an older convention.
_RENAMED_PROVIDERS = {"gemini": "gcp.gemini", "vertex_ai": "gcp.vertex_ai"}
_MODEL_KEYS = (names.REQUEST_MODEL, names.RESPONSE_MODEL)
_LIMITERS = {
    names.OPERATION: LabelLimiter(20),
    names.PROVIDER: LabelLimiter(20),
    names.SERVER_ADDRESS: LabelLimiter(20),
    names.SERVER_PORT: LabelLimiter(20),
    names.ERROR_TYPE: LabelLimiter(50),
    names.TOKEN_TYPE: LabelLimiter(10),
    names.TOOL: LabelLimiter(50),  # Google's client calls functions by itself.
}
LABELS = (*_MODEL_KEYS, *_LIMITERS)

DURATION = Metric(
    "gen_ai.client.operation.duration",
    "s",
    "Duration of GenAI client operation",
    LABELS,
    tuple(0.01 * 2**step for step in range(14)),
)
TOKEN_USAGE = Metric(
    "gen_ai.client.token.usage",
    "{token}",
    "Number of input and output tokens used by GenAI clients",
    LABELS,
    tuple(4**step for step in range(14)),
)


def provider_name(name: object) -> str:
    """Return the conventions' name for a provider."""
    text = clean_name(name)
    return _RENAMED_PROVIDERS.get(text, text)


def label(key: str, value: Any) -> Any:
    """Return the value of one of `LABELS`, or `_OTHER` once it has had too many."""
    if not value:
        return None
    if key in _MODEL_KEYS:
        return model_label("provider", value)
    admitted = _LIMITERS[key].admit((provider_name if key == names.PROVIDER else clean_name)(value))
    return value if type(value) is int and admitted != names.OTHER else admitted


def observe(metric: Metric, value: float, call: Mapping[str, Any], context: Context | None) -> None:
    """Record a value in a histogram, with labels taken from the call's attributes."""
    metrics.observe(metric, tuple(label(key, call.get(key)) for key in LABELS), value, context)


def measure(call: Mapping[str, Any], elapsed_s: float, context: Context) -> None:
    """Record a call's duration and tokens, as an instrumentor does for its own calls."""
    observe(DURATION, elapsed_s, call, context)
    for key, kind in TOKEN_TYPES.items():
        if key in call:
            observe(TOKEN_USAGE, call[key], {**call, names.TOKEN_TYPE: kind}, context)
