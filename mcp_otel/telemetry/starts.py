"""Record how far a server's start got, and how it ended.

A start or an end that went well is written to the history alone. The history's state file lists
the starts that are under way, so that they are known even if the process is killed.
"""

import sys
import zlib
from collections.abc import Callable
from time import perf_counter, time_ns
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import records


class Start:
    """One start. A checksum of the command line identifies a server whose name is only a guess."""

    def __init__(self, name: Callable[[], str], step: str) -> None:
        self.name, self.step, self.began_s = name, step, perf_counter()
        self.last_said = ""
        """Already redacted."""
        self.is_name_a_guess = False
        self._program = f"{zlib.crc32(ascii(sys.orig_argv).encode()):08x}"

    def fields(self) -> dict[str, Any]:
        """Return what every record of this start has, but for the server's name."""
        fields = {
            names.STEP: self.step,
            names.DURATION_MS: round((perf_counter() - self.began_s) * 1000, 1),
            names.LAST_SAID: self.last_said,
            names.PROGRAM: self._program if self.is_name_a_guess else "",
        }
        return {key: value for key, value in fields.items() if value != ""}

    def set_waiting(self, is_waiting: bool) -> None:
        """Say whether the start is waiting for the server."""
        under_way = runtime.state(_UnderWay)
        others = tuple(start for start in under_way.starts if start is not self)
        under_way.starts = (*others, self) if is_waiting else others

    def succeed(self) -> None:
        """Record that the server is ready."""
        self.set_waiting(False)
        self.step, self.last_said = names.SERVING, ""
        self.note(names.STARTED_EVENT, {names.PROGRAM: self._program})

    def note(self, event: str, fields: dict[str, Any]) -> None:
        """Write a routine record, whatever the log level. Its fields are already redacted."""
        records.copy(self._record("info", event, fields), records.OVERHEAD_BYTES)

    @guarded
    def fail(self, event: str, fields: dict[str, Any]) -> None:
        """Write the record of a bad end. It stays off stderr, where the error itself appears."""
        self.set_waiting(False)
        record = self._record("error", event, fields)
        records.emit(record, len(str(record.attributes)) + records.OVERHEAD_BYTES)

    def _record(self, level: str, event: str, fields: dict[str, Any]) -> Record:
        about = {"logger": names.SCOPE, names.SERVER: self.name()}
        return Record(time_ns(), level, event, about | self.fields() | fields)


class _UnderWay(ProcessState):
    is_per_test = True
    starts: tuple[Start, ...] = ()
    """Replaced and never changed, since the history's thread reads it."""

    def finish(self) -> None:
        for start in self.starts:
            reason = "The process ended before the server was ready."
            fields = {names.ENDING_REASON: reason, names.ENDED_BY: names.BY_HOST}
            start.fail(names.NOT_STARTED_EVENT, fields)

    def forked(self) -> None:
        self.starts = ()


def under_way() -> list[dict[str, Any]]:
    """Return the fields of each start that is waiting for its server."""
    starts = runtime.state(_UnderWay).starts
    return [{names.SERVER: start.name(), **start.fields()} for start in starts]
