"""What the report may be missing. It ends every report, as sentences rather than as a table."""

from collections import Counter
from dataclasses import dataclass

from mcp_otel.core import names
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.files.reading import Skipped
from mcp_otel.history.report.points import MetricPoint
from mcp_otel.history.report.scan import Scan, is_version_probe
from mcp_otel.history.report.sections.failures import Failures
from mcp_otel.history.report.sections.unfinished import Unfinished
from mcp_otel.history.report.sections.usage import WORST_FIRST, RequestTotals

MAX_DROPS_SHOWN = 20
_NOUNS = {"spans": "span", "logs": "log record", "metrics": "metric point", "stderr": "line"}
_OUTPUT_PHRASES = {"stderr": " of stderr", "history": " of this history"}


@dataclass(slots=True)
class DroppedItems:
    """Items that a process dropped on their way to one of its outputs."""

    service: str
    signal: str
    reason: str
    count: int


@dataclass(slots=True)
class LostTelemetry:
    """The value of the JSON's `lost` key."""

    dropped: list[DroppedItems]
    killed_processes: int
    failures_without_a_cause: int
    skipped: Skipped


class LossSummary:
    """Gathers drops from the metrics, and the other losses from the sections that see them."""

    def __init__(
        self, scan: Scan, totals: RequestTotals, failures: Failures, unfinished: Unfinished
    ) -> None:
        self._history = scan.history
        self._totals, self._failures, self._unfinished = totals, failures, unfinished
        self._probes: Counter[tuple[str | None, ...]] = Counter()
        scan.on_metric(names.OPERATION_DURATION, self._add_probes)
        self._dropped: Counter[tuple[str, str, str]] = Counter()
        # Drops are counted by process, and a process need not have the name of its server.
        scan.on_metric(names.DROPPED, self._add, all_servers=True)

    def find(self) -> LostTelemetry:
        """Return the losses for the JSON."""
        return LostTelemetry(
            [DroppedItems(*key, count) for key, count in self._dropped.most_common()],
            len(self._unfinished.killed_services),
            self._failures_without_a_cause(),
            self._history.skipped,
        )

    def sentences(self) -> list[str]:
        """Return the losses for the text and the page."""
        lost = self.find()
        sentences = [
            one_line(
                f"{drop.service} dropped {counted(drop.count, _NOUNS.get(drop.signal, 'item'))}"
                f"{_OUTPUT_PHRASES.get(drop.signal, '')} ({drop.reason})."
            )
            for drop in lost.dropped[:MAX_DROPS_SHOWN]
        ]
        if killed := self._unfinished.killed_services:
            who = "1 process" if len(killed) == 1 else f"{len(killed):,} processes"
            services = one_line(", ".join(sorted(set(killed))))
            sentences.append(
                f"A kill or a native crash ended {who} ({services}), "
                "which can lose the last second of telemetry."
            )
        if lost.failures_without_a_cause:
            sentences.append(
                f"{counted(lost.failures_without_a_cause, 'request')} that did not end well left "
                "no span or record to give the cause; see the trace sampler and the log level."
            )
        return sentences

    def _add(self, point: MetricPoint) -> None:
        signal, reason = point.labels[names.SIGNAL], point.labels[names.REASON]
        self._dropped[point.server, signal, reason] += point.count

    def _add_probes(self, point: MetricPoint) -> None:
        if is_version_probe(point.target.method, point.labels.get(names.STATUS_CODE)):
            self._probes[*point.target, point.labels[names.OUTCOME]] += point.count

    def _failures_without_a_cause(self) -> int:
        """Count the failures that the metrics have and the spans and records lack."""
        missing: Counter[tuple[str | None, ...]] = Counter()
        for usage in self._totals.usages:
            for outcome in WORST_FIRST:
                missing[usage.server, usage.method, usage.tool, outcome] += usage.outcomes[outcome]
        for group in self._failures.findings:
            missing[group.server, group.method, group.tool, group.outcome] -= group.count
        return (missing - self._probes).total()
