"""Write this process's telemetry to disk. Requests only queue it, and one thread writes it."""

import os
import time
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.protocol import LISTEN
from mcp_otel.core.record import Record
from mcp_otel.core.request import CallView
from mcp_otel.history.files import encoding
from mcp_otel.history.files.layout import folder_of
from mcp_otel.history.files.measures import Measures
from mcp_otel.history.files.pruning import Pruner
from mcp_otel.history.files.store import Store
from mcp_otel.process.batch_queue import BatchQueue, QueueSizes, Timeouts
from mcp_otel.process.diagnostics import guarded, warn
from mcp_otel.process.host_process import HostProcess
from mcp_otel.process.losses import losses
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import Measurement
from mcp_otel.telemetry import in_flight, metrics, starts
from mcp_otel.telemetry.export import copies

SIGNAL = "history"
"""The `mcp_otel.signal` label with which `mcp_otel.dropped` counts items that missed the disk."""

_WRITE_INTERVAL_S = 0.4  # An item can wait for two of these, and must be on disk within a second.
_SIZES = QueueSizes(
    batch=512 << 10, largest_batch=512 << 10, capacity=4 << 20, burst_capacity=16 << 20
)
_TIMEOUTS = Timeouts(producer_s=0.05, exit_s=3.0, stalled_s=3.0)
MAX_MEASUREMENTS = 100_000
MAX_IN_FLIGHT = 100
_IN_FLIGHT_INTERVAL_NS = 10 * 10**9
_PRUNING_AT_EXIT_S = 0.3


def start() -> None:
    """Start to write the history that the settings ask for. A second call does nothing."""
    if not any(isinstance(output, HistoryWriter) for output in runtime.outputs):
        writer = HistoryWriter()
        copies.add(writer)
        runtime.outputs.append(writer)
        if not runtime.is_worker:
            writer.start()


class HistoryWriter:
    """Receives a copy of all telemetry, and is flushed and drained as one of the outputs."""

    def __init__(self) -> None:
        settings = runtime.settings
        self._folder, self._limit = folder_of(settings.history), settings.history_limit
        self._resource = copies.resource()
        self._store = Store(self._folder, self._limit)
        self._queue = BatchQueue[Any](
            SIGNAL,
            self._deliver,
            _SIZES,
            _TIMEOUTS,
            linger_s=_WRITE_INTERVAL_S,
            tick_s=_WRITE_INTERVAL_S,
        )
        self._has_warned = False
        self._reset()

    def span(self, span: Any, size: int) -> None:
        if not self._queue.put(span, size):
            losses.add(SIGNAL, "buffer_full")

    def record(self, record: Record, size: int) -> None:
        if not self._queue.put(record, size):
            losses.add(SIGNAL, "buffer_full")

    def measurements(self, measurements: Sequence[Measurement]) -> None:
        if len(self._measured) < MAX_MEASUREMENTS:
            self._measured += [measurement[:3] for measurement in measurements]
        else:
            losses.add(SIGNAL, "buffer_full", len(measurements))

    def start(self) -> None:
        self._queue.start()

    def flush_soon(self, for_s: float = 0, *, is_last: bool = False) -> None:
        self._is_ending |= is_last
        self._queue.flush_soon(for_s)

    def drain(self, since: float, deadline: float, *, waits_for_slow: bool = False) -> bool:
        is_drained = self._queue.drain(since, deadline, waits_for_slow=waits_for_slow)
        if self._is_ending:
            self._pruner.wait(since + _PRUNING_AT_EXIT_S)
        return is_drained

    def forked(self) -> None:
        self._queue.reset()
        self._store.abandon()
        self._reset()

    def undelivered(self) -> None:
        """Warn of lost items here, because the runtime's warning would not name the folder."""
        if self._queue.queued or losses.of(SIGNAL):
            self._warn("the disk did not keep up")

    def _reset(self) -> None:
        self._pruner = Pruner(self._folder, self._limit)
        self._measured: deque[tuple[Any, ...]] = deque()
        self._measures, self._time_in_flight = Measures(time.time_ns()), Measures(time.time_ns())
        self._listed: set[metrics.LabelValues] = set()
        self._is_ending = False

    @guarded
    def _deliver(self, items: list[Any]) -> bool:
        is_last = self._is_ending and not self._queue.queued
        metrics.hand_over()
        records = [item for item in items if isinstance(item, Record)]
        spans = [item for item in items if not isinstance(item, Record)]
        lines = [*encoding.span_lines(spans), *encoding.record_lines(records, self._resource)]
        self._queue.sending()
        unwritten = len(items)
        try:
            for line in lines:
                self._append([line])
                unwritten -= line.items
            # In a burst, batches follow each other at once, and metrics wait for their interval.
            is_due = abs(time.time_ns() - self._measures.since_ns) >= _WRITE_INTERVAL_S * 1e9
            if is_due or not self._queue.queued:
                self._write_measures(is_last=is_last)
                self._write_state()
            self._store.close_old_files()
        except OSError as error:
            losses.add(SIGNAL, "write_failed", unwritten)
            self._warn(error.strerror or type(error).__name__)
            return False
        finally:
            if is_last:
                self._store.close()
            self._pruner.prune_if_due()
        return True

    def _append(self, lines: Iterable[encoding.ExportLine]) -> None:
        for line in lines:
            # The bytes are counted first, so that a full disk still prompts pruning.
            self._pruner.add_written(len(line.text))
            self._store.append(line.signal, line.text, line.start_s, line.end_s)

    def _write_measures(self, *, is_last: bool) -> None:
        """Write the metrics. If that fails, the sums are kept, so later counts are still right."""
        measures, now_ns = self._measures, time.time_ns()
        for _ in range(len(self._measured)):
            metric, labels, value = self._measured.popleft()
            (self._time_in_flight if metric is names.IN_FLIGHT else measures).add(
                metric, labels, value
            )
            if metric is names.LISTED_TOOLS:
                self._listed.add(labels)
        if measures and not self._store.is_open("metrics"):
            for labels in self._listed:  # Each file lists the tools, as older ones get pruned.
                measures.add(names.LISTED_TOOLS, labels, 0)
        found = measures.metrics(now_ns)
        # The time in flight grows for as long as a call hangs, so it is written less often.
        with_time = is_last or abs(now_ns - self._time_in_flight.since_ns) >= _IN_FLIGHT_INTERVAL_NS
        if with_time:
            found += self._time_in_flight.metrics(now_ns)
        self._append(encoding.metric_lines(found, self._resource, now_ns / 1e9))
        self._measures = Measures(now_ns)
        if with_time:
            self._time_in_flight = Measures(now_ns)

    def _write_state(self) -> None:
        requests = (request for request in list(in_flight.requests()) if request.method != LISTEN)
        calls = [_in_flight_entry(request) for request in islice(requests, MAX_IN_FLIGHT)]
        starting = starts.under_way()
        if calls or starting or self._store.has_state_file:
            service = str(self._resource.attributes["service.name"])
            state = {"pid": os.getpid(), "service": service, "in_flight": calls}
            if (host := runtime.state(HostProcess)).is_client:
                state["host"] = host.name
            self._store.write_state(state | ({"starting": starting} if starting else {}))

    def _warn(self, why: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"the history cannot be written to {self._folder} ({why}), so it has gaps while "
                "that lasts. Make room there, or set MCP_OTEL_HISTORY to another folder."
            )


def _in_flight_entry(call: CallView) -> encoding.Json:
    span = call.span.get_span_context()
    began_s = time.time() - (time.perf_counter() - call.started_s)
    return {
        "server": call.server.label,
        "method": call.method,
        "tool": call.tool,
        "start_s": round(began_s, 1),
        "fields": call.conversation_fields,
        "trace_id": f"{span.trace_id:032x}" if span.is_valid else None,
        "span_id": f"{span.span_id:016x}" if span.is_valid else None,
    }
