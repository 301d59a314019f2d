"""Which tool and prompt names a server really serves. Only those may become labels.

Each tool's input schema is kept too.
Names come from the lists that clients ask for, and from the SDK's own registry. A low-level server
has none, so its list handler is called, as a client would: ahead of a request or after it, and
never while one is being served.
"""

import asyncio
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

import anyio

from mcp_otel.calls.call import Call, being_served
from mcp_otel.calls.message import Message
from mcp_otel.calls.name_lists import KINDS, MAX_NAMES, Resources, entries_on, field_of
from mcp_otel.calls.record import span_name
from mcp_otel.calls.server.tools.definitions import Definitions
from mcp_otel.calls.server.tools.schemas import Shape
from mcp_otel.core import names
from mcp_otel.core.limits import LabelLimiter, TokenBucket
from mcp_otel.core.protocol import LISTEN, Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import Server
from mcp_otel.process.diagnostics import guarded

MAX_PAGES = 100
MAX_ARGUMENT_LABELS = 1000
_QUICK_S = 0.05
MAX_LISTING_S = 2.0


class Catalog:
    """The names that one server has listed, or that its registry has confirmed."""

    def __init__(self) -> None:
        self.names: dict[str, set[str]] = {kind: set() for kind in KINDS.values()}
        self.resources = Resources()
        self.definitions = Definitions()
        self.argument_labels = LabelLimiter(MAX_ARGUMENT_LABELS)
        self._listed_schemas: dict[str, object] = {}
        self._found_schemas: dict[str, object] = {}
        self._shapes: dict[str, Shape] = {}
        self.listed: set[str] = set()
        """The kinds whose list has been seen to its end."""
        self.listing: anyio.Event | None = None
        """Exists while we run the list handler. A request that arrives meanwhile waits for it."""
        self._slow: set[str] = set()
        self._later: asyncio.Task[None] | None = None
        # Made-up names must not keep a list handler, which may ask a database, busy.
        self._budget = TokenBucket(10, 0.1)

    def learn(self, kind: str, page: Json) -> dict[str, Any]:
        """Take in one page of a list result, and return the entries whose names may be labels."""
        admitted = {name: entry for name, entry in entries_on(page, kind) if self.add(kind, name)}
        if kind == "tools":
            for name, tool in admitted.items():
                self._listed_schemas[name] = field_of(tool, "inputSchema")
        if not page.get("nextCursor"):
            self.listed.add(kind)
        return admitted

    def note_schema(self, name: str, schema: object) -> None:
        """Take the input schema of a served tool that the SDK has just looked up."""
        if name in self.names["tools"]:
            self._found_schemas[name] = schema

    def shape(self, server: Server, name: str) -> Shape | None:
        """Return a tool's input schema. What clients were told counts before what the SDK holds."""
        schema = self._listed_schemas.get(name) or self._found_schemas.get(name)
        if schema is None and server.input_schema and name in self.names["tools"]:
            schema = server.input_schema(name)
        if schema is None:
            return None
        shape = self._shapes.get(name)
        if shape is None or shape.schema is not schema:
            shape = self._shapes[name] = Shape(schema)
        return shape

    def add(self, kind: str, name: str) -> bool:
        """Take a name as served, and return whether there was room for it."""
        if len(self.names[kind]) < MAX_NAMES:
            self.names[kind].add(name)
        return name in self.names[kind]

    def knows(self, server: Server, kind: str, name: str) -> bool:
        """Whether the name is known to be served, without any waiting."""
        if name in self.names[kind]:
            return True
        is_registered = server.is_registered and server.is_registered(kind, name)
        return bool(is_registered) and self.add(kind, name)

    async def list_ahead(self, message: Message, kind: str) -> None:
        """Call the list handler now, if that is free and has not proved slow."""
        if kind not in self._slow and self._may_list(message):
            self.listing = anyio.Event()
            await self._list(message.list_page, kind, self.listing)

    def list_later(self, message: Message, kind: str) -> "asyncio.Task[None] | None":
        """Call the list handler in a task, for a name that its request has ended without."""
        if kind in self.listed or not self._may_list(message):
            return None
        with suppress(RuntimeError):  # trio has no task that may outlive the request.
            loop, self.listing = asyncio.get_running_loop(), anyio.Event()
            self._later = loop.create_task(self._list(message.list_page, kind, self.listing))
            return self._later
        return None

    def _may_list(self, message: Message) -> bool:
        server = message.server
        if self.listing or not message.list_page or server.is_registered:
            return False
        others = being_served()
        is_busy = any(other.server is server and other.method != LISTEN for other in others)
        return not is_busy and self._budget.take()

    async def _list(self, list_page: Any, kind: str, finished: anyio.Event) -> None:
        started_s, cursor = monotonic(), None
        try:
            # The server's own code runs here. If it fails, the name simply stays unknown.
            with suppress(Exception), anyio.move_on_after(MAX_LISTING_S):
                for _ in range(MAX_PAGES):
                    page = await list_page(kind, cursor)
                    self.learn(kind, page)
                    if not (cursor := page.get("nextCursor")):
                        break
        finally:
            if monotonic() - started_s > _QUICK_S:
                self._slow.add(kind)
            self.listing = None
            finished.set()


def of(server: Server) -> Catalog:
    """Return a server's catalog."""
    known: Catalog = server.catalog or Catalog()
    server.catalog = known
    return known


@guarded
def unknown_kind(call: Call) -> str | None:
    """Return `tools` or `prompts`, if the request asks for one that is not known yet."""
    kind, name = call.kind, call.message.params.get("name")
    if kind and type(name) is str and not of(call.server).knows(call.server, kind, name):
        return kind
    return None


def label(call: Call) -> None:
    """Set the call's tool or prompt: its name if the server is known to serve it, else `_OTHER`."""
    kind, name = call.kind, call.asked_for
    if not kind:
        return
    known = of(call.server)
    is_served = type(name) is str and name in known.names[kind]
    shown = clean_name(name) if is_served else names.OTHER
    call.is_unserved = not is_served and (kind in known.listed or call.server.fails_unknown_names)
    may_be_served = type(name) is str and not is_served
    call.confirm_name = partial(_confirm, call, kind) if may_be_served else None
    if kind == "tools":
        call.tool = call.log_fields[names.TOOL] = shown
    else:
        call.prompt = shown


def relabel(call: Call) -> None:
    """Label a call and its span again, now that more names are known."""
    label(call)
    call.span.update_name(span_name(call))
    key = names.TOOL if call.tool else names.PROMPT
    call.span.set_attribute(key, call.tool or call.prompt or "")


@guarded
def _confirm(call: Call, kind: str) -> None:
    of(call.server).add(kind, str(call.asked_for))
    relabel(call)
