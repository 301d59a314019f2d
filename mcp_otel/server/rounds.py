"""Calls of several rounds: a result asks the client for input, and the client calls again.

The retry has a new request id, so it is recognised by what the client must echo. `requestState`
is only ever read. The retry may never come, so what is remembered is bounded in count and age.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from time import monotonic

from mcp_otel.core.request import Json, Request
from mcp_otel.export import shutdown
from mcp_otel.runtime.pump import after_fork
from mcp_otel.sampling import exchanges
from mcp_otel.server import deprecations

MOST_WAITING = 256
LONGEST_WAIT_S = 600
_MOST_EXCHANGES = 32


@dataclass(eq=False)
class Round:
    """Which round a request is, and the time that the server spent on the earlier ones."""

    number: int
    earlier_s: float = 0


@dataclass(eq=False)
class _Waiting:
    key: bytes
    request: Request
    next: Round
    asked: dict[str, exchanges.Exchange]
    since: float = field(default_factory=monotonic)


_waiting: list[_Waiting] = []


def suspend(request: Request, result: Json, this: Round | None, elapsed_s: float) -> Round:
    """Take note of an `InputRequiredResult`. If policy refuses it, set `request.refusal`."""
    this = this or Round(1)
    begun, outcome = {}, "denied"
    for name, asked in (result.get("inputRequests") or {}).items():
        method, params = asked.get("method"), asked.get("params") or {}
        if deprecations.use_in_asking(request, method, params) or method != deprecations.SAMPLING:
            continue
        if not request.refusal and (refused := exchanges.refusal(request)):
            outcome, request.refusal = refused
        if exchange := exchanges.begin(request, params):
            begun[name] = exchange
    if request.refusal:
        for exchange in begun.values():
            exchange.finish(request, outcome, error=request.refusal)
        return this

    key = _key(request, result.get("requestState"))
    remembered = replace(request, params={}, send=None, list_page=None, listener=None, done=True)
    following = Round(this.number + 1, this.earlier_s + elapsed_s)
    _waiting.append(_Waiting(key, remembered, following, begun))
    _expire(MOST_WAITING)
    return this


def resume(request: Request) -> Round:
    """Take note of a retry, and finish each sampling exchange that it answers."""
    key = _key(request, request.params.get("requestState"))
    earlier = next((it for it in _waiting if it.key == key), None)
    responses = request.params.get("inputResponses")
    answers = {
        name: answer
        for name, answer in (responses.items() if isinstance(responses, dict) else ())
        if isinstance(answer, dict) and "model" in answer
    }
    if earlier is None:  # Another process asked, so all that is known is that this is no first.
        for answer in list(answers.values())[:_MOST_EXCHANGES]:
            exchanges.Exchange(request, None).finish(request, "answered", answer)
        return Round(2)

    _waiting.remove(earlier)
    request.logged_error = earlier.request.logged_error
    for name, exchange in earlier.asked.items():
        exchange.finish(request, "answered" if name in answers else "declined", answers.get(name))
    return earlier.next


def note_missing_capability(request: Request, error: BaseException) -> None:
    """The SDK refuses to ask a client for something that it has not declared."""
    match getattr(error, "data", None):
        case {"requiredCapabilities": {"sampling": _}}:
            deprecations.count(request, "sampling")
            exchanges.note_unsupported(request)


def _key(request: Request, state: object) -> bytes:
    call = [request.params.get(name) for name in ("name", "uri", "arguments")]
    echoed = [request.server.label, request.client_name, request.method, call, state]
    return hashlib.sha256(json.dumps(echoed, sort_keys=True, default=str).encode()).digest()


def _expire(keep: int = 0) -> None:
    while _waiting and (len(_waiting) > keep or monotonic() - _waiting[0].since > LONGEST_WAIT_S):
        oldest = _waiting.pop(0)
        for exchange in oldest.asked.values():
            exchange.abandon(oldest.request)


shutdown.last_words.append(_expire)
after_fork(_waiting.clear)
