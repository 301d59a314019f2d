"""Keep this process's telemetry on disk. A request only queues it; one thread does the rest."""

import os
import time
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.protocol import LISTEN
from mcp_otel.core.record import Record
from mcp_otel.core.request import Request
from mcp_otel.history.files import encoding
from mcp_otel.history.files.layout import folder_of
from mcp_otel.history.files.measures import Measures
from mcp_otel.history.files.pruning import Pruner
from mcp_otel.history.files.store import Store
from mcp_otel.process.batch_queue import BatchQueue, QueueSizes, Timeouts
from mcp_otel.process.diagnostics import guarded, warn
from mcp_otel.process.losses import losses
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import Measurement
from mcp_otel.telemetry import in_flight, metrics
from mcp_otel.telemetry.export import copies

SIGNAL = "history"
"""What `mcp_otel.dropped` calls the items that did not reach the disk."""

_BEAT_S = 0.4  # Something may wait out a tick and then a linger, and must be on disk in a second.
_SIZES = QueueSizes(
    batch=512 << 10, largest_batch=512 << 10, capacity=4 << 20, burst_capacity=16 << 20
)
_PATIENCE = Timeouts(producer_s=0.05, exit_s=3.0, stalled_s=3.0)
MAX_MEASUREMENTS = 100_000
MAX_IN_FLIGHT = 100
_IN_FLIGHT_EVERY_NS = 10 * 10**9
_PRUNING_AT_EXIT_S = 0.3


def start() -> None:
    """Begin to keep the history that the settings ask for, unless that has begun."""
    if not any(isinstance(output, _Writer) for output in runtime.outputs):
        writer = _Writer()
        copies.add(writer)
        runtime.outputs.append(writer)
        if not runtime.is_worker:
            writer.start()


class _Writer:
    """One of the runtime's copiers, and one of its outputs."""

    def __init__(self) -> None:
        settings = runtime.settings
        self._folder, self._limit = folder_of(settings.history), settings.history_limit
        self._resource = copies.resource()
        self._store = Store(self._folder, self._limit)
        self._pump = BatchQueue[Any](
            SIGNAL, self._deliver, _SIZES, _PATIENCE, linger_s=_BEAT_S, tick_s=_BEAT_S
        )
        self._has_warned = False
        self._begin()

    def span(self, span: Any, size: int) -> None:
        if not self._pump.put(span, size):
            losses.add(SIGNAL, "buffer_full")

    def record(self, record: Record, size: int) -> None:
        if not self._pump.put(record, size):
            losses.add(SIGNAL, "buffer_full")

    def measurements(self, measurements: Sequence[Measurement]) -> None:
        if len(self._measured) < MAX_MEASUREMENTS:
            self._measured += [measurement[:3] for measurement in measurements]
        else:
            losses.add(SIGNAL, "buffer_full", len(measurements))

    def start(self) -> None:
        self._pump.start()

    def flush_soon(self, for_s: float = 0, *, is_last: bool = False) -> None:
        self._is_ending |= is_last
        self._pump.flush_soon(for_s)

    def drain(self, since: float, deadline: float, *, waits_for_slow: bool = False) -> bool:
        is_drained = self._pump.drain(since, deadline, waits_for_slow=waits_for_slow)
        if self._is_ending:
            self._pruner.wait(since + _PRUNING_AT_EXIT_S)
        return is_drained

    def forked(self) -> None:
        self._pump.reset()
        self._store.abandon()
        self._begin()

    def undelivered(self) -> None:
        """Its own warning says more than the runtime's would."""
        if self._pump.queued or losses.of(SIGNAL):
            self._warn("the disk did not keep up")

    def _begin(self) -> None:
        self._pruner = Pruner(self._folder, self._limit)
        self._measured: deque[tuple[Any, ...]] = deque()
        self._measures, self._time_in_flight = Measures(time.time_ns()), Measures(time.time_ns())
        self._listed: set[metrics.LabelValues] = set()
        self._is_ending = False

    @guarded
    def _deliver(self, items: list[Any]) -> bool:
        is_last = self._is_ending and not self._pump.queued
        metrics.hand_over()
        records = [item for item in items if isinstance(item, Record)]
        spans = [item for item in items if not isinstance(item, Record)]
        lines = [*encoding.span_lines(spans), *encoding.record_lines(records, self._resource)]
        self._pump.sending()
        unwritten = len(items)
        try:
            for line in lines:
                self._append([line])
                unwritten -= line.items
            # In a burst, batches follow each other at once, and the metrics can wait for a beat.
            is_due = abs(time.time_ns() - self._measures.since_ns) >= _BEAT_S * 1e9
            if is_due or not self._pump.queued:
                self._write_measures(is_last=is_last)
                self._leave_word()
            self._store.close_old_files()
        except OSError as error:
            losses.add(SIGNAL, "write_failed", unwritten)
            self._warn(error.strerror or type(error).__name__)
            return False
        finally:
            if is_last:
                self._store.close()
            self._pruner.look()
        return True

    def _append(self, lines: Iterable[encoding.Line]) -> None:
        for line in lines:
            self._pruner.note(len(line.text))  # Before, as pruning is what may mend a full disk.
            self._store.append(line.signal, line.text, line.start_s, line.end_s)

    def _write_measures(self, *, is_last: bool) -> None:
        """What cannot be written stays in the sums, so that the counts come out right later."""
        measures, now_ns = self._measures, time.time_ns()
        for _ in range(len(self._measured)):
            metric, labels, value = self._measured.popleft()
            (self._time_in_flight if metric is names.IN_FLIGHT else measures).add(
                metric, labels, value
            )
            if metric is names.LISTED_TOOLS:
                self._listed.add(labels)
        if measures and not self._store.is_open("metrics"):
            for labels in self._listed:  # So that no reader needs an older file to know the tools.
                measures.add(names.LISTED_TOOLS, labels, 0)
        found = measures.metrics(now_ns)
        # It grows for as long as a call hangs, which is not worth a line at every beat.
        with_time = is_last or abs(now_ns - self._time_in_flight.since_ns) >= _IN_FLIGHT_EVERY_NS
        if with_time:
            found += self._time_in_flight.metrics(now_ns)
        self._append(encoding.metric_lines(found, self._resource, now_ns / 1e9))
        self._measures = Measures(now_ns)
        if with_time:
            self._time_in_flight = Measures(now_ns)

    def _leave_word(self) -> None:
        requests = (request for request in list(in_flight.requests()) if request.method != LISTEN)
        calls = [_described(request) for request in islice(requests, MAX_IN_FLIGHT)]
        if calls or self._store.is_claimed:
            service = str(self._resource.attributes["service.name"])
            self._store.state({"pid": os.getpid(), "service": service, "in_flight": calls})

    def _warn(self, why: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"the history cannot be written to {self._folder} ({why}), so it has gaps while "
                "that lasts. Make room there, or set MCP_OTEL_HISTORY to another folder."
            )


def _described(request: Request) -> encoding.Json:
    span = request.span.get_span_context()
    began_s = time.time() - (time.perf_counter() - request.started_s)
    return {
        "server": request.server.label,
        "method": request.method,
        "tool": request.tool,
        "start_s": round(began_s, 1),
        "trace_id": f"{span.trace_id:032x}" if span.is_valid else None,
        "span_id": f"{span.span_id:016x}" if span.is_valid else None,
    }
