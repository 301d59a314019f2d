"""Calls of several rounds: a result asks the client for input, and the client calls again.

The retry has a new request id, so it is recognised by what the client must echo. `requestState`
is only ever read. The retry may never come, so the number of waiting calls is bounded.
"""

from dataclasses import dataclass, field
from math import inf
from time import monotonic, perf_counter
from typing import Generic, TypeVar

from mcp_otel.calls.call import Call
from mcp_otel.core.digests import digest_of
from mcp_otel.core.protocol import Json
from mcp_otel.telemetry.sizes import json_bytes

T = TypeVar("T")

MAX_WAITING = 256


@dataclass(eq=False)
class _Waiting(Generic[T]):
    key: str
    round: int
    spent_s: float
    kept: T
    since_s: float = field(default_factory=monotonic)


class Rounds(Generic[T]):
    """The calls that wait for a retry, oldest first, each with what its side keeps for that retry.

    A retry matches only a call of the same `scope`, such as the same server and client.
    """

    def __init__(self, max_wait_s: float = inf) -> None:
        self._waiting: list[_Waiting[T]] = []
        self._max_wait_s = max_wait_s

    def suspend(self, call: Call, result: Json, kept: T, scope: object = None) -> list[T]:
        """Keep a call whose result asks for input. Return what was kept of calls now given up."""
        key = _key(call, scope, result.get("requestState"))
        spent_s = call.earlier_s + perf_counter() - call.started_s
        waiting = self._waiting
        waiting.append(_Waiting(key, call.round or 1, spent_s, kept))
        given_up = []
        while len(waiting) > MAX_WAITING or monotonic() - waiting[0].since_s > self._max_wait_s:
            given_up.append(waiting.pop(0).kept)
        return given_up

    def resume(self, call: Call, scope: object = None) -> T | None:
        """Give a retry its round and its earlier time. Return what was kept, if it is found."""
        key = _key(call, scope, call.params.get("requestState"))
        earlier = next((each for each in self._waiting if each.key == key), None)
        if earlier is None:
            call.round = 2
            return None
        self._waiting.remove(earlier)
        call.round, call.earlier_s = earlier.round + 1, earlier.spent_s
        return earlier.kept

    def kept(self) -> list[T]:
        """Return what is kept of each waiting call."""
        return [each.kept for each in self._waiting]

    def clear(self) -> None:
        """Forget every waiting call."""
        self._waiting.clear()


def _key(call: Call, scope: object, state: object) -> str:
    target = [call.params.get(name) for name in ("name", "uri", "arguments")]
    return digest_of(json_bytes([scope, call.method, target, state], sorts=True))
