"""The list price of a provider call, from the prices that `genai-prices` ships with.

The prices take about half a second to load, so a thread loads them during the first call.
That thread is not a daemon, so a normal exit waits for it before any provider shuts down.
"""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mcp_otel.llm.money.replies import ProviderReply
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.process.threads import background_thread

if TYPE_CHECKING:
    from mcp_otel.llm.money.price_list import Cost

MAX_WAIT_AT_SIGNAL_S = 0.6  # This wait shortens the time that is left for the export.
MAX_WAIT_AT_FORK_S = 5
MAX_WAITING = 10_000


_estimate: Callable[[Mapping[str, Any], Sequence[ProviderReply]], "Cost | None"] | None = None
_loader: threading.Thread | None = None
_loading = False
_waiting: deque[Callable[[], object]] = deque()


def prepare() -> None:
    """Start to load the prices. Later calls do nothing."""
    global _loader, _loading
    if _loader is None and _is_installed():
        _loading = True
        runtime.state(_PriceLoading)
        _loader = loader = background_thread("mcp-otel-prices", _load, daemon=False)
        try:
            loader.start()
        except RuntimeError:  # Python 3.12 starts no thread during exit.
            _load()


def is_loading() -> bool:
    """Whether `when_ready` would make its work wait."""
    return _loading and len(_waiting) < MAX_WAITING


def when_ready(work: Callable[[], object]) -> None:
    """Do `work` now or, if the prices are still loading, in their thread once they are there."""
    if not is_loading():
        work()
        return
    _waiting.append(work)
    if not _loading:
        _run_waiting()


def wait(timeout_s: float) -> None:
    """Count every finished call. If the prices take too long, those calls are unpriced."""
    if _loader and _loader.is_alive():
        _loader.join(timeout_s)
    _run_waiting()


def price(call: Mapping[str, Any], replies: Sequence[ProviderReply] = ()) -> float | None:
    """Return the cost in US dollars of the call with these attributes, if it is known.

    `replies` is empty, or has one item for each of the call's responses.
    """
    found = estimate(call, replies)
    return found.dollars if found and found.is_whole else None


def estimate(call: Mapping[str, Any], replies: Sequence[ProviderReply] = ()) -> "Cost | None":
    """Return as much of a call's cost as is known, or None if its model has no price."""
    return _estimate(call, replies) if _estimate else None


@cache
def _is_installed() -> bool:
    return find_spec("genai_prices") is not None


@guarded
def _load() -> None:
    global _estimate, _loading
    try:
        from mcp_otel.llm.money import price_list

        price_list.load()
        _estimate = price_list.estimate
    finally:
        _loading = False
        _run_waiting()


def _run_waiting() -> None:
    with suppress(IndexError):
        while True:
            _waiting.popleft()()


class _PriceLoading(ProcessState):
    """Waits for prices that are still loading at a flush, a fork or the end of the process."""

    stage = Stage.PRICES

    def finish(self) -> None:
        if _waiting or not _loading:
            if _loading:
                runtime.flush_soon()  # Other telemetry need not wait for the prices.
            wait(MAX_WAIT_AT_SIGNAL_S)

    def settle(self) -> None:
        if _waiting:
            wait(MAX_WAIT_AT_SIGNAL_S)

    def before_fork(self) -> None:
        """Wait for the loader, or the child would inherit modules that are half imported."""
        is_other = _loader is not threading.current_thread()
        if _loading and _loader and _loader.is_alive() and is_other:
            _loader.join(MAX_WAIT_AT_FORK_S)

    def forked(self) -> None:
        global _loader, _loading
        _loader, _loading = None, False
        _waiting.clear()
