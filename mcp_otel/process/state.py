"""The interfaces through which other packages give the runtime their state, outputs and sinks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any, Protocol

from mcp_otel.core.names import Metric
from mcp_otel.core.record import Record

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import Span, TracerProvider

    from mcp_otel.core.request import CallView

Measurement = tuple[Metric, tuple[str | None, ...], float, Any]
"""The metric, its label values in order, the value, and the context for an exemplar or None."""


class Stage(IntEnum):
    """The order in which states finish at exit. Each stage may create work for later ones."""

    OUTGOING_CALLS = auto()
    REQUESTS = auto()
    WAITING_FOR_CLIENTS = auto()
    PRICES = auto()
    MEASUREMENTS = auto()


class ProcessState:
    """State that belongs to one process. `runtime.state` makes it when it is first used."""

    stage = Stage.REQUESTS
    is_per_test = False
    """Whether each test that uses the pytest plugin starts with a new instance."""

    def finish(self) -> None:
        """Write what is still pending, as the process is about to end. It may be called again."""

    def settle(self) -> None:
        """Hand completed work to the outputs, because a flush is about to begin."""

    def before_fork(self) -> None:
        """Reach a state that a child can inherit."""

    def after_fork_in_parent(self) -> None:
        """Release what `before_fork` acquired."""

    def forked(self) -> None:
        """In a forked child, drop what the parent will report. This must start no thread."""


class OutputQueue(Protocol):
    """A queue of telemetry on its way out of the process, to an exporter or to the history."""

    def start(self) -> None:
        """Start the queue's thread."""

    def flush_soon(self, for_s: float = 0, *, is_last: bool = False) -> None:
        """Deliver now, and eagerly for `for_s`. After `is_last`, a failure gets no second try."""

    def drain(self, since: float, deadline: float, *, waits_for_slow: bool = False) -> bool:
        """Wait for the queue to empty, as `BatchQueue.drain` does."""

    def forked(self) -> None:
        """In a forked child, start empty and without a thread."""

    def undelivered(self) -> tuple[str, str] | None:
        """Return the amount lost or still queued, such as `3 spans`, and its destination."""


class TelemetrySink(Protocol):
    """Gets all telemetry, redacted, whichever provider exports it and even if none does."""

    def span(self, span: Any, size: int) -> None:
        """Take a finished, sampled `FinishedSpan` of about `size` bytes, on any thread."""

    def record(self, record: Record, size: int) -> None:
        """Take a log record of about `size` bytes, on any thread."""

    def measurements(self, measurements: Sequence[Measurement]) -> None:
        """Take what was measured since `metrics.hand_over` was last called, on any thread."""


class CaptureSink(Protocol):
    """The pytest plugin's capture, which gets the records and spans in place of any provider."""

    tracer_provider: TracerProvider

    def record(self, record: Record) -> None:
        """Take a log record."""

    def notification(self, level: str, data: Any, logger: str | None) -> None:
        """Take a log notification that was sent to a client."""


@dataclass
class Sinks:
    """Where telemetry goes. The first five are used if the application sets no provider."""

    tracer_provider: Callable[[], TracerProvider] | None = None
    meter_provider: MeterProvider | None = None
    records: Callable[[Record, int], None] | None = None
    plain_spans: tuple[TracerProvider, Callable[..., Span]] | None = None
    """Our tracer provider, and a quicker way to start a request's span while that is in force."""
    measurements: Callable[[Sequence[Measurement]], None] | None = None
    """A quicker way than `meter_provider` for our own metrics."""
    telemetry_sinks: list[TelemetrySink] = field(default_factory=list)
    on_tracer_provider: list[Callable[[TracerProvider], None]] = field(default_factory=list)
    """These are called with a tracer provider before our first span starts in it."""
    on_deprecated_use: list[Callable[[CallView, str], None]] = field(default_factory=list)
    test_capture: CaptureSink | None = None
