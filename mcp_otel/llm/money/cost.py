"""The list price of a provider call, from the prices that `genai-prices` ships with.

They take about half a second to load, so a thread loads them while the first call is under way.
That thread is no daemon: a normal exit waits for it before any provider shuts down.
"""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from mcp_otel.llm.replies import Reply
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage

MAX_WAIT_AT_SIGNAL_S = 0.6  # It comes out of the time that the export has.
MAX_WAIT_AT_FORK_S = 5
MAX_WAITING = 10_000


class Cost(NamedTuple):
    """Unless `is_whole`, the call had work or a tier whose price is not known."""

    dollars: float
    is_whole: bool


_tariff: Callable[[Mapping[str, Any], Sequence[Reply]], Cost | None] | None = None
_loader: threading.Thread | None = None
_loading = False
_waiting: deque[Callable[[], object]] = deque()


def prepare() -> None:
    """Start to load the prices, the first time."""
    global _loader, _loading
    if _loader is None and _is_installed():
        _loading = True
        runtime.state(_Loading)
        _loader = loader = threading.Thread(
            target=Context().run, args=(_load,), name="mcp-otel-prices", daemon=False
        )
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
        _catch_up()


def wait(timeout_s: float) -> None:
    """Return once every finished call is counted: as unpriced, if the prices take longer."""
    if _loader and _loader.is_alive():
        _loader.join(timeout_s)
    _catch_up()


def price(call: Mapping[str, Any], replies: Sequence[Reply] = ()) -> float | None:
    """Return the cost in US dollars of the call with these attributes, if it is known.

    `replies` has one for each of the call's responses, or none.
    """
    found = estimate(call, replies)
    return found.dollars if found and found.is_whole else None


def estimate(call: Mapping[str, Any], replies: Sequence[Reply] = ()) -> Cost | None:
    """Return as much of a call's cost as is known, or None if its model has no price."""
    return _tariff(call, replies) if _tariff else None


@cache
def _is_installed() -> bool:
    return find_spec("genai_prices") is not None


@guarded
def _load() -> None:
    global _tariff, _loading
    try:
        from mcp_otel.llm.money import tariffs

        tariffs.load()
        _tariff = tariffs.estimate
    finally:
        _loading = False
        _catch_up()


def _catch_up() -> None:
    with suppress(IndexError):
        while True:
            _waiting.popleft()()


class _Loading(ProcessState):
    """What a fork or the end of the process must do about prices that are still loading."""

    stage = Stage.PRICES

    def finish(self) -> None:
        if _waiting or not _loading:
            if _loading:
                runtime.flush_soon()  # What is ready need not wait.
            wait(MAX_WAIT_AT_SIGNAL_S)

    def settle(self) -> None:
        if _waiting:
            wait(MAX_WAIT_AT_SIGNAL_S)

    def before_fork(self) -> None:
        """A child would inherit modules that are half imported."""
        is_other = _loader is not threading.current_thread()
        if _loading and _loader and _loader.is_alive() and is_other:
            _loader.join(MAX_WAIT_AT_FORK_S)

    def forked(self) -> None:
        global _loader, _loading
        _loader, _loading = None, False
        _waiting.clear()
