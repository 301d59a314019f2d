"""A request as it arrived or is sent, free of any SDK's types."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from opentelemetry.context import Context

from mcp_otel.core.names import UNKNOWN
from mcp_otel.core.protocol import Json
from mcp_otel.core.request import Send, Server, Session


class Http(NamedTuple):
    """The HTTP request that carried an MCP request."""

    headers: Mapping[str, str]
    version: str | None = None
    address: str | None = None
    port: int | None = None
    auth_client: str | None = None
    """The client id in a verified token."""
    subject: str | None = None
    """The user in a verified token."""


class Message(NamedTuple):
    """What an adapter knows of a request. Nothing in it has been checked or redacted."""

    server: Server
    """The server that the request is for."""
    method: str
    id: str | int | None = None
    params: Json = {}  # noqa: RUF012 (`Json` is a read-only mapping)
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

    def without_payload(self) -> "Message":
        """Return what is worth keeping once the request has ended. `_replace` would be slower."""
        return Message(
            self.server,
            self.method,
            self.id,
            {},
            self.protocol,
            self.client_name,
            self.client_version,
            self.can_sample,
            self.can_elicit,
            self.can_ask,
            self.session,
            self.session_id,
            self.transport,
            self.http,
            None,
            self.is_served_method,
        )

    @property
    def meta(self) -> Json:
        """The request's `_meta`, or nothing if it is absent or malformed."""
        meta = self.params.get("_meta")
        return meta if isinstance(meta, dict) else {}

    @property
    def is_retry(self) -> bool:
        """Whether this is a later round of a call whose result asked the client for input."""
        return "inputResponses" in self.params or "requestState" in self.params
