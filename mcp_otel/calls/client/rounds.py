"""Keep the rounds of one call in one trace, even where the application has no span around them."""

from collections import deque
from dataclasses import dataclass

from opentelemetry.trace import SpanContext

from mcp_otel.core.protocol import Json
from mcp_otel.telemetry.sizes import json_bytes

MAX_WAITING = 256


@dataclass(eq=False)
class Waiting:
    """A call whose latest result asked for input."""

    key: int
    first_span: SpanContext
    number: int
    spent_s: float
    unasked: set[object]
    """The keys of the input requests that have not gone to a callback yet."""


class Rounds:
    """The calls of one connection that are between two rounds. A retry may never come."""

    def __init__(self) -> None:
        self._waiting: deque[Waiting] = deque(maxlen=MAX_WAITING)

    def suspend(
        self, params: Json, result: Json, first_span: SpanContext, number: int, spent_s: float
    ) -> None:
        """Take note of a result that asks for input."""
        asked = result.get("inputRequests")
        keys = set(asked) if isinstance(asked, dict) else set()
        key = _key(params, result.get("requestState"))
        self._waiting.append(Waiting(key, first_span, number, spent_s, keys))

    def resume(self, params: Json) -> Waiting | None:
        """Return the call that a retry goes on with."""
        key = _key(params, params.get("requestState"))
        if found := next((call for call in self._waiting if call.key == key), None):
            self._waiting.remove(found)
        return found

    def asking(self, input_key: object) -> SpanContext | None:
        """Return the first span of the call that an input request belongs to."""
        for call in self._waiting:
            if input_key in call.unasked:
                call.unasked.remove(input_key)
                return call.first_span
        return None


def _key(params: Json, state: object) -> int:
    call = [params.get(name) for name in ("name", "uri", "arguments")]
    return hash(json_bytes([call, state], sorts=True))
