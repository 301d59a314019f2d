"""Tools whose results read as errors again and again, although they lack `isError`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from mcp_otel.core import names
from mcp_otel.history.otlp.items import as_text
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Row
from mcp_otel.history.report.health import Note
from mcp_otel.history.report.points import RequestTarget
from mcp_otel.history.report.scan import EndedRequest, Scan
from mcp_otel.history.report.section import Example, Section
from mcp_otel.history.time_range import local


@dataclass(slots=True)
class ErrorLikeResult(Example):
    """The traced results of one tool that read as errors. The example is the latest with text."""

    count: int
    text: str


class ErrorLikeResults(Section[ErrorLikeResult]):
    """The health lines give the hint, so this section has no table."""

    key, title = "error_like_results", "Results that read as errors"

    def __init__(self, scan: Scan) -> None:
        self._counts: Counter[RequestTarget] = Counter()
        self._examples: dict[RequestTarget, EndedRequest] = {}
        scan.on_request(self._add)

    def find(self) -> list[ErrorLikeResult]:
        return [
            ErrorLikeResult(
                *(*target, local(example.time_ns / 1e9), *example.ids),
                count=count,
                text=as_text(example.get(names.READS_AS_ERROR)),
            )
            for target, count in self._counts.most_common()
            if count > 1 and (example := self._examples.get(target))
        ]

    def rows(self) -> Iterable[Row]:
        return ()

    def health_notes(self) -> Iterable[Note]:
        for found in self.findings:
            tool = cells.target(found.method, found.tool).text
            summary = f"{found.count:,} results of {tool} count as ok, yet read as errors"
            shown_by = ("history", "--grep", "reads_as_error")
            yield Note(found.server, summary, found.text, found.time, shown_by)

    def _add(self, request: EndedRequest) -> None:
        if names.READS_AS_ERROR in request.attributes:
            self._counts[request.target] += 1
            latest = self._examples.get(request.target)
            if request.get(names.READS_AS_ERROR) and (
                not latest or request.time_ns > latest.time_ns
            ):
                self._examples[request.target] = request
