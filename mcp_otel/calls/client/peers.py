"""The server at the other end of a connection, and the names that may become labels."""

from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from opentelemetry.trace import SpanContext

from mcp_otel.calls.name_lists import (
    LISTS,
    MAX_NAMES,
    RESOURCE_LISTS,
    Resources,
    field_of,
    names_on,
)
from mcp_otel.calls.rounds import Rounds
from mcp_otel.core import names, protocol
from mcp_otel.core.causes import Cause
from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import metrics

_SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"


class _Names(ProcessState):
    """A model makes up tool names and a server chooses its own, so each kind has a limit."""

    is_per_test = True

    def __init__(self) -> None:
        self.servers, self.unlisted = LabelLimiter(100), LabelLimiter(100)
        self.revisions, self.methods = LabelLimiter(8), LabelLimiter(32)
        self.listed: set[tuple[str, str, str]] = set()


class FirstRound(NamedTuple):
    """What keeps the rounds of a call in one trace, even if the application has no span open."""

    span: SpanContext
    unasked: set[object]
    """The keys of the input requests that have not gone to a callback yet."""


class Peer:
    """One connection to a server. Its names are redacted, and safe as labels."""

    def __init__(self, sdk_cause_of: Callable[[BaseException], Cause | None]) -> None:
        self.sdk_cause_of = sdk_cause_of
        """Recognises the errors that the client's SDK makes for a timeout or a lost connection."""
        self.label = names.UNKNOWN
        self.protocol: str | None = None
        self.transport: str | None = None
        self.rounds: Rounds[FirstRound] = Rounds()
        self.resources = Resources()
        self.error_type: str | None = None
        """Set once the connection has broken."""
        self._address: dict[str, Any] = {}
        self._session_id: Callable[[], object] = lambda: None
        self._lists_in_full: dict[str, set[str]] = {}
        self._session_started_s: float | None = None

    def locate(self, transport: str, url: object, session_id: Callable[[], object]) -> None:
        """Take the transport and the address. Of a URL, only the host and the port are kept."""
        self.transport, self._session_id = transport, session_id
        with suppress(ValueError):
            if (parts := urlsplit(str(url or ""))).hostname:
                self._address = {
                    names.NETWORK_PROTOCOL: "http",
                    names.SERVER_ADDRESS: clean_name(parts.hostname),
                    names.SERVER_PORT: parts.port or (443 if parts.scheme == "https" else 80),
                }

    def describe(self) -> dict[str, Any]:
        """Return the attributes of a span to this server, as far as they are known by now."""
        session_id = self._session_id()
        known = {
            names.CALLED_SERVER: self.label,
            names.PROTOCOL: self.protocol,
            names.TRANSPORT: self.transport,
            names.SESSION: session_id and clean_name(session_id),
        }
        return {key: value for key, value in known.items() if value} | self._address

    def introduce(self, name: object, revision: object) -> None:
        """Take the server's name and the revision in use, as far as they are known."""
        bounds = runtime.state(_Names)
        if name and isinstance(name, str):
            self.label = bounds.servers.admit(clean_name(name))
        if revision and isinstance(revision, str):
            self.protocol = bounds.revisions.admit(clean_name(revision))

    def learn(self, method: str, params: Json, result: Json) -> None:
        """Learn what a handshake or a list says of the server."""
        if method in protocol.HANDSHAKE:
            info = result.get("serverInfo") or field_of(result.get("_meta"), _SERVER_INFO_KEY)
            self.introduce(field_of(info, "name"), result.get("protocolVersion"))
            if method == "initialize":
                self._session_started_s = perf_counter()
        elif method in RESOURCE_LISTS:
            self.resources.learn(method, result)
        elif (kind := LISTS.get(method)) and isinstance(result.get(kind), list):
            page = set(names_on(result, kind))
            listed = runtime.state(_Names).listed
            for name in list(page)[: max(0, MAX_NAMES - len(listed))]:
                listed.add((self.label, kind, clean_name(name)))
            self._lists_in_full.pop(kind, None)
            if not (params.get("cursor") or result.get("nextCursor")):
                self._lists_in_full[kind] = page

    def first_span_asking(self, input_key: object) -> SpanContext | None:
        """Return the first span of the call that an input request belongs to."""
        for first in self.rounds.kept():
            if input_key in first.unasked:
                first.unasked.remove(input_key)
                return first.span
        return None

    def lacks(self, kind: str, name: str) -> bool:
        """Whether the server's latest list, seen in full, leaves a name out."""
        return kind in self._lists_in_full and name not in self._lists_in_full[kind]

    def has_listed(self, kind: str, name: str) -> bool:
        """Whether a server of this name has listed a tool or prompt, on any connection."""
        return (self.label, kind, name) in runtime.state(_Names).listed

    def label_of(self, kind: str, name: str) -> str:
        """Return the label for a tool or prompt that the server did not turn away."""
        return name if self.has_listed(kind, name) else runtime.state(_Names).unlisted.admit(name)

    @guarded
    def close(self) -> None:
        """Record the session's length, on a revision that has sessions."""
        started_s, self._session_started_s = self._session_started_s, None
        if started_s is not None:
            labels = (self.label, self.protocol, self.transport, self.error_type)
            metrics.observe(names.CLIENT_SESSION_DURATION, labels, perf_counter() - started_s)
            metrics.settle()


def method_label(method: str) -> str:
    """Return the label for a method, which may be an extension's."""
    if method in protocol.CLIENT_METHODS:
        return method
    return runtime.state(_Names).methods.admit(clean_name(method))
