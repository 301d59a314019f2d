"""What servers wrote to stdout that a host may be unable to read."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from mcp_otel.core import names
from mcp_otel.core.text import cut
from mcp_otel.history.files.sieve import WARNING_SEVERITY
from mcp_otel.history.otlp.items import as_text, plain
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.health import Note
from mcp_otel.history.report.scan import Scan, ScannedItem
from mcp_otel.history.report.section import Section
from mcp_otel.history.time_range import local

MAX_QUOTE_CHARACTERS = 200
_WHAT_IT_WROTE = {
    names.NOT_JSON_RPC: "a line that is not JSON-RPC",
    names.NOT_UTF_8: "bytes that are not UTF-8",
}


def summary_of(fault: str) -> str:
    """Word a kind of fault for the health lines."""
    return f"it wrote {_WHAT_IT_WROTE[fault]} to stdout, which a host may choke on"


@dataclass(slots=True)
class StdoutFault:
    """The latest example of one kind of fault."""

    server: str
    fault: str
    quote: str
    time: datetime


class StdoutFaults(Section[StdoutFault]):
    """The health lines tell all of a fault, so this section has no table."""

    key, title = "stdout_faults", "Faults on stdout"

    def __init__(self, scan: Scan) -> None:
        self._latest: dict[tuple[str, str], StdoutFault] = {}
        scan.on_log(WARNING_SEVERITY, self._add)

    def find(self) -> list[StdoutFault]:
        return sorted(self._latest.values(), key=lambda fault: fault.time, reverse=True)

    def rows(self) -> Iterable[Row]:
        return ()

    def health_notes(self) -> Iterable[Note]:
        for found in self.findings:
            shown_by = ("history", "--grep", found.fault)
            yield Note(found.server, summary_of(found.fault), found.quote, found.time, shown_by)

    def _add(self, log: ScannedItem) -> None:
        if (fault := str(log.get(names.STDOUT_FAULT))) in _WHAT_IT_WROTE:
            server, time = log.target.server, local(log.time_ns / 1e9)
            if (server, fault) not in self._latest or time > self._latest[server, fault].time:
                quote = cut(as_text(plain(log.source["body"])), MAX_QUOTE_CHARACTERS)
                self._latest[server, fault] = StdoutFault(server, fault, quote, time)
