"""Counters and histograms.

Measurements wait in plain queues and are handed to the meter provider in bulk, because the SDK
takes about 20 µs for each. The SDK's locks are not re-entrant, and a log call may come from a
finalizer or a signal handler that interrupted it. So `count` takes no lock and never calls it.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from mcp_otel.core.names import DROPPED, SCOPE, Metric
from mcp_otel.process.batch_queue import BatchQueue, QueueSizes, Timeouts
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.log_suppression import suppress_logs
from mcp_otel.process.losses import losses
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import Measurement, ProcessState, Stage
from mcp_otel.telemetry import liveness
from mcp_otel.telemetry.providers import application_meters, per_provider

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.metrics import Meter, MeterProvider

T = TypeVar("T")
LabelValues = tuple[str | None, ...]
"""Values in the order of `Metric.labels`. None leaves a label out."""

_BATCH_SIZE = 128
MAX_WITHOUT_PROVIDER = 4096
_TICK_S = 1.0


class _PendingMeasurements(ProcessState):
    """The measurements that no provider has been given yet."""

    stage = Stage.MEASUREMENTS

    def __init__(self) -> None:
        self.counts: deque[tuple[tuple[Metric, LabelValues], float]] = deque()
        self.observed: deque[Measurement] = deque(maxlen=MAX_WITHOUT_PROVIDER)
        self.sum_at = 4 * _BATCH_SIZE
        self.sources: list[Callable[[], None]] = []
        self.busy = threading.local()
        sizes, timeouts = QueueSizes(1, 1, 1, 1), Timeouts(0, 0, 0)
        self.ticker = BatchQueue[None]("measurements", self._tick, sizes, timeouts, tick_s=_TICK_S)

    def take_sums(self) -> dict[tuple[Metric, LabelValues], float]:
        sums: dict[tuple[Metric, LabelValues], float] = {}
        for key, amount in _drain(self.counts):
            sums[key] = sums.get(key, 0) + amount
        return sums

    def settle(self) -> None:
        settle()

    @guarded
    def _tick(self, _: list[None]) -> bool:
        settle()
        return True

    def forked(self) -> None:
        self.counts.clear()
        self.observed.clear()
        self.ticker.reset()


_pending = runtime.state(_PendingMeasurements)


def count(metric: Metric, labels: LabelValues, amount: float = 1) -> None:
    """Add to a counter."""
    counts = _pending.counts
    counts.append(((metric, labels), amount))
    if len(counts) >= _pending.sum_at:
        counts.extend(_pending.take_sums().items())
        _pending.sum_at = len(counts) + 4 * _BATCH_SIZE


def observe(
    metric: Metric, labels: LabelValues, value: float, context: Context | None = None
) -> None:
    """Record a value in a histogram. The span in `context` may become an exemplar."""
    _pending.observed.append((metric, labels, value, context))
    if len(_pending.observed) >= _BATCH_SIZE:
        hand_over()


def before_hand_over(source: Callable[[], None]) -> None:
    """Call `source` before each hand-over, so that it can count what grows with time."""
    _pending.sources.append(source)


def settle() -> None:
    """Bring the application's provider up to date, as it may collect at any moment."""
    if application_meters():
        hand_over()


def settle_soon() -> None:
    """Run `settle` on our own thread, now and then every second. Any code may call this."""
    if application_meters():
        _pending.ticker.flush_soon()


def hand_over() -> None:
    """Give all pending measurements to the meter provider in use, and to each telemetry sink."""
    sinks, application = runtime.sinks, application_meters()
    provider = application or sinks.meter_provider
    has_destination = provider or sinks.measurements or sinks.telemetry_sinks
    if not has_destination or getattr(_pending.busy, "on", False):
        return
    _pending.busy.on = True
    try:
        for source in _pending.sources:
            source()
        for labels, items in losses.take_new().items():
            count(DROPPED, labels, items)
        batch = [(*key, amount, None) for key, amount in _pending.take_sums().items()]
        batch += _drain(_pending.observed)
        for sink in sinks.telemetry_sinks:
            sink.measurements(batch)
        if provider or sinks.measurements:  # An idle server must write nothing to the history.
            batch = batch + liveness.measure(has_measured=bool(batch))
        if sinks.measurements and not application:
            sinks.measurements(batch)
        elif provider:
            recorder = _recorders(provider)
            for metric, values, value, context in batch:
                recorder(metric)(value, attributes_of(metric, values), context)
    finally:
        _pending.busy.on = False


@lru_cache(maxsize=1024)
def attributes_of(metric: Metric, labels: LabelValues) -> dict[str, str]:
    """Return label values by name. The result is shared, so do not change it."""
    return {key: value for key, value in zip(metric.labels, labels, strict=True) if value}


def _drain(queue: deque[T]) -> Iterator[T]:
    with suppress(IndexError):  # Another thread may empty the queue first.
        for _ in range(len(queue)):
            yield queue.popleft()


@per_provider
def _recorders(provider: MeterProvider) -> Callable[[Metric], Any]:
    with suppress_logs():  # At exit, the provider may complain that it has been shut down.
        return cache(partial(_recorder, provider.get_meter(SCOPE)))


def _recorder(meter: Meter, metric: Metric) -> Any:
    if not metric.buckets:
        return meter.create_counter(metric.name, metric.unit, metric.description).add
    return meter.create_histogram(
        metric.name,
        metric.unit,
        metric.description,
        explicit_bucket_boundaries_advisory=metric.buckets,
    ).record
