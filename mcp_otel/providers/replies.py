"""What a provider's response said about its usage, in the provider's own words.

An instrumentor knows the fields of one provider. Others that share its client add their own.
"""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Reply:
    """`client` is `openai`, `anthropic` or `google`. `path` is that of its base URL."""

    client: str
    path: str = "/"
    usage: dict[str, Any] = field(default_factory=dict)

    def read(self, data: object) -> None:
        """Take the counts from a decoded response, or from one event of a stream."""
        if isinstance(data, dict):
            holder = data.get("message") or data.get("response") or data
            usage = holder.get("usage") if isinstance(holder, dict) else None
            if isinstance(usage, dict):
                self.usage |= {key: value for key, value in usage.items() if value is not None}

    @property
    def api(self) -> str:
        """The kind of response, by the name that `genai-prices` has for it."""
        if self.client != "openai":
            return self.client
        if "prompt_tokens" not in self.usage:
            return "responses"
        return "chat" if "completion_tokens" in self.usage else "embeddings"

    @property
    def reasoning_apart(self) -> int:
        """The reasoning tokens that are not among the completion's, as xAI reports them."""
        match self.usage:
            case {
                "prompt_tokens": int(given),
                "completion_tokens": int(made),
                "completion_tokens_details": {"reasoning_tokens": int(reasoning)},
            } if reasoning > made or self.usage.get("total_tokens") == given + made + reasoning:
                return reasoning
        return 0
