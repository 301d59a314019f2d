"""What every floor knows of a request: its server, its session and a view of its call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import Json
from mcp_otel.core.settings import Settings

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, SpanContext

    from mcp_otel.core.held_lines import HeldLines

Send = Callable[[str, Any, str | None], Awaitable[None]]
"""Sends `notifications/message` (level, data, logger) on one request's stream."""


class SdkErrors(NamedTuple):
    """What one SDK means by the exceptions that it defines and by the words that it raises."""

    package: str
    classes: Mapping[str, Cause]
    """The cause that each class stands for, by the class's name. `ERROR_RESULT` marks a deliberate
    error that the SDK also raises itself, to pass on another server's error result."""
    phrases: Mapping[str, Cause]
    """How a message starts when the SDK blames the caller with a plain `ValueError` or the like."""
    quotes_input: str | None = None
    """A pattern for such a message that quotes the caller's input. Only its group 1 is kept."""


@dataclass(eq=False)
class Server:
    """One server. Its adapter supplies the first group of fields."""

    error: Callable[[int, str], Exception] = RuntimeError
    """Makes the SDK's exception for a JSON-RPC error. It has `.error.code` and `.error.message`."""
    declare_logging: Callable[[bool], None] = lambda _: None
    """Adds, or takes back, the `logging` capability and a handler for `logging/setLevel`."""
    given_name: str | None = None
    """The name that the author gave the server, or None where the SDK made one up."""
    version: str | None = None
    wraps_messages: bool = False
    """Whether the SDK's `ctx.info` sends `{"msg": ..., "extra": ...}` rather than the message."""
    is_registered: Callable[[str, str], bool] | None = None
    """Looks for a name in `tools` or `prompts`, without running any code of the server."""
    input_schema: Callable[[str], object] | None = None
    """Gives a tool's input schema or None, without running any code of the server."""
    declared_resources: Callable[[], Iterable[str]] | None = None
    """Gives the URIs and templates of its resources, without running any code of the server."""
    fails_unknown_names: bool = False
    """Whether a success proves that a name is served. Many low-level servers answer any name."""
    is_proxied: bool = False
    """Whether the server's code runs in another process."""

    sdk_errors: Callable[[], Sequence[SdkErrors]] = tuple
    """Gives the errors of each SDK that is loaded, as a tool may use more than one."""
    catalog: Any = None
    """The names that it serves, which `calls.server.tools.catalog` keeps here."""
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
    """What the floors below `calls` see of a `calls.call.Call`, which describes each member."""

    @property
    def server(self) -> Server: ...
    @property
    def method(self) -> str: ...
    @property
    def conversation_fields(self) -> dict[str, str]: ...
    @property
    def params(self) -> Json: ...
    @property
    def tool(self) -> str | None: ...
    @property
    def resource(self) -> str | None: ...
    @property
    def client_name(self) -> str | None: ...
    @property
    def arguments(self) -> Any: ...
    @property
    def span(self) -> Span: ...
    @property
    def served_in(self) -> tuple[Context, SpanContext] | None: ...
    @property
    def log_fields(self) -> Mapping[str, str]: ...
    @property
    def bound(self) -> dict[str, Any]: ...
    @property
    def variables(self) -> dict[str, Any]: ...
    @property
    def unwound_variables(self) -> tuple[int, dict[str, Any]] | None: ...
    @property
    def held(self) -> list[Callable[[], None]]: ...
    @property
    def held_lines(self) -> HeldLines | None: ...
    @property
    def listener(self) -> Listener | None: ...
    @property
    def started_s(self) -> float: ...
    @property
    def waited_s(self) -> float: ...
    @property
    def waiting_for_people(self) -> int: ...
    @property
    def progressed_after_s(self) -> float: ...
    @property
    def task(self) -> object: ...
    @property
    def done(self) -> bool: ...

    def note_logged_error(self) -> None: ...
    def note_unwinding(self, error: BaseException) -> None: ...
    def abandon(self) -> None: ...


current: ContextVar[CallView | None] = ContextVar("mcp_otel.request", default=None)
