"""Read the records of what servers listed, in the time range and just before it."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import orjson

from mcp_otel.core import names
from mcp_otel.history.otlp.items import Json, attributes_of, batches
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.views.requests import name_matches

_MARK = names.LISTING.encode()


class Listing(NamedTuple):
    """One answer to `tools/list`. `tools` is JSON text, since most listings are the same."""

    time_ns: int
    release: str
    """The process's `service.version`, or an empty text."""
    stated_version: str
    is_whole: bool
    tools: str

    @property
    def version(self) -> str | None:
        """The version to show."""
        return self.stated_version or self.release or None

    def digests(self) -> dict[str, Json]:
        """Return each tool's size and the digests of its fields."""
        return {name: dict(fields) for name, fields in orjson.loads(self.tools).items()}


class Listings:
    """The listings of each selected server. Read them after the scan."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._found: defaultdict[str, list[Listing]] = defaultdict(list)
        self._texts: dict[str, str] = {}
        scan.on_log_line(self._read)

    @cached_property
    def by_server(self) -> dict[str, list[Listing]]:
        """The listings, oldest first, from the last whole one before the time range if any."""
        history = self._scan.history
        since_ns = history.time_range.nanoseconds.start
        running = {file.process for file in history.files("metrics")}
        listed = set(self._found)
        for file in history.earlier_files("logs"):
            has_baseline = (
                any(each.is_whole and each.time_ns < since_ns for each in self._found[server])
                for server in listed
            )
            # A process that is still at work listed its tools when it started.
            if file.process in running or not all(has_baseline):
                for line in history.lines(file, shows_progress=False):
                    with history.skipping_a_torn_line():
                        self._read(line)
        active = listed | self._scan.servers
        return {server: sorted(found) for server, found in self._found.items() if server in active}

    @cached_property
    def sizes(self) -> dict[str, dict[str, int]]:
        """The bytes of each tool's definition, as each server last listed it."""
        sizes: dict[str, dict[str, int]] = {}
        for server, listings in self.by_server.items():
            start = max((at for at, each in enumerate(listings) if each.is_whole), default=0)
            sizes[server] = {
                tool: fields[names.DEFINITION_BYTES_KEY]
                for listing in listings[start:]
                for tool, fields in listing.digests().items()
            }
        return sizes

    def is_whole(self, server: str) -> bool:
        """Whether all of a server's tools are known, as a client has listed them to the end."""
        return any(listing.is_whole for listing in self.by_server.get(server, ()))

    def _read(self, line: bytes) -> None:
        if _MARK not in line:
            return
        for origin, records in batches(orjson.loads(line), "logs"):
            for record in records:
                fields = attributes_of(record)
                if names.LISTING in fields and fields.get("logger") == names.SCOPE:
                    self._add(fields, int(record["timeUnixNano"]), origin.version)

    def _add(self, fields: Json, time_ns: int, release: str) -> None:
        scan, server, text = self._scan, str(fields[names.SERVER]), fields[names.LISTING]
        if time_ns >= scan.history.time_range.nanoseconds.stop:
            return
        if text not in self._texts:  # A damaged record raises here, and counts as a torn line.
            sum(tool[names.DEFINITION_BYTES_KEY] for tool in orjson.loads(text).values())
        if name_matches(server, scan.server):
            stated, is_whole = fields.get(names.SERVER_VERSION, ""), fields[names.LISTING_IS_WHOLE]
            text = self._texts.setdefault(text, text)
            self._found[server].append(Listing(time_ns, release, str(stated), bool(is_whole), text))
