"""The LLM clients whose calls are traced."""

from typing import NamedTuple


class LLMClient(NamedTuple):
    """A client library, our extra for it, and its official instrumentor."""

    module: str
    distribution: str
    extra: str
    instrumentor_module: str
    instrumentor_class: str


_OFFICIAL = "opentelemetry.instrumentation"
OPENAI = LLMClient("openai", "openai", "openai", f"{_OFFICIAL}.genai.openai", "OpenAIInstrumentor")
ANTHROPIC = LLMClient(
    "anthropic", "anthropic", "anthropic", f"{_OFFICIAL}.genai.anthropic", "AnthropicInstrumentor"
)
GOOGLE = LLMClient(
    "google.genai",
    "google-genai",
    "google",
    f"{_OFFICIAL}.google_genai",
    "GoogleGenAiSdkInstrumentor",
)
