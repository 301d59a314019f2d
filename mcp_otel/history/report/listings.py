"""Read the records of what servers listed, in the time range and just before it."""

from collections import defaultdict
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import orjson

from mcp_otel.core import names
from mcp_otel.history.otlp.items import Json, attributes_of, batches
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.views.requests import name_matches

MAX_EARLIER_FILES = 8
"""How many of a server's files from before the time range are searched for its listing."""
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
        active = {
            *self._found,
            *(s for s in self._scan.servers if name_matches(s, self._scan.server)),
        }
        self._read_earlier_files(active)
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

    def _read_earlier_files(self, servers: set[str]) -> None:
        """Find each server's last whole listing before the time range, in a few of its files."""
        history = self._scan.history
        files = history.earlier_files("logs")
        running = {file.process for file in history.files("metrics")}
        # A process that is still at work listed its tools when it started, however long ago.
        first_files = {file.process: file for file in files if file.process in running}.values()
        files_left = dict.fromkeys(servers, MAX_EARLIER_FILES)
        for file in files:
            if not (lacking := [server for server in servers if not self._has_baseline(server)]):
                return
            is_first = file in first_files
            if not (is_first or any(files_left[server] > 0 for server in lacking)):
                continue
            lines = history.lines(file, shows_progress=False)
            first_line = next(lines, b"")
            named = [server for server in lacking if orjson.dumps(server)[1:-1] in first_line]
            if is_first or any(files_left[server] > 0 for server in named):
                files_left |= {server: files_left[server] - 1 for server in named}
                for line in chain([first_line], lines):
                    with history.skipping_a_torn_line():
                        self._read(line)

    def _has_baseline(self, server: str) -> bool:
        since_ns = self._scan.history.time_range.nanoseconds.start
        return any(
            each.is_whole and each.time_ns < since_ns for each in self._found.get(server, ())
        )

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
