"""The LLM clients whose calls are traced."""

from typing import NamedTuple


class Client(NamedTuple):
    """A client library, our extra for it, and its official instrumentor."""

    module: str
    distribution: str
    extra: str
    instrumentor_module: str
    instrumentor_class: str


_OFFICIAL = "opentelemetry.instrumentation"
OPENAI = Client("openai", "openai", "openai", f"{_OFFICIAL}.genai.openai", "OpenAIInstrumentor")
ANTHROPIC = Client(
    "anthropic", "anthropic", "anthropic", f"{_OFFICIAL}.genai.anthropic", "AnthropicInstrumentor"
)
GOOGLE = Client(
    "google.genai",
    "google-genai",
    "google",
    f"{_OFFICIAL}.google_genai",
    "GoogleGenAiSdkInstrumentor",
)
