"""The state of one request."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING, Any, cast

from mcp_otel.calls.message import Message
from mcp_otel.core import request
from mcp_otel.core.names import UNKNOWN
from mcp_otel.core.protocol import Json
from mcp_otel.core.request import Listener
from mcp_otel.telemetry import in_flight

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, SpanContext


class Call:
    """The state of one request in flight. Its names are redacted, and safe as labels."""

    tool: str | None = None
    prompt: str | None = None
    resource: str | None = None
    """The URI that it asks for, or the template that stands for it in telemetry."""
    arguments: Any = None
    """Its `redact.arguments.Arguments`, unless it has none or content is captured."""
    is_unserved: bool = False
    """Whether the name that it asks for is known not to be served, rather than not known yet."""
    confirm_name: Callable[[], None] | None = None
    """While the name is not known: for an adapter to call when it sees the SDK find it."""
    peer: tuple[str, str, str] = (UNKNOWN, UNKNOWN, UNKNOWN)
    """The server, client and protocol labels."""
    client_name: str | None = None
    served_in: tuple[Context, SpanContext] | None = None
    """The context that its handler starts in, and its span's ids, which are slow to look up."""
    listener: Listener | None = None
    logging_calls = 0
    logged_error = False
    caught: BaseException | None = None
    """What the SDK caught and turned into an error result."""
    client_error: BaseException | None = None
    """What the latest request to the client failed with."""
    refusal: Exception | None = None
    """Fails the request even if the server's code swallows it."""
    kept_questions: dict[str, tuple[str, Json, str]] | None = None
    """What the server will answer for the client, once that has answered the rest of a round."""
    cancel_reason: str | None = None
    """Set once the client has cancelled it: the reason that it gave, or an empty text."""
    waited_s = 0.0
    """Time spent waiting for a person, which is not the server's."""
    waiting_for_people = 0
    waiting_since_s = 0.0
    variables: dict[str, Any] | None = None
    """What the server's code has bound with structlog, in any of this request's threads."""
    unwound_variables: tuple[int, dict[str, Any]] | None = None
    """The id of the latest exception that unbound some, and what they were when it was raised."""
    handed_to: Any = None
    """The `server.tasks.Task` that goes on with this call, if it is answered with a handle."""
    task: Any = None
    """The `Task`, if this stands for its work rather than for a request on the wire."""
    will_rerun = False
    """Whether the task's work will run again, as a retry or with a person's answer."""
    done = False

    def __init__(self, message: Message) -> None:
        self.message, self.server, self.method = message, message.server, message.method
        self.span: Span = _no_span()
        self.log_fields: dict[str, str] = {}
        self.bound: dict[str, Any] = {}
        self.held: list[Callable[[], None]] = []
        """The SDK's reports of a failure, kept back until it is known whether ours repeats them."""
        self.started_s = self.counted_until_s = perf_counter()

    @property
    def params(self) -> Json:
        """The request's parameters, which are empty once the call has ended."""
        return self.message.params


@cache
def _no_span() -> Span:
    from opentelemetry.trace import INVALID_SPAN  # A process that is switched off loads none of it.

    return INVALID_SPAN


current = cast("ContextVar[Call | None]", request.current)


def being_served() -> list[Call]:
    """Return the calls that this process is serving now."""
    return cast("list[Call]", list(in_flight.requests()))
