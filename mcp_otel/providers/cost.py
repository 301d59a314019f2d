"""The list price of a provider call, from the prices that `genai-prices` ships with.

They take about half a second to load, so a thread loads them while the first call is under way.
That thread is no daemon: a normal exit waits for it before any provider shuts down.
"""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from mcp_otel.core import names
from mcp_otel.providers import conventions
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.owner import runtime
from mcp_otel.runtime.parts import Part, Stage

_LONGEST_WAIT_AT_SIGNAL_S = 0.6  # It comes out of the time that the export has.
_LONGEST_WAIT_AT_FORK_S = 5
_MOST_WAITING = 10_000
# The conventions' provider names that genai-prices does not know, or takes for another's.
_PROVIDER_IDS = {"azure.ai.openai": "azure", "gcp.gen_ai": "google", "x_ai": "x-ai"}
_UNITS = {
    names.INPUT_TOKENS: "input_tokens",
    names.OUTPUT_TOKENS: "output_tokens",
    names.CACHE_READ_TOKENS: "cache_read_tokens",
    names.CACHE_WRITE_TOKENS: "cache_write_tokens",
    "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
    "gen_ai.usage.audio.input_tokens": "input_audio_tokens",
    "gen_ai.usage.audio.output_tokens": "output_audio_tokens",
    "gen_ai.usage.audio.cache_read.input_tokens": "cache_audio_read_tokens",
    "gen_ai.usage.image.input_tokens": "input_image_tokens",
    "gen_ai.usage.image.output_tokens": "output_image_tokens",
    "gen_ai.usage.image.cache_read.input_tokens": "cache_image_read_tokens",
}

_prices: Any = None
_loader: threading.Thread | None = None
_loading = False
_waiting: deque[Callable[[], object]] = deque()


def prepare() -> None:
    """Start to load the prices, the first time."""
    global _loader, _loading
    if _loader is None and _is_installed():
        _loading = True
        runtime.part(_Loading)
        _loader = loader = threading.Thread(
            target=Context().run, args=(_load,), name="mcp-otel-prices", daemon=False
        )
        try:
            loader.start()
        except RuntimeError:  # Python 3.12 starts no thread during exit.
            _load()


def is_loading() -> bool:
    """Whether `when_ready` would make its work wait."""
    return _loading and len(_waiting) < _MOST_WAITING


def when_ready(work: Callable[[], object]) -> None:
    """Do `work` now or, if the prices are still loading, in their thread once they are there."""
    if not is_loading():
        work()
        return
    _waiting.append(work)
    if not _loading:
        _catch_up()


def wait(timeout_s: float) -> None:
    """Return once every finished call is counted: as unpriced, if the prices take longer."""
    if _loader and _loader.is_alive():
        _loader.join(timeout_s)
    _catch_up()


def price(call: Mapping[str, Any]) -> float | None:
    """Return the cost in US dollars of the call with these attributes, if it is known."""
    model = call.get(names.RESPONSE_MODEL) or call.get(names.REQUEST_MODEL)
    provider = _provider_id(call.get(names.PROVIDER), call.get(conventions.ADDRESS))
    if not (_prices and model and provider):
        return None
    counts = {unit: call[key] for key, unit in _UNITS.items() if key in call}
    tier = call.get("openai.response.service_tier")
    try:
        found = _prices.calc_price(
            _prices.Usage(**counts),
            str(model).removeprefix("models/"),  # Google takes either form.
            provider_id=provider,
            price_context={"service_tier": tier} if tier else None,
        )
    except (LookupError, ValueError):  # An unknown model, or counts that contradict each other.
        return None
    return float(found.total_price)


@cache
def _is_installed() -> bool:
    return find_spec("genai_prices") is not None


def _provider_id(name: str | None, address: str | None) -> str | None:
    return _prices and name and (_host_of(address) or _PROVIDER_IDS.get(name, name))


@lru_cache(maxsize=64)
def _host_of(address: str | None) -> str | None:
    """Many providers are called with OpenAI's client, and only the address says who bills."""
    with suppress(LookupError):
        snapshot = _prices.data_snapshot.get_snapshot()
        return address and str(snapshot.find_provider(None, None, f"https://{address}/").id)
    return None


@guarded
def _load() -> None:
    global _prices, _loading
    try:
        import genai_prices

        genai_prices.data_snapshot.get_snapshot()
        _prices = genai_prices
    finally:
        _loading = False
        _catch_up()


def _catch_up() -> None:
    with suppress(IndexError):
        while True:
            _waiting.popleft()()


class _Loading(Part):
    """What a fork or the end of the process must do about prices that are still loading."""

    stage = Stage.PRICES

    def finish(self) -> None:
        if _waiting or not _loading:
            if _loading:
                runtime.hurry()  # What is ready need not wait.
            wait(_LONGEST_WAIT_AT_SIGNAL_S)

    def settle(self) -> None:
        if _waiting:
            wait(_LONGEST_WAIT_AT_SIGNAL_S)

    def before_fork(self) -> None:
        """A child would inherit modules that are half imported."""
        is_other = _loader is not threading.current_thread()
        if _loading and _loader and _loader.is_alive() and is_other:
            _loader.join(_LONGEST_WAIT_AT_FORK_S)

    def forked(self) -> None:
        global _loader, _loading
        _loader, _loading = None, False
        _waiting.clear()
