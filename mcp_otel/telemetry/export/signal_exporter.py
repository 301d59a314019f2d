"""One signal's way out: its queue, its exporters, its retries, and warnings when it fails."""

from collections.abc import Callable
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from mcp_otel.core.limits import TokenBucket
from mcp_otel.core.text import counted
from mcp_otel.process.batch_queue import BatchQueue, QueueSizes, Timeouts
from mcp_otel.process.diagnostics import guarded, warn
from mcp_otel.process.log_suppression import suppress_logs
from mcp_otel.process.losses import losses
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.export.otlp.options import read_options
from mcp_otel.telemetry.export.otlp.results import (
    TIMED_OUT,
    ExportResult,
    backoff_s,
    result_of_error,
)
from mcp_otel.telemetry.export.otlp.sender import OtlpSender
from mcp_otel.telemetry.export.pacing import paced
from mcp_otel.telemetry.export.sdk_loader import SdkLoader
from mcp_otel.telemetry.export.targets import Target, masked_url, origin_of

T = TypeVar("T")

# The sizes are in bytes, by the producers' estimate. gRPC takes no message over 4 MiB.
_SIZES = QueueSizes(
    batch=512 << 10, largest_batch=3 << 20, capacity=2 << 20, burst_capacity=32 << 20
)
_TIMEOUTS = Timeouts(producer_s=0.4, exit_s=1.4, stalled_s=3.0)

_warning_budget = TokenBucket(6, 1 / 300)


class Signal(NamedTuple):
    """A signal's name in OTLP, its name in `mcp_otel.dropped`, and what one of its items is."""

    otlp: str
    label: str
    item: str


SPANS = Signal("traces", "spans", "span")
LOGS = Signal("logs", "logs", "log record")
METRICS = Signal("metrics", "metrics", "metric point")


class SignalExporter(Generic[T]):
    """An `OutputQueue`. `prepare` turns queued items into a batch to send, and counts its items."""

    def __init__(
        self,
        signal: Signal,
        target: Target,
        prepare: Callable[[list[T]], tuple[Any, int]],
        *,
        linger_s: float = 0,
        tick_s: float | None = None,
        on_loss: Callable[[Any], None] | None = None,
    ) -> None:
        self._signal, self._target = signal, target
        self._prepare, self._on_loss, self._tick_s = prepare, on_loss, tick_s
        self._sdk = runtime.state(SdkLoader)
        self._exporters: dict[str, Callable[[Any], ExportResult]] = {}
        self._last_failure: ExportResult | None = None
        self._has_warned = self._is_exiting = False
        self._items_in_flight = 0
        self._queue = BatchQueue(
            signal.label, self._deliver, _SIZES, _TIMEOUTS, linger_s=linger_s, tick_s=tick_s
        )

    def start(self) -> None:
        """Start the thread."""
        self._queue.start()

    def drain(self, since: float, deadline: float, *, waits_for_slow: bool = False) -> bool:
        """Wait for the queue to empty, as `BatchQueue.drain` does."""
        return self._queue.drain(since, deadline, waits_for_slow=waits_for_slow)

    def put(self, item: T, size: int) -> None:
        """Queue an item, or count it as dropped."""
        if not self._queue.is_started:
            runtime.start_outputs()
        if not self._queue.put(item, size):
            losses.add(self._signal.label, "buffer_full")

    def load(self) -> None:
        """Import and build the exporters, which takes some tens of milliseconds."""
        for kind in self._target.exporters:
            self._exporter(kind)

    def flush_soon(self, for_s: float = 0, *, is_last: bool = False) -> None:
        """Deliver now. At exit, do not wait for a collector that another signal cannot reach."""
        if is_last:
            self._is_exiting = True
            others = (output for output in runtime.outputs if isinstance(output, SignalExporter))
            self._queue.failing |= any(other._cannot_reach(self._target) for other in others)
        self._queue.flush_soon(for_s)

    def forked(self) -> None:
        """Start empty, and leave the exporters' connections to the parent."""
        self._queue.reset()
        self._exporters, self._items_in_flight = {}, 0

    def undelivered(self) -> tuple[str, str] | None:
        """Say how much was lost or is still queued, and where it was to go."""
        items = losses.of(self._signal.label) + self._queue.queued + self._items_in_flight
        return (counted(items, self._signal.item), self._describe_failure()) if items else None

    def _cannot_reach(self, target: Target) -> bool:
        failure = self._last_failure
        is_unreachable = self._queue.failing and failure and failure.network_error
        is_same = origin_of(target.endpoint) == origin_of(self._target.endpoint)
        return bool(is_same and (is_unreachable or self._queue.is_stalled))

    def _describe_failure(self) -> str:
        return f"{masked_url(self._target.endpoint)} ({(self._last_failure or TIMED_OUT).problem})"

    def _exporter(self, kind: str) -> Callable[[Any], ExportResult]:
        if kind not in self._exporters:
            with self._sdk.lock:
                if kind not in self._exporters:
                    build = self._console_exporter if kind == "console" else self._otlp_exporter
                    self._exporters[kind] = build()
        return self._exporters[kind]

    def _otlp_exporter(self) -> Callable[[Any], ExportResult]:
        from mcp_otel.telemetry.export.otlp import encoding

        resource = self._sdk.load("resource").resource()
        encoders: dict[Signal, Callable[[Any], bytes]] = {
            SPANS: lambda spans: encoding.encode_spans(paced(spans)),
            LOGS: lambda records: encoding.encode_records(paced(records), resource),
            METRICS: encoding.encode_metrics,
        }
        encode, target = encoders[self._signal], self._target
        sender = OtlpSender(read_options(self._signal.otlp, target.endpoint, target.protocol))
        return lambda batch: self._send_with_retries(sender, encode(batch))

    def _console_exporter(self) -> Callable[[Any], ExportResult]:
        with self._sdk.importing():
            print_batch = self._sdk.load("console").exporter_for(self._signal.otlp)

        def export(batch: Any) -> ExportResult:
            self._queue.sending()
            print_batch(batch)
            return ExportResult(True)

        return export

    @guarded
    def _deliver(self, items: list[T]) -> bool:
        self._items_in_flight = len(items)
        with suppress_logs():
            batch, self._items_in_flight = self._prepare(items)
            if not self._items_in_flight:
                return True
            results = [self._export(kind, batch) for kind in self._target.exporters]
        count, self._items_in_flight = self._items_in_flight, 0
        result = next((result for result in results if result.problem), results[0])
        label = self._signal.label
        if result.rejected:
            losses.add(label, "rejected", min(result.rejected, count))
        elif not result.is_accepted:
            is_hopeless = self._is_exiting and result.is_retryable
            losses.add(label, "export_failed", count + self._queue.shed(everything=is_hopeless))
            if self._on_loss:
                self._on_loss(batch)
        self._warn_of_change(result)
        return result.is_accepted

    def _export(self, kind: str, batch: Any) -> ExportResult:
        try:
            return self._exporter(kind)(batch)
        except Exception as error:  # A module or a credential provider cannot be loaded, say.
            return result_of_error(error)

    def _send_with_retries(self, sender: OtlpSender, body: bytes) -> ExportResult:
        deadline, failures = monotonic() + sender.options.timeout_s, 0
        while True:
            self._queue.sending()
            result = sender.send(body)
            if not result.is_retryable or self._is_exiting:
                return result
            self._last_failure, failures = result, failures + 1
            wait_s = backoff_s(failures)
            # Metrics go on adding up during a wait, so they lose nothing by waiting for long.
            has_no_deadline = result.retry_after_s or (self._tick_s and not result.may_have_arrived)
            if not has_no_deadline and monotonic() + wait_s > deadline:
                return result
            if has_no_deadline or failures > 1:
                self._warn_of_change(result)
            if monotonic() > deadline:
                losses.add(self._signal.label, "buffer_full", self._queue.shed())
            wait_s = min(wait_s, self._tick_s or wait_s)
            if result.retry_after_s:  # Refusals in a row back off, however short the delay asked.
                wait_s = max(result.retry_after_s, wait_s if failures > 1 else 0)
            self._queue.rest(wait_s, until_flush=not result.retry_after_s)

    def _warn_of_change(self, result: ExportResult) -> None:
        """Tell the operator when the export begins to fail, and when it works again."""
        is_failing = bool(result.problem)
        if is_failing:
            self._last_failure = result
        if is_failing == self._has_warned or self._is_exiting or not _warning_budget.take():
            return
        self._has_warned = is_failing
        if is_failing:
            warn(
                f"{self._signal.label} could not be exported to {self._describe_failure()}, and "
                "are lost if that lasts. Run `mcp-otel check` to find the cause."
            )
        else:
            warn(f"the export of {self._signal.label} works again.", "info")
