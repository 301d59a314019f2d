"""The settings that would have recorded more of the failures in the report."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from mcp_otel.core import names
from mcp_otel.history.otlp.items import text_attribute
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.scan import EndedRequest, Scan
from mcp_otel.history.report.section import Section

_ARGUMENTS = "MCP_OTEL_CAPTURE_CONTENT=failures", "their redacted arguments"
_DEBUG_LINES = "MCP_OTEL_DEBUG_ON_FAILURE=true", "their lines below the log level"


@dataclass(slots=True)
class UnusedSetting:
    """A setting, and the number of one server's tool calls that it would have told more of."""

    server: str
    setting: str
    would_record: str
    calls: int


class MissingEvidence(Section[UnusedSetting]):
    key, title = "missing_evidence", "To learn more of the next failure"

    def __init__(self, scan: Scan) -> None:
        self._calls: Counter[tuple[str, str, str]] = Counter()
        self._scan = scan
        scan.on_failure(self._add)

    def find(self) -> list[UnusedSetting]:
        return [UnusedSetting(*key, calls) for key, calls in sorted(self._calls.items())]

    def rows(self) -> Iterable[Row]:
        for found in self.findings:
            yield {
                "Server": cells.name(found.server),
                "Calls": cells.count(found.calls),
                "Setting": cells.name(found.setting),
                "Would have recorded": cells.prose(found.would_record),
            }

    def _add(self, request: EndedRequest) -> None:
        if request.is_duplicate or request.target.tool in (None, names.OTHER):
            return
        if names.TOOL_ARGUMENTS not in request.attributes:
            self._calls[request.target.server, *_ARGUMENTS] += 1
        # A rejected call never reached the tool's code, and the proxy cannot lower the level of a
        # server's own logger, so neither would have had more lines.
        origin = self._scan.origin
        is_proxied = origin and text_attribute(origin.resource, names.RECORDED_BY)
        has_all_lines = is_proxied or names.HELD_LINES in request.attributes
        if request.outcome != names.REJECTED and not has_all_lines:
            self._calls[request.target.server, *_DEBUG_LINES] += 1
