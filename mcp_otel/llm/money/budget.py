"""Enforce `MCP_OTEL_LLM_BUDGET`: reserve a call's highest cost, then charge its real cost."""

import json
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.setting_values import Budget
from mcp_otel.llm import transcript
from mcp_otel.llm.failures import ModelError
from mcp_otel.llm.gen_ai_metrics import AUDIO_TOKENS
from mcp_otel.llm.money import cost, ledger
from mcp_otel.llm.money.replies import ProviderReply
from mcp_otel.process.diagnostics import warn_once

MAX_WAIT_FOR_PRICES_S = 60
_TOKENS_AROUND_BLOCK = 16
_TOKENS_AROUND_TOOLS = 600  # Providers add instructions of their own.
_TOKENS_OF_IMAGE = 5000
_AUDIO_CHARACTERS_PER_TOKEN = 64  # This is base64 at 12 kbit/s and 32 tokens a second.


class Reservation:
    """The dollars held for one call, whose provider, address and model are in `call`.

    Both methods block. If the caller is cancelled, `settle` may run while `hold` still does.
    """

    def __init__(self, server: str, budget: Budget, call: Mapping[str, Any]) -> None:
        self._server, self._budget, self._call = server, budget, call
        self._id: str | None = None
        self._dollars = 0.0
        self._is_settled = False
        self._lock = threading.Lock()

    def hold(self, params: Json, lease_s: float) -> None:
        """Hold the price of a sampling request's prompt and of its `maxTokens`."""
        cost.prepare()
        cost.wait(MAX_WAIT_FOR_PRICES_S)
        highest = cost.estimate({**self._call, **_max_tokens(params)})
        if highest is None:
            raise ModelError(
                f"MCP_OTEL_LLM_BUDGET cannot be kept for {self._call[names.REQUEST_MODEL]}, which "
                "has no known price, so it is not called. List a priced model in MCP_OTEL_MODELS, "
                "upgrade genai-prices, or unset the budget.",
                "denied",
            )
        with self._lock:
            if not self._is_settled:
                self._dollars = highest.dollars
                self._id = ledger.reserve(self._server, self._budget, highest.dollars, lease_s)

    def settle(self, reported: Mapping[str, Any] | None, replies: Sequence[ProviderReply]) -> None:
        """Charge the usage in `reported`.

        Without token counts, the whole reservation is charged. With None, nothing is.
        """
        with self._lock:
            self._is_settled = True
        if self._id is None:
            return
        dollars = 0.0 if reported is None else self._price(reported, replies)
        try:
            ledger.settle(self._server, self._budget, self._id, dollars)
        except ModelError as error:  # The answer is paid for, so the caller still gets it.
            warn_once(f"a call counts in the budget as all that it reserved. {error}")

    def _price(self, reported: Mapping[str, Any], replies: Sequence[ProviderReply]) -> float:
        if names.INPUT_TOKENS in reported:
            answered = {**self._call, **reported}
            for call in (answered, answered | {names.RESPONSE_MODEL: None}):
                if found := cost.estimate(call, replies):
                    return found.dollars if found.is_whole else max(found.dollars, self._dollars)
        return self._dollars


def _max_tokens(params: Json) -> dict[str, int]:
    """Return the most tokens that a request can use: one for each byte, and a guess for media."""
    tokens, audio = _TOKENS_AROUND_BLOCK + _size(params.get("systemPrompt") or ""), 0
    if tools := params.get("tools"):
        tokens += _TOKENS_AROUND_TOOLS + _size(tools)
    for block in transcript.every_block(params["messages"]):
        tokens += _TOKENS_AROUND_BLOCK
        if block["type"] == "image":
            tokens += _TOKENS_OF_IMAGE
        elif block["type"] == "audio":
            audio += len(block["data"]) // _AUDIO_CHARACTERS_PER_TOKEN
        else:
            tokens += _size({key: value for key, value in block.items() if key != "content"})
    counts = {names.INPUT_TOKENS: tokens + audio, names.OUTPUT_TOKENS: params["maxTokens"]}
    return counts | ({AUDIO_TOKENS: audio} if audio else {})


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace"))
