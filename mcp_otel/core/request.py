"""A server, a request as it arrived, and that request in flight, free of any SDK's types."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mcp_otel.core.names import UNKNOWN
from mcp_otel.core.protocol import Json
from mcp_otel.core.settings import Settings

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, SpanContext

Send = Callable[[str, Any, str | None], Awaitable[None]]
"""Sends `notifications/message` (level, data, logger) on one request's stream."""


@dataclass(eq=False)
class Server:
    """One instrumented server. An adapter supplies the first group."""

    error: Callable[[int, str], Exception]
    """Makes the SDK's exception for a JSON-RPC error. It has `.error.code` and `.error.message`."""
    declare_logging: Callable[[bool], None]
    """Adds, or takes back, the `logging` capability and a handler for `logging/setLevel`."""
    given_name: str | None = None
    """None where the SDK made one up."""
    version: str | None = None
    wraps_messages: bool = False
    """Whether the SDK's `ctx.info` sends `{"msg": ..., "extra": ...}` rather than the message."""
    is_registered: Callable[[str, str], bool] | None = None
    """Looks for a name in `tools` or `prompts`, without running any code of the server."""
    declared_resources: Callable[[], Iterable[str]] | None = None
    """Gives the URIs and templates of its resources, without running any code of the server."""
    fails_unknown_names: bool = False
    """Whether a success proves that a name is served. Many low-level servers answer any name."""

    label: str = ""
    """The name in telemetry, fixed when the server first serves."""
    settings: Settings = field(default_factory=Settings)
    keywords: dict[str, object] = field(default_factory=dict)
    is_named_in_code: bool = False
    """Whether `instrument` was called for it, rather than `run` finding it."""


@dataclass(slots=True, eq=False)
class Session:
    """What outlives a request on a connection older than 2026-07-28."""

    log_level: str | None = None
    capabilities: Json | None = None
    """What the client declared at its handshake."""


class Http(NamedTuple):
    """The HTTP request that carried an MCP request. The last two are from a verified token."""

    headers: Mapping[str, str]
    version: str | None = None
    address: str | None = None
    port: int | None = None
    auth_client: str | None = None
    subject: str | None = None


@dataclass(slots=True)
class Arrival:
    """What an adapter knows of a request. Nothing in it has been checked or redacted."""

    server: Server
    method: str
    id: str | int | None = None
    params: Json = field(default_factory=dict)
    protocol: str = UNKNOWN
    client_name: str | None = None
    client_version: str | None = None
    can_sample: bool = False
    can_elicit: bool = False
    can_ask: bool = True
    """Whether this request's own stream can carry a request to the client."""
    session: Session | None = None
    session_id: str | None = None
    transport: str | None = None
    """`pipe`, `tcp`, or None in memory."""
    http: Http | None = None
    ambient: Context | None = None
    """The context of the HTTP request, where the handler does not inherit it."""
    is_served_method: bool = True
    send: Send | None = None
    list_page: Callable[[str, str | None], Awaitable[Json]] | None = None
    """Calls the server's own list handler for `tools` or `prompts`, with a cursor."""
    cancel_task: Callable[[str], Awaitable[object]] | None = None
    """Sends `tasks/cancel` for a task's id to the server, in the client's name."""

    @property
    def meta(self) -> Json:
        """The request's `_meta`, or nothing if it is absent or malformed."""
        meta = self.params.get("_meta")
        return meta if isinstance(meta, dict) else {}


class Listener(Protocol):
    """The client's end of a request's log records."""

    level: int

    def offer(self, level: str, data: Any, logger: str | None, send: Send | None = None) -> None:
        """Queue a message that is at the client's level or above."""

    def withhold(self) -> None:
        """Count a message that is below the client's level."""

    async def flush(self) -> None:
        """Return once what is queued has been sent."""


class Request:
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

    def __init__(self, arrival: Arrival) -> None:
        self.arrival, self.server, self.method = arrival, arrival.server, arrival.method
        self.span: Span = _no_span()
        self.log_fields: dict[str, str] = {}
        self.bound: dict[str, Any] = {}
        self.held: list[Callable[[], None]] = []
        """The SDK's reports of a failure, kept back until it is known whether ours repeats them."""
        self.started_s = self.counted_until_s = perf_counter()


@cache
def _no_span() -> Span:
    from opentelemetry.trace import INVALID_SPAN  # A process that is switched off loads none of it.

    return INVALID_SPAN


current: ContextVar[Request | None] = ContextVar("mcp_otel.request", default=None)
