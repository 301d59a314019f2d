"""Group requests into conversations: by the host's id, else by session, else by who and pauses."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from mcp_otel.core import names
from mcp_otel.core.text import one_line
from mcp_otel.history.files import sieve
from mcp_otel.history.files.reading import History
from mcp_otel.history.otlp.items import Item, ItemOrigin, text_attribute
from mcp_otel.history.report.scan import EndedRequest, Scan

BY_ID, BY_SESSION = "conversation_id", "session"
BY_HOST_PROCESS, BY_CALLER = _ENDED_BY_A_PAUSE = "host_process", "caller"
PAUSE_NS = 300 * 10**9
"""A host that calls none of its servers for longer than this begins another conversation."""
MAX_CONVERSATIONS = 2000
MAX_SERVERS = 50
MAX_ID_CHARACTERS = 200

# A host lists and pings by itself, so other methods neither make a conversation nor prolong one.
_CALLS = frozenset({"tools/call", "prompts/get", "resources/read"})
_KEY_ATTRIBUTES = (names.CONVERSATION, names.SESSION, names.TRANSPORT, names.CALLER)
_TIME_IN_ID = "%Y%m%dT%H%M%SZ"
_HOST_AND_TIME = re.compile(r"(.+-[\da-f]+)-(\d{8}t\d{6}z)")


class Key(NamedTuple):
    """What the requests of a conversation share. One host's conversations have the same key."""

    grouped_by: str
    name: str


@dataclass(slots=True, eq=False)
class Conversation:
    """The calls of one conversation, from the start of the first to the end of the last."""

    key: Key
    start_ns: int
    end_ns: int
    calls: int = 0
    not_ok: int = 0
    servers: set[str] = field(default_factory=set)
    client: str | None = None

    @property
    def id(self) -> str:
        """The id by which a `Selection` finds it."""
        if self.key.grouped_by not in _ENDED_BY_A_PAUSE:
            return self.key.name
        start = datetime.fromtimestamp(self.start_ns // 10**9, UTC)
        return f"{self.key.name}-{start:{_TIME_IN_ID}}"

    def absorb(self, other: "Conversation") -> None:
        """Add the calls of another part of the same conversation."""
        self.start_ns = min(self.start_ns, other.start_ns)
        self.end_ns = max(self.end_ns, other.end_ns)
        self.calls, self.not_ok = self.calls + other.calls, self.not_ok + other.not_ok
        self.client = self.client or other.client
        if len(self.servers) < MAX_SERVERS:
            self.servers |= other.servers


class Grouping:
    """Groups the requests of a scan, in whatever order they come, and keeps the newest groups."""

    def __init__(self, scan: Scan, only_host: str | None = None) -> None:
        self.is_cut = False
        """Whether old conversations were dropped. One that went on later lacks its early calls."""
        self._scan, self._only_host = scan, only_host
        self._by_key: dict[Key, list[Conversation]] = {}
        self._count = 0
        self._origin: ItemOrigin | None = None
        self._host: str | None = None
        self._last: Conversation | None = None
        self._last_source: tuple[object, ...] = ()
        self._room_until_ns = 0
        scan.on_request(self._add)

    def newest_first(self) -> list[Conversation]:
        """Return the conversations, once the scan has run."""
        found = (each for of_key in self._by_key.values() for each in of_key)
        return sorted(found, key=attrgetter("end_ns", "key"), reverse=True)

    def _add(self, request: EndedRequest) -> None:
        if request.target.method not in _CALLS:
            return
        if (origin := self._scan.origin) is not self._origin:
            self._origin, self._host = origin, _host_of(origin)
        stored, start_ns = request.attributes, request.time_ns - int(request.duration_ms * 1e6)
        is_last_part = (
            names.RESULT_TYPE not in stored or request.get(names.RESULT_TYPE) == "complete"
        )
        calls, not_ok = int(is_last_part), int(request.outcome != names.OK)
        # Most calls only prolong the conversation of the one before, which needs no search.
        source = (self._host, request.target.server, *map(stored.get, _KEY_ATTRIBUTES))
        last = self._last
        if (
            last
            and source == self._last_source
            and last.start_ns <= start_ns <= last.end_ns + PAUSE_NS
            and request.time_ns < self._room_until_ns
        ):
            last.end_ns = max(last.end_ns, request.time_ns)
            last.calls, last.not_ok = last.calls + calls, last.not_ok + not_ok
            return
        key = _key_of(request.get, self._host)
        if key and (not self._only_host or _is_of_host(key, self._only_host)):
            servers, client = {request.target.server}, request.get(names.CLIENT)
            self._last_source = source
            self._insert(
                Conversation(key, start_ns, request.time_ns, calls, not_ok, servers, client)
            )

    def _insert(self, new: Conversation) -> None:
        key = new.key
        of_key = self._by_key.setdefault(key, [])
        pause_ns = PAUSE_NS if key.grouped_by in _ENDED_BY_A_PAUSE else 2**64
        # The list is in order of time, and a call may join the conversations on both its sides.
        place = bisect_left(of_key, new.start_ns - pause_ns, key=attrgetter("end_ns"))
        while place < len(of_key) and of_key[place].start_ns <= new.end_ns + pause_ns:
            of_key[place].absorb(new)
            new, self._count = of_key.pop(place), self._count - 1
        of_key.insert(place, new)
        self._count += 1
        self._last = new  # It can grow until it would join the next.
        self._room_until_ns = 2**64 if new is of_key[-1] else of_key[place + 1].start_ns - pause_ns
        if self._count > MAX_CONVERSATIONS:
            self._drop_older_half()

    def _drop_older_half(self) -> None:
        kept = self.newest_first()[: MAX_CONVERSATIONS // 2]
        self._by_key, self._count, self.is_cut, self._last = {}, len(kept), True, None
        for conversation in reversed(kept):
            self._by_key.setdefault(conversation.key, []).append(conversation)


class Selection:
    """Tells whether a request is in the conversation that has this id, in lower case."""

    def __init__(self, wanted: str) -> None:
        self._wanted = wanted
        self._of_host: Conversation | None = None

    def locate(self, history: History) -> None:
        """Find the times of the conversation, if it is one that pauses end. Call this first."""
        self._of_host = _find_by_host(history, self._wanted)

    def sieve_test(self) -> sieve.Test:
        """Return a test of stored bytes that passes whatever `includes` does."""
        if of_host := self._of_host:
            return partial(sieve.touches, range(of_host.start_ns, of_host.end_ns + PAUSE_NS + 1))
        # The rest of the id may have been escaped or cut for the report.
        return partial(sieve.has_words, sieve.words_of(re.split(r"[^\w-]", self._wanted)[0]))

    def includes(self, head: Item) -> bool:
        """Say whether the request that this item describes is in the conversation."""
        of_host = self._of_host
        key = _key_of(head.attributes.get, _host_of(head.origin) if of_host else None)
        if of_host and key == of_host.key:
            # A call that was killed has no end, so it is known only by its lines.
            return of_host.start_ns <= head.end_ns and head.time_ns <= of_host.end_ns + PAUSE_NS
        # The report's text shows an id with its control characters escaped.
        shown = (key.name, one_line(key.name, MAX_ID_CHARACTERS)) if key else ()
        return self._wanted in map(str.casefold, shown)


def key_of_call(request: EndedRequest, origin: ItemOrigin | None) -> Key | None:
    """Return the key of the conversation that a request is in, if it is in one."""
    return _key_of(request.get, _host_of(origin)) if request.target.method in _CALLS else None


def _find_by_host(history: History, wanted: str) -> Conversation | None:
    """Find a conversation by any time in it, as a report's range may have cut off its start."""
    if not (parts := _HOST_AND_TIME.fullmatch(wanted)):
        return None
    try:
        time_s = datetime.strptime(parts[2], _TIME_IN_ID).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
    grouping = Grouping(scan := Scan(history, None, None), only_host=parts[1])
    scan.run()
    for found in grouping.newest_first():
        if found.start_ns // 10**9 <= time_s <= found.end_ns / 1e9:
            return found
    return None


def _key_of(attribute: Callable[[str], Any], host: str | None) -> Key | None:
    if claimed := attribute(names.CONVERSATION):
        return Key(BY_ID, str(claimed))
    if session := attribute(names.SESSION):
        return Key(BY_SESSION, str(session))
    if attribute(names.TRANSPORT) != "tcp":
        return Key(BY_HOST_PROCESS, host) if host else None
    # HTTP has no sessions from 2026-07-28 on, but a bearer token still tells who is calling.
    return Key(BY_CALLER, f"caller-{caller}") if (caller := attribute(names.CALLER)) else None


def _is_of_host(key: Key, name: str) -> bool:
    return key.grouped_by in _ENDED_BY_A_PAUSE and key.name == name


def _host_of(origin: ItemOrigin | None) -> str | None:
    return (origin and text_attribute(origin.resource, names.CLIENT_PROCESS)) or None
