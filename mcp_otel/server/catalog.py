"""Which tool and prompt names a server really serves. Only those may become labels."""

import asyncio
from contextlib import suppress
from typing import Any

import anyio

from mcp_otel.core.limits import TokenBucket
from mcp_otel.core.request import Json, Request, Server

KINDS = {"tools/call": "tools", "prompts/get": "prompts"}
LISTS = {"tools/list": "tools", "prompts/list": "prompts"}

_MOST_NAMES = 10_000
_MOST_PAGES = 100
_WAIT_S = 0.05
_REGISTRY_WAIT_S = 1  # The call itself has to ask the same registry.
_GIVE_UP_S = 10


class Catalog:
    """The names that one server has listed, or that its registry has confirmed."""

    def __init__(self) -> None:
        self.names: dict[str, set[str]] = {kind: set() for kind in KINDS.values()}
        self._listings: dict[str, asyncio.Task[None]] = {}
        # Made-up names must not keep a list handler, which may ask a database, busy.
        self._budget = TokenBucket(10, 0.1)

    def learn(self, kind: str, page: Json) -> None:
        """Take in one page of a list result."""
        for item in page.get(kind) or ():
            self._add(kind, item["name"])

    def knows(self, server: Server, kind: str, name: str) -> bool:
        """Whether the name is known to be served, without any waiting."""
        if (
            name not in self.names[kind]
            and server.is_registered
            and server.is_registered(kind, name)
        ):
            self._add(kind, name)
        return name in self.names[kind]

    async def look_up(self, request: Request, kind: str, name: str) -> "asyncio.Task[None] | None":
        """Find out about a new name. If that takes long, return the task that is still at it."""
        wait_s = _WAIT_S
        if request.server.has:
            wait_s = _REGISTRY_WAIT_S
            finding = self._ask_registry(request.server, kind, name)
        elif (running := self._listings.get(kind)) and not running.done():
            return running
        elif request.list_page and self._budget.take():
            finding = self._list(request, kind)
        else:
            return None
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # trio has no task that may outlive the request.
            await finding
            return None
        task = self._listings[kind] = loop.create_task(finding)
        await asyncio.wait([task], timeout=wait_s)
        return None if task.done() else task

    def _add(self, kind: str, name: Any) -> None:
        if len(self.names[kind]) < _MOST_NAMES:
            self.names[kind].add(name)

    # The server's own code runs in these two. If it fails, the name simply stays unknown.

    async def _ask_registry(self, server: Server, kind: str, name: str) -> None:
        with suppress(Exception), anyio.move_on_after(_GIVE_UP_S):
            if server.has and await server.has(kind, name):
                self._add(kind, name)

    async def _list(self, request: Request, kind: str) -> None:
        list_page, cursor = request.list_page, None
        with suppress(Exception), anyio.move_on_after(_GIVE_UP_S):
            for _ in range(_MOST_PAGES):
                page = await list_page(kind, cursor) if list_page else {}
                self.learn(kind, page)
                if not (cursor := page.get("nextCursor")):
                    break
