"""For hosts: decide which sampling requests reach the model, and keep a record of each."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import anyio
from mcp import types
from mcp.types import CreateMessageRequestParams, ErrorData
from pydantic import BaseModel

from mcp_otel import entry
from mcp_otel.calls.sampling.prompts import summarize_request
from mcp_otel.core import names
from mcp_otel.core.limits import SlidingWindow
from mcp_otel.core.protocol import DECLINED
from mcp_otel.core.request import current
from mcp_otel.core.setting_values import parse_rate
from mcp_otel.process import keyed_hash
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks.servers.mcp.translation import as_json
from mcp_otel.telemetry.logs import pipeline

if TYPE_CHECKING:
    from mcp_otel.calls.sampling.host_record import HostRecord

__all__ = ["Review", "SamplingGuard", "guard_sampling"]

_T = TypeVar("_T")
_MaybeAsync: TypeAlias = _T | Awaitable[_T]

_RESULTS = (
    types.CreateMessageResult,
    getattr(
        types, "CreateMessageResultWithTools", types.CreateMessageResult
    ),  # Early 1.x lacks it.
)
_REFUSALS = {
    "denied": "The host does not allow sampling for this server.",
    "rate_limited": "The host has paused sampling for this server, which went over its rate limit.",
    "prompt_rejected": "The host rejected the sampling request.",
    "answer_rejected": "The host withheld the model's answer.",
}


@dataclass(frozen=True)
class Review:
    """The request that a review hook decides on. The hook may change its SDK objects (copies)."""

    server: str
    params: CreateMessageRequestParams
    """The whole request, system prompt included. In `review_answer`, it has the edits."""
    flags: tuple[str, ...]
    """Why the server's prompt looks like an injection, if it does."""
    answer: Any = None
    """The callback's result; None in `review_prompt`."""


_Reviewer: TypeAlias = Callable[[Review], _MaybeAsync[bool | BaseModel]]


def guard_sampling(
    callback: Callable[[Any, CreateMessageRequestParams], Any],
    *,
    server: str,
    allow: bool | Callable[[str], _MaybeAsync[bool]] = True,
    limit: str | None = None,
    on_pause: Callable[[str], object] | None = None,
    review_prompt: _Reviewer | None = None,
    review_answer: _Reviewer | None = None,
) -> "SamplingGuard":
    """Wrap the official client's sampling callback for one server, which the host names.

    The request that exceeds `limit`, such as `10/minute`, pauses the server until `resume` and
    calls `on_pause`. A review hook returns True, False or an edited copy of what it reviews.
    Hooks may be sync or async; one that raises or returns anything else denies. A bad argument
    raises here, since a guard that was misread would let through what it was meant to stop.
    """
    if not isinstance(server, str) or not server:
        raise ValueError(f"server={server!r:.80} is not valid. Use the host's name for the server.")
    if not callable(callback):
        raise TypeError("callback is not callable. Pass the client's sampling callback.")
    if not (isinstance(allow, bool) or callable(allow)):
        raise TypeError(f"allow={allow!r:.80} is not valid. Use True, False or a function.")
    hooks = {"on_pause": on_pause, "review_prompt": review_prompt, "review_answer": review_answer}
    for name, hook in hooks.items():
        if hook is not None and not callable(hook):
            raise TypeError(f"{name}={hook!r:.80} is not valid. Use a function or None.")
    try:
        window = None if limit is None else SlidingWindow(parse_rate(limit))
    except ValueError as error:
        raise ValueError(f"limit={limit!r:.80} is not valid. Use {error}.") from None
    policy = allow if callable(allow) else lambda _: allow
    return SamplingGuard(callback, server, window, {"allow": policy, **hooks})


class SamplingGuard:
    """The sampling callback that `guard_sampling` returns."""

    def __init__(
        self, callback: Any, server: str, window: SlidingWindow | None, hooks: dict[str, Any]
    ) -> None:
        self._callback, self._server, self._window, self._hooks = callback, server, window, hooks
        self._paused = False
        self._is_recorded = entry.start_export()

    @property
    def paused(self) -> bool:
        """Whether the server went over its limit and has not been resumed."""
        return self._paused

    def resume(self) -> None:
        """End a pause, with the whole limit available again."""
        if self._paused and self._window:
            self._window, self._paused = SlidingWindow(self._window.rate), False

    async def __call__(self, context: Any, params: CreateMessageRequestParams) -> Any:
        """Return the answer, or an `ErrorData`. What the callback raises passes through."""
        await keyed_hash.ready()
        exchange = _GuardedExchange(self._server, params, self._is_recorded)
        with exchange.recorded():
            try:
                return await self._answer(exchange, context, params)
            except _RefusedError as refused:
                exchange.outcome = refused.outcome
                return ErrorData(code=DECLINED, message=_REFUSALS[refused.outcome])

    async def _answer(self, exchange: "_GuardedExchange", context: Any, params: Any) -> Any:
        await self._admit(exchange)
        if self._hooks["review_prompt"]:
            params = await self._review(exchange, "prompt", params)
        if self._paused:  # The server may have been paused during the review.
            raise _RefusedError("rate_limited")
        answer = await _call_and_await(self._callback, context, params)
        if isinstance(answer, ErrorData):
            exchange.outcome = "declined" if answer.code == DECLINED else "error"
            return answer
        exchange.answer = answer
        if self._hooks["review_answer"]:
            exchange.answer = await self._review(exchange, "answer", params, answer)
        exchange.outcome = "answered"
        return exchange.answer

    async def _admit(self, exchange: "_GuardedExchange") -> None:
        allowed = False
        with exchange.logging_hook_errors("allow"):
            verdict = await _call_and_await(self._hooks["allow"], self._server)
            if not isinstance(verdict, bool):
                raise TypeError(f"it returned a {type(verdict).__name__}; return True or False")
            allowed = verdict
        if not allowed:
            raise _RefusedError("denied")
        if self._paused:
            raise _RefusedError("rate_limited")
        if self._window and not self._window.take():
            self._paused = True
            if on_pause := self._hooks["on_pause"]:
                # On 2026-07-28 the first refusal cancels the other requests of its round.
                with anyio.CancelScope(shield=True), exchange.logging_hook_errors("on_pause"):
                    await _call_and_await(on_pause, self._server)
            raise _RefusedError("rate_limited")

    async def _review(
        self, exchange: "_GuardedExchange", part: str, params: Any, answer: Any = None
    ) -> Any:
        """Return the prompt or the answer with its hook's edits, or raise if it is rejected."""
        with exchange.logging_hook_errors(f"review_{part}"):
            review = Review(self._server, deepcopy(params), exchange.flags, deepcopy(answer))
            given, copy = (params, review.params) if part == "prompt" else (answer, review.answer)
            verdict = await _call_and_await(self._hooks[f"review_{part}"], review)
            if verdict is not False:
                passed = _validated(copy if verdict is True else verdict, given)
                if passed is not given:
                    exchange.edited.append(part)
                return passed
        raise _RefusedError(f"{part}_rejected")


class _RefusedError(Exception):
    def __init__(self, outcome: str) -> None:
        self.outcome = outcome


async def _call_and_await(function: Callable[..., Any], *args: Any) -> Any:
    result = function(*args)
    return await result if inspect.isawaitable(result) else result


def _validated(verdict: Any, given: Any) -> Any:
    """Return a hook's edit, validated against the protocol, or `given` if nothing changed."""
    kinds = (type(given),) if isinstance(given, CreateMessageRequestParams) else _RESULTS
    if not isinstance(verdict, kinds):
        wanted = f"True, False or a {kinds[0].__name__}"
        raise TypeError(f"it returned a {type(verdict).__name__}; return {wanted}")
    # `model_copy` checks nothing, and 1.x and 2.x spell fields differently. An edit that went to
    # the wrong name would let the original through.
    known = {*type(verdict).model_fields, *given.model_fields_set}
    if unknown := verdict.model_fields_set - known:
        raise TypeError(f"a {type(verdict).__name__} has no field {min(unknown)}")
    if verdict == given:
        return given
    return verdict.model_validate(verdict.model_dump(by_alias=True, warnings=False))


class _GuardedExchange:
    """The outcome of one sampling request, and its telemetry."""

    def __init__(self, server: str, params: Any, is_recorded: bool) -> None:
        self.outcome = "error"
        self.answer: Any = None
        self.edited: list[str] = []
        self.flags: tuple[str, ...] = ()
        self._server = server
        self._record: HostRecord | None = None
        self._begin(params, is_recorded)

    @contextmanager
    def recorded(self) -> Iterator[None]:
        """Make the span current, and record how the block ends."""
        # A server in this process may have a current request. The host must not log under it.
        serving = current.get()
        current.set(None)
        with self._record.current() if self._record else nullcontext():
            try:
                yield
            except BaseException as error:
                self.outcome = "error" if isinstance(error, Exception) else names.CANCELLED
                self._finish(error if isinstance(error, Exception) else None)
                raise
            else:
                self._finish(None)
            finally:
                current.set(serving)

    @contextmanager
    def logging_hook_errors(self, hook: str) -> Iterator[None]:
        """Log a hook's exception for the host, and keep it from the server."""
        try:
            yield
        except Exception as error:
            fields = {names.HOST_SERVER: self._server, names.HOST_HOOK: hook}
            pipeline.log("error", "sampling hook failed", names.SCOPE, fields, None, error)

    @guarded
    def _begin(self, params: Any, is_recorded: bool) -> None:
        asked = as_json(params)
        summary = summarize_request(asked, runtime.settings.captures_content)
        self.flags = tuple(summary.audit.get(names.LLM_FLAGS, ()))
        if is_recorded and runtime.settings.enabled:
            from mcp_otel.calls.sampling.host_record import HostRecord

            self._record = HostRecord(self._server, summary, asked.get("_meta") or {})

    @guarded
    def _finish(self, error: Exception | None) -> None:
        if self._record:
            answer = None if self.answer is None else as_json(self.answer)
            self._record.finish(self.outcome, answer, self.edited, error)
