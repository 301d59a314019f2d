"""Keep what the messages so far have revealed about the host and the server."""

import re

from mcp_otel.calls.call import Call
from mcp_otel.calls.message import Message
from mcp_otel.calls.server import serving
from mcp_otel.calls.server.configuration import configure
from mcp_otel.core import names, protocol
from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.protocol import Json
from mcp_otel.core.request import Server, Session
from mcp_otel.proxy.observing.answers import RpcError
from mcp_otel.proxy.observing.own_ids import OwnIds
from mcp_otel.proxy.relay.messages import META, JsonObject, member
from mcp_otel.telemetry import liveness

_REVISION = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
MAX_REVISIONS, MAX_UNLISTED = 8, 100


class Peers:
    """The identity, revision and capabilities of the host and the server.

    The server is called `name`, or else what it calls itself, or `fallback` if it serves a request
    before it says.
    """

    def __init__(self, name: str | None, fallback: str, own_ids: OwnIds) -> None:
        self.own_ids = own_ids
        self.server = Server(RpcError, given_name=name or fallback, is_proxied=True)
        configure(self.server, {})
        liveness.note_stdio()
        self.is_named = name is not None
        self.session = Session()
        self.takes_set_level = False
        self._latest = Message(self.server, "", transport="pipe")
        self._idle: Call | None = None
        self._revisions = LabelLimiter(MAX_REVISIONS)
        self._unlisted = LabelLimiter(MAX_UNLISTED)
        self._methods = set(protocol.CLIENT_METHODS)

    def request(self, body: JsonObject) -> Call:
        """Describe a request from the host."""
        method, params = body["method"], member(body, "params", dict)
        meta = member(params, "_meta", dict)
        self.own_ids.are_strings = isinstance(body["id"], str)
        if method == "initialize":
            revision, client = params.get("protocolVersion"), params.get("clientInfo")
            self._learn_client(revision, client, params.get("capabilities"), self.session)
        elif f"{META}protocolVersion" in meta:
            revision, client = meta[f"{META}protocolVersion"], meta.get(f"{META}clientInfo")
            self._learn_client(revision, client, meta.get(f"{META}clientCapabilities"), None)
        latest = self._latest
        message = Message(
            self.server,
            method,
            body["id"],
            params,
            latest.protocol,
            latest.client_name,
            latest.client_version,
            latest.can_sample,
            latest.can_elicit,
            session=latest.session,
            transport="pipe",
            is_served_method=method in self._methods,
        )
        return Call(message)

    def learn(self, handshake: Call, result: Json) -> None:
        """Take in the server's answer to `initialize` or `server/discover`."""
        meta = member(result, "_meta", dict)
        about = result.get("serverInfo") or meta.get(f"{META}serverInfo")
        if not self.is_named:
            self.server.given_name = member(about, "name", str).strip() or self.server.given_name
        self.server.version, self.is_named = member(about, "version", str) or None, True
        if handshake.method == "initialize":
            self.takes_set_level = "logging" in member(result, "capabilities", dict)
            agreed = self._revision(result.get("protocolVersion"))
            handshake.amend(protocol=agreed)
            self._latest = self._latest._replace(protocol=agreed)
        self._idle = None

    def admits(self, name: str) -> bool:
        """Whether an unlisted name may be a label. They are capped, as some servers accept any."""
        return self._unlisted.admit(name) != names.OTHER

    def note_served(self, method: str) -> None:
        """Note that the server serves a custom method, so that later calls are labelled with it."""
        if self.admits(method):
            self._methods.add(method)

    def idle(self) -> Call:
        """Return the placeholder call for messages that belong to no single request."""
        if self._idle is None:
            self._idle, self.is_named = Call(self._latest), True
            serving.prepare_idle(self._idle)
        return self._idle

    def _learn_client(
        self, revision: object, client: object, capabilities: object, session: Session | None
    ) -> None:
        offers = capabilities if isinstance(capabilities, dict) else {}
        latest = Message(
            self.server,
            "",
            protocol=self._revision(revision),
            client_name=member(client, "name", str) or None,
            client_version=member(client, "version", str) or None,
            can_sample=offers.get("sampling") is not None,
            can_elicit=offers.get("elicitation") is not None,
            session=session,
            transport="pipe",
        )
        if latest != self._latest:
            self._latest, self._idle = latest, None

    def _revision(self, stated: object) -> str:
        if isinstance(stated, str) and _REVISION.fullmatch(stated):
            return self._revisions.admit(stated)
        return names.UNKNOWN
