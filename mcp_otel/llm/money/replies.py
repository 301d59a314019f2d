"""Read the billed work from a provider's response, in the provider's own fields.

An instrumentor reads only the token counts of one provider. It misses hosted tools, extra steps,
tiers and the fields that other providers add. Work that this module does not know makes a call
unpriced, so that it is never priced too low.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

UNPRICED = "unpriced"
"""The unit of billed work that the price list has no unit for."""
WEB_SEARCHES = "web_searches"

_TOOL_UNITS = {"web_search_call": WEB_SEARCHES, "file_search_call": "storage_searches"}
# These output items of OpenAI's, and these hosted tools of Anthropic's, have no fee of their own.
_FREE_ITEMS = (
    *("message", "reasoning", "function_call", "custom_tool_call", "computer_call", "mcp_"),
    *("local_shell_call", "shell_call", "apply_patch_call", "tool_search_", "additional_tools"),
    *("configuration_update", "current_time_reminder", "clock_call"),
)
_COUNTED_TOOLS = ("web_search", "web_fetch", "advisor", "tool_search_")
_ANTHROPIC_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class ProviderReply:
    """The billed work of one response.

    `client` is `openai`, `anthropic` or `google`, and `path` is the path of the client's base URL.
    """

    client: str
    path: str = "/"
    usage: dict[str, Any] = field(default_factory=dict)
    model: str | None = None
    tier: str | None = None
    speed: str | None = None
    extras: Counter[str] = field(default_factory=Counter)
    """Billed work that may be missing from `usage`, in the units of `genai-prices`."""
    has_arrived: bool = False
    response: Callable[[], Any] | None = None
    """A weak reference to the HTTP response, once one has come with a status of success."""

    def finish(self) -> None:
        """Read the body if the client has not decoded it, as with `with_raw_response`."""
        if self.response and not self.has_arrived:
            self.has_arrived = True
            with suppress(Exception):  # The body may be gone, unread or no JSON.
                self.read(self.response().json())

    def read(self, data: object) -> None:
        """Read the billed work from a decoded response, or from one event of a stream."""
        if not isinstance(data, dict):
            return
        self.has_arrived = True
        body = _as_dict(data.get("message") or data.get("response") or data)
        usage = _as_dict(body.get("usage"))
        self.usage |= {key: value for key, value in usage.items() if value is not None}
        self.model = body.get("model") or self.model
        self.tier = body.get("service_tier") or usage.get("service_tier") or self.tier
        self.speed = usage.get("speed") or self.speed
        self._read_extras(data, body, usage)

    def _read_extras(
        self, data: dict[str, Any], body: dict[str, Any], usage: dict[str, Any]
    ) -> None:
        # OpenAI's stream reports each item when it is done, and all of them again at its end.
        if data.get("type") == "response.output_item.done":
            self.extras += _fees([data.get("item")])
        self.extras |= _fees(_as_list(body.get("output")))
        searches = _as_dict(_as_dict(body.get("tool_usage")).get("web_search"))
        details = _as_dict(
            usage.get("completion_tokens_details") or usage.get("output_tokens_details")
        )
        self.extras |= Counter(
            web_searches=_count(searches, "num_requests")
            or _count(_as_dict(usage.get("server_tool_use")), "web_search_requests"),
            cache_write_1h_tokens=_count(
                _as_dict(usage.get("cache_creation")), "ephemeral_1h_input_tokens"
            ),
            output_audio_tokens=_count(details, "audio_tokens"),
            output_image_tokens=_count(details, "image_tokens"),
        )
        for block in map(_as_dict, [*_as_list(body.get("content")), data.get("content_block")]):
            is_hosted = block.get("type") == "server_tool_use"
            if is_hosted and not str(block.get("name")).startswith(_COUNTED_TOOLS):
                self.extras[UNPRICED] = 1  # Code execution is billed by the container's hour.
        # After a fallback, the usage does not say which of the models' attempts are billed.
        if any(step.get("type") not in ("compaction", "advisor_message") for step in self.steps):
            self.extras[UNPRICED] = 1

    @property
    def api(self) -> str:
        """The kind of response, by the name that `genai-prices` has for it."""
        if self.client != "openai":
            return self.client
        if "prompt_tokens" not in self.usage:
            return "responses"
        return "chat" if "completion_tokens" in self.usage else "embeddings"

    @property
    def steps(self) -> list[dict[str, Any]]:
        """The usage of each of Anthropic's steps, such as a compaction, that the totals omit."""
        steps = map(_as_dict, _as_list(self.usage.get("iterations")))
        return [step for step in steps if step.get("type") != "message"]

    @property
    def tokens(self) -> tuple[int, int]:
        """The input and output tokens as an instrumentor of OpenAI or Anthropic counts them."""
        return _tokens(self.usage)

    @property
    def tokens_outside_totals(self) -> tuple[int, int]:
        """The billed input and output tokens that `tokens` leaves out."""
        steps = [_tokens(step) for step in self.steps]
        return sum(given for given, _ in steps), sum(made for _, made in steps) + self._reasoning

    @property
    def _reasoning(self) -> int:
        """The reasoning tokens that xAI reports outside its count of completion tokens."""
        match self.usage:
            case {
                "prompt_tokens": int(given),
                "completion_tokens": int(made),
                "completion_tokens_details": {"reasoning_tokens": int(reasoning)},
            } if reasoning > made or self.usage.get("total_tokens") == given + made + reasoning:
                return reasoning
        return 0


def google_tier(tier: str | None, traffic_type: str | None) -> str | None:
    """Return the tier, which Vertex AI reports as a type of traffic such as ON_DEMAND_FLEX."""
    traffic = (traffic_type or "").lower().removeprefix("on_demand_").removeprefix("traffic_type_")
    return traffic if traffic not in ("", "unspecified") else tier


def _tokens(usage: dict[str, Any]) -> tuple[int, int]:
    if "prompt_tokens" in usage:
        return _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    return sum(_count(usage, key) for key in _ANTHROPIC_INPUT), _count(usage, "output_tokens")


def _fees(items: list[Any]) -> Counter[str]:
    """Count the uses of hosted tools among the output items of OpenAI's Responses API."""
    fees: Counter[str] = Counter()
    for item in map(_as_dict, items):
        kind = str(item.get("type"))
        if _as_dict(item.get("action")).get("type") in ("open_page", "find_in_page"):
            continue  # Only the search that found the page is billed.
        is_hosted_shell = _as_dict(item.get("environment")).get("type") not in (None, "local")
        if is_hosted_shell or not kind.startswith(_FREE_ITEMS):
            fees[_TOOL_UNITS.get(kind, UNPRICED)] += 1
    return fees


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _count(counts: dict[str, Any], key: str) -> int:
    count = counts.get(key)
    return count if isinstance(count, int) else 0
