"""New versions of servers, and changes to the definitions of their tools."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from mcp_otel.core import names
from mcp_otel.history.otlp.items import Json
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.health import Note
from mcp_otel.history.report.listings import Listing, Listings
from mcp_otel.history.report.releases import Effect, Releases
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.time_range import local
from mcp_otel.history.views.requests import name_matches

VERSION, ADDED, REMOVED, CHANGED = "version", "added", "removed", "changed"
_DESCRIPTIONS = {"description", names.SCHEMA_DESCRIPTIONS_KEY}
_NOT_FIELDS = {names.DEFINITION_BYTES_KEY, names.SCHEMA_DESCRIPTIONS_KEY}


@dataclass(slots=True)
class Change:
    """A new version, or a tool that was added, removed or changed. `time` is when it was seen."""

    server: str
    tool: str | None
    kind: str
    time: datetime
    previous_version: str | None
    version: str | None
    fields: list[str] = field(default_factory=list)
    unannounced: bool = False
    """Whether a description changed while the version did not."""
    effect: Effect | None = None


class Changes(Section[Change]):
    """A change that recurs, as when two versions run side by side, is told once."""

    key, title = "changes", "Changes"

    def __init__(self, scan: Scan, listings: Listings) -> None:
        self._tool, self._range_ns = scan.tool, scan.history.time_range.nanoseconds
        self._listings, self._releases = listings, Releases(scan)

    def find(self) -> list[Change]:
        found: list[Change] = []
        for server in sorted({*self._listings.by_server, *self._releases.first_seen_ns}):
            listings = self._listings.by_server.get(server, [])
            found += self._new_versions(server, listings)
            found += self._tool_changes(server, listings)
        return sorted(found, key=lambda change: (not change.unannounced, -change.time.timestamp()))

    def rows(self) -> Iterable[Row]:
        for change in self.findings:
            versions = dict.fromkeys(filter(None, (change.previous_version, change.version)))
            yield {
                "Server": cells.name(change.server),
                "Tool": cells.name(change.tool),
                "Seen": cells.time(change.time),
                "Version": cells.name(" to ".join(versions)),
                "Change": cells.prose(_in_words(change)),
            }

    def health_notes(self) -> Iterable[Note]:
        by_server: defaultdict[str, list[Change]] = defaultdict(list)
        for change in self.findings:
            if change.unannounced:
                by_server[change.server].append(change)
        for server, changes in by_server.items():
            tools = list(dict.fromkeys(cells.name(change.tool).text for change in changes))
            named = tools[0] + (f" and {len(tools) - 1:,} more" if tools[1:] else "")
            summary = f"the description of {named} changed {_under(changes[0])}"
            yield Note(server, summary, time=changes[0].time, shown_by=("report",))
        for change in self.findings:
            effect = change.effect
            if effect and (effect.failures == "more" or effect.latency == "slower"):
                summary = f"since version {cells.name(change.version).text}: {effect.in_words()}"
                yield Note(change.server, summary, time=change.time, shown_by=("report",))

    def _new_versions(self, server: str, listings: list[Listing]) -> Iterator[Change]:
        seen = [(listing.time_ns, listing.release) for listing in listings if listing.release]
        seen += [(at, version) for version, at in self._releases.first_seen_ns[server].items()]
        told = set()
        for (_, before), (time_ns, after) in pairwise(sorted(seen)):
            if before != after and time_ns in self._range_ns and (before, after) not in told:
                told.add((before, after))
                effect, time = self._releases.compare(server, before, after), local(time_ns / 1e9)
                yield Change(server, None, VERSION, time, before, after, effect=effect)

    def _tool_changes(self, server: str, listings: list[Listing]) -> Iterator[Change]:
        # A removed tool stays in `last`, since it may come back with another description.
        last: dict[str, tuple[Json, Listing]] = {}
        present: set[str] = set()
        last_whole: Listing | None = None
        told = set()
        for listing in listings:
            tools = listing.digests()
            removed = present - tools.keys() if listing.is_whole else set()
            for tool in sorted(tools.keys() | removed) if listing.time_ns in self._range_ns else ():
                old, earlier = last.get(tool, ({}, last_whole))
                new = tools.get(tool, old)
                kind = REMOVED if tool in removed else CHANGED if tool in present else ADDED
                if not earlier or (kind == CHANGED and old == new):
                    continue
                differing = {key for key in old | new if old and old.get(key) != new.get(key)}
                fields = sorted(differing - _NOT_FIELDS)
                is_same_version = earlier.release == listing.release
                is_same_version &= earlier.stated_version == listing.stated_version
                unannounced = is_same_version and not differing.isdisjoint(_DESCRIPTIONS)
                identity = (tool, kind, str(old if differing else new), str(new), unannounced)
                is_new = identity not in told and bool(fields or kind != CHANGED)
                if is_new and name_matches(tool, self._tool):
                    told.add(identity)
                    time, versions = (
                        local(listing.time_ns / 1e9),
                        (earlier.version, listing.version),
                    )
                    yield Change(server, tool, kind, time, *versions, fields, unannounced)
            last |= {tool: (digests, listing) for tool, digests in tools.items()}
            present = (present - removed) | tools.keys()
            last_whole = listing if listing.is_whole else last_whole


def _under(change: Change) -> str:
    return "under an unchanged version" if change.version else "and the server states no version"


def _in_words(change: Change) -> str:
    if change.effect:
        return f"new version: {change.effect.in_words()}"
    if not change.fields:
        return change.kind
    words = "added again; " * (change.kind == ADDED) + f"{', '.join(change.fields)} changed"
    if change.unannounced and "description" not in change.fields:
        words += ", with a description in it,"
    return f"{words} {_under(change)}" if change.unannounced else words
