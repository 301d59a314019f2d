"""A server, a request as it arrived, and that request in flight, free of any SDK's types."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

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


class Listener(Protocol):
    """The client's end of a request's log records."""

    level: int

    def offer(self, level: str, data: Any, logger: str | None, send: Send | None = None) -> None:
        """Queue a message that is at the client's level or above."""

    def withhold(self) -> None:
        """Count a message that is below the client's level."""

    async def flush(self) -> None:
        """Return once what is queued has been sent."""


class CallView(Protocol):
    """What the floors below `calls`, such as logs and redaction, see of a `calls.call.Call`."""

    server: Server
    method: str
    tool: str | None
    resource: str | None
    client_name: str | None
    arguments: Any
    span: Span
    served_in: tuple[Context, SpanContext] | None
    log_fields: dict[str, str]
    bound: dict[str, Any]
    variables: dict[str, Any] | None
    unwound_variables: tuple[int, dict[str, Any]] | None
    held: list[Callable[[], None]]
    listener: Listener | None
    logged_error: bool
    started_s: float
    counted_until_s: float
    waited_s: float
    waiting_for_people: int
    done: bool

    @property
    def params(self) -> Json: ...


current: ContextVar[CallView | None] = ContextVar("mcp_otel.request", default=None)
