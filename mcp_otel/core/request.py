"""The request in flight and the server that serves it, free of any SDK's types."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Span

from mcp_otel.core.names import UNKNOWN
from mcp_otel.core.settings import Settings

Json = Mapping[str, Any]
"""A JSON object as it is on the wire, with camelCase keys."""
Send = Callable[[str, Any, str | None], Awaitable[None]]
"""Sends `notifications/message` (level, data, logger) on one request's stream."""

MODERN = "2026-07-28"
"""The first revision with no session. Revisions are dates, so they compare as text."""


@dataclass(eq=False)
class Server:
    """What an adapter knows of one instrumented server."""

    error: Callable[[int, str], Exception]
    """Makes the SDK's exception for a JSON-RPC error."""
    declare_logging: Callable[[bool], None]
    """Adds, or takes back, the `logging` capability and a handler for `logging/setLevel`."""
    given_name: str | None = None
    """None where the SDK made one up."""
    label: str = ""
    """The name in telemetry, fixed when the server first serves."""
    settings: Settings = field(default_factory=Settings)
    keywords: dict[str, object] = field(default_factory=dict)
    wraps_messages: bool = False
    """Whether the SDK's `ctx.info` sends `{"msg": ..., "extra": ...}` rather than the message."""
    is_registered: Callable[[str, str], bool] | None = None
    """Asks a plain registry, if there is one, for a name in `tools` or `prompts`."""
    has: Callable[[str, str], Awaitable[bool]] | None = None
    """The same, for a registry that may have to ask another server."""
    is_named_in_code: bool = False
    """Whether `instrument` was called for it, rather than `run` finding it."""


@dataclass(slots=True)
class Session:
    """What outlives a request on a connection older than 2026-07-28."""

    log_level: str | None = None


class Listener(Protocol):
    """The client's end of a request's log records."""

    level: int

    def offer(self, level: str, data: Any, logger: str | None, send: Send | None = None) -> None:
        """Queue a message that is at the client's level or above."""

    def withhold(self) -> None:
        """Count a message that is below the client's level."""

    async def flush(self) -> None:
        """Return once what is queued has been sent."""


@dataclass(slots=True, eq=False)
class Request:
    """One request. An adapter fills in the first group; names in the second are safe as labels."""

    server: Server
    method: str
    id: str | int | None = None
    params: Json = field(default_factory=dict)
    protocol: str = UNKNOWN
    client_name: str | None = None
    can_sample: bool = False
    session: Session | None = None
    session_id: str | None = None
    transport: str | None = None
    """`pipe`, `tcp`, or None in memory."""
    ambient: Context | None = None
    """The context of the HTTP request, where the handler does not inherit it."""
    is_served_method: bool = True
    send: Send | None = None
    list_page: Callable[[str, str | None], Awaitable[Json]] | None = None
    """Calls the server's own list handler for `tools` or `prompts`, with a cursor."""

    peer: tuple[str, str, str] = (UNKNOWN, UNKNOWN, UNKNOWN)
    """The server, client and protocol labels."""
    tool: str | None = None
    prompt: str | None = None
    log_fields: dict[str, str] = field(default_factory=dict)
    span: Span = INVALID_SPAN
    listener: Listener | None = None
    logging_calls: int = 0
    logged_error: bool = False
    caught: BaseException | None = None
    """What the SDK caught and turned into an error result."""
    refusal: Exception | None = None
    """Fails the request even if the server's code swallows it."""
    held: list[Callable[[], None]] = field(default_factory=list)
    """The SDK's own reports of a failure, kept back until it is known whether ours repeats them."""
    done: bool = False

    @property
    def meta(self) -> Json:
        """The request's `_meta`, or nothing if it is absent or malformed."""
        meta = self.params.get("_meta")
        return meta if isinstance(meta, dict) else {}


current: ContextVar[Request | None] = ContextVar("mcp_otel.request", default=None)
