"""One signal's way out: its queue, its exporters, trying again, and news of their health."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from opentelemetry import context

from mcp_otel.core.limits import TokenBucket
from mcp_otel.core.text import counted
from mcp_otel.process import patch_table
from mcp_otel.process.batch_queue import BatchQueue, QueueSizes, Timeouts
from mcp_otel.process.diagnostics import guarded, warn
from mcp_otel.process.log_suppression import suppress_logs
from mcp_otel.process.losses import losses
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.export import variables
from mcp_otel.telemetry.export.otlp.results import Answer, origin_of
from mcp_otel.telemetry.export.otlp.sender import Sender
from mcp_otel.telemetry.export.targets import Target, option

T = TypeVar("T")

# In bytes by the producers' estimate. gRPC takes no message over 4 MiB.
_SIZES = QueueSizes(
    batch=512 << 10, largest_batch=3 << 20, capacity=2 << 20, burst_capacity=32 << 20
)
_PATIENCE = Timeouts(producer_s=0.4, exit_s=1.4, stalled_s=3.0)
MAX_BACKOFF_S = 8.0
_NO_ANSWER = Answer(False, "no answer in time")

_news = TokenBucket(6, 1 / 300)


class Signal(NamedTuple):
    """A signal's name in OTLP, its name in `mcp_otel.dropped`, and what one of its items is."""

    otlp: str
    label: str
    item: str


SPANS = Signal("traces", "spans", "span")
LOGS = Signal("logs", "logs", "log record")
METRICS = Signal("metrics", "metrics", "metric point")


class SignalExporter(Generic[T]):
    """`prepare` turns queued items into what the exporters take, and says how many those are."""

    def __init__(
        self,
        signal: Signal,
        target: Target,
        prepare: Callable[[list[T]], tuple[Any, int]],
        importing: Callable[[], AbstractContextManager[Any]],
        *,
        linger_s: float = 0,
        tick_s: float | None = None,
        on_loss: Callable[[Any], None] | None = None,
    ) -> None:
        self._signal, self._target, self._importing = signal, target, importing
        self._prepare, self._on_loss, self._tick_s = prepare, on_loss, tick_s
        self._senders: dict[str, Sender] = {}
        self._failure: Answer | None = None
        self._is_said_to_fail = self._is_last = False
        self._on_its_way = 0
        self._pump = BatchQueue(
            signal.label, self._deliver, _SIZES, _PATIENCE, linger_s=linger_s, tick_s=tick_s
        )

    def start(self) -> None:
        """Start the thread."""
        self._pump.start()

    def drain(self, since: float, deadline: float, *, waits_for_slow: bool = False) -> bool:
        """As `BatchQueue.drain`."""
        return self._pump.drain(since, deadline, waits_for_slow=waits_for_slow)

    def put(self, item: T, size: int) -> None:
        """Queue an item, or count it as dropped."""
        if not self._pump.is_started:
            runtime.start_outputs()
        if not self._pump.put(item, size):
            losses.add(self._signal.label, "buffer_full")

    def load(self) -> None:
        """Build the exporters, which takes a few tenths of a second the first time."""
        for kind in self._target.exporters:
            if kind not in self._senders:
                with self._importing():
                    self._senders[kind] = Sender(self._signal.otlp, kind, self._target)

    def flush_soon(self, for_s: float = 0, *, is_last: bool = False) -> None:
        """Deliver now. What another signal has learnt of the same collector holds for this one."""
        if is_last:
            self._is_last = True
            others = (output for output in runtime.outputs if isinstance(output, SignalExporter))
            self._pump.failing |= any(other._is_cut_off(self._target) for other in others)
        self._pump.flush_soon(for_s)

    def forked(self) -> None:
        """Start empty. The exporters' connections are the parent's."""
        self._pump.reset()
        self._senders, self._on_its_way = {}, 0

    def undelivered(self) -> tuple[str, str] | None:
        """Say how much was lost or is still queued, and where it was to go."""
        items = losses.of(self._signal.label) + self._pump.queued + self._on_its_way
        return (counted(items, self._signal.item), self._trouble()) if items else None

    @cached_property
    def _timeout_s(self) -> float:
        with variables.tidied():
            return float(option(self._signal.otlp, "TIMEOUT")[1] or 10)

    def _is_cut_off(self, target: Target) -> bool:
        is_unreachable = self._pump.failing and self._failure and self._failure.is_unreachable
        is_same = origin_of(target.endpoint) == origin_of(self._target.endpoint)
        return bool(is_same and (is_unreachable or self._pump.is_stalled))

    def _trouble(self) -> str:
        return f"{self._target.endpoint} ({(self._failure or _NO_ANSWER).why})"

    @guarded
    def _deliver(self, items: list[T]) -> bool:
        self._on_its_way = len(items)
        with suppress_logs():
            data, self._on_its_way = self._prepare(items)
            if not self._on_its_way:
                return True
            answers = [self._send_until_done(kind, data) for kind in self._target.exporters]
        count, self._on_its_way = self._on_its_way, 0
        answer = next((answer for answer in answers if answer.why), answers[0])
        label = self._signal.label
        if answer.rejected:
            losses.add(label, "rejected", min(answer.rejected, count))
        elif not answer.is_taken:
            is_hopeless = self._is_last and answer.is_retryable
            losses.add(label, "export_failed", count + self._pump.shed(everything=is_hopeless))
            if self._on_loss:
                self._on_loss(data)
        self._tell(answer)
        return answer.is_taken

    def _send_until_done(self, kind: str, data: Any) -> Answer:
        deadline, backoff_s = monotonic() + self._timeout_s, 1.0
        while (answer := self._send(kind, data)).is_retryable and not self._is_last:
            self._failure = answer
            # Metrics go on adding up in the provider meanwhile, so waiting loses no count.
            outlasts = answer.retry_after_s or (self._tick_s and not answer.may_have_arrived)
            if not outlasts and monotonic() + backoff_s > deadline:
                break
            if outlasts or backoff_s > 1:
                self._tell(answer)
            if monotonic() > deadline:
                losses.add(self._signal.label, "buffer_full", self._pump.shed())
            wait_s = min(backoff_s * random.Random().uniform(0.8, 1.2), self._tick_s or 60)
            if answer.retry_after_s:  # Refusals in a row back off, however short the delay asked.
                wait_s = max(answer.retry_after_s, wait_s if backoff_s > 1 else 0)
            self._pump.rest(wait_s, until_flush=not answer.retry_after_s)
            backoff_s = min(2 * backoff_s, MAX_BACKOFF_S)
        return answer

    def _send(self, kind: str, data: Any) -> Answer:
        # An instrumented HTTP client would otherwise trace the export of its own spans.
        can_suppress = patches.check(patch_table.UNTRACED_EXPORT)
        key = context._SUPPRESS_INSTRUMENTATION_KEY if can_suppress else ""
        token = context.attach(context.set_value(key, True))
        try:
            self.load()
            self._pump.sending()
            answer = self._senders[kind].send(data)
        except Exception as error:  # A certificate or a module that cannot be read, say.
            return Answer(False, f"{type(error).__name__}: {error}"[:300])
        finally:
            context.detach(token)
        if answer.is_unreachable and self._target.protocol == "grpc":
            del self._senders[kind]  # Its channel would wait ever longer before it connects again.
        return answer

    def _tell(self, answer: Answer) -> None:
        if answer.why:
            self._failure = answer
        if bool(answer.why) == self._is_said_to_fail or self._is_last or not _news.take():
            return
        self._is_said_to_fail = bool(answer.why)
        if answer.why:
            warn(
                f"{self._signal.label} could not be exported to {self._trouble()}, and are lost "
                "if that lasts. Run `mcp-otel check` to find the cause."
            )
        else:
            warn(f"the export of {self._signal.label} works again.", "info")
