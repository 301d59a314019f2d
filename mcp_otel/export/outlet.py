"""One signal's way out: its queue, the official exporters behind it, and news of their health."""

import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any, Generic, TypeVar

from opentelemetry import context

from mcp_otel.core import names
from mcp_otel.core.limits import TokenBucket
from mcp_otel.export.encoding import share_repeated_attributes
from mcp_otel.export.targets import Target
from mcp_otel.logs.stdlib import diverted
from mcp_otel.runtime import diagnostics
from mcp_otel.runtime.pump import Pump, after_fork
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.records import SPELLING

T = TypeVar("T")

CAPACITY = 2 << 20
"""Bytes that a signal's queue may hold, by the producers' estimate."""
_BATCH = 512 << 10
_PATIENCE_S = 0.4

_OTLP = {
    "spans": ("trace_exporter", "OTLPSpanExporter"),
    "logs": (f"{SPELLING[:-1]}_exporter", "OTLPLogExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}
_CONSOLE = {
    "spans": ("trace", "ConsoleSpanExporter"),
    "logs": (SPELLING, "ConsoleLogRecordExporter"),
    "metrics": ("metrics", "ConsoleMetricExporter"),
}

importing = threading.RLock()
"""Held while the SDK's modules load. They import in circles, and a fork must not cut them short."""
outlets: list["Outlet[Any]"] = []
_news = TokenBucket(6, 1 / 300)


class Outlet(Generic[T]):
    """`prepare` turns queued items into what the exporters take, and says how many those are."""

    def __init__(
        self,
        signal: str,
        target: Target,
        prepare: Callable[[list[T]], tuple[Any, int]],
        *,
        linger_s: float = 0,
        tick_s: float | None = None,
        on_failure: Callable[[Any], None] | None = None,
    ) -> None:
        self._signal, self._target = signal, target
        self._prepare, self._on_failure = prepare, on_failure
        self._exporters: list[Any] = []
        self._complaints: list[str] = []
        self._healthy = True
        self.pump = Pump(
            signal,
            self._deliver,
            capacity=CAPACITY,
            batch=_BATCH,
            linger_s=linger_s,
            patience_s=_PATIENCE_S,
            tick_s=tick_s,
        )
        self.pump.start()
        outlets.append(self)
        after_fork(self._exporters.clear)  # Their connections are the parent's.

    def put(self, item: T, size: int) -> None:
        """Queue an item, or count it as dropped."""
        if not self.pump.put(item, size):
            metrics.count(names.DROPPED, (self._signal, "buffer_full"))

    def trouble(self) -> str:
        """Say where this signal goes, and what its exporter last complained of."""
        why = self._complaints[-1][:300] if self._complaints else "no answer in time"
        return f"{self._target.endpoint} ({why})"

    @diagnostics.guarded
    def _deliver(self, items: list[T]) -> bool:
        self._complaints = []
        diverted.set(self._complaints)
        data, count = self._prepare(items)
        if not count:
            return True
        # An instrumented HTTP client would otherwise trace the export of its own spans.
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        try:
            delivered = self._export(data)
        except Exception as error:  # A certificate that cannot be read, say.
            self._complaints.append(f"{type(error).__name__}: {error}")
            delivered = False
        finally:
            context.detach(token)
        if not delivered:
            metrics.count(names.DROPPED, (self._signal, "export_failed"), count)
            if self._on_failure:
                self._on_failure(data)
        if delivered != self._healthy and _news.take():
            self._announce(delivered)
        self._healthy = delivered
        return delivered

    def _export(self, data: Any) -> bool:
        if not self._exporters:
            with importing:
                self._exporters += [self._build(name) for name in self._target.exporters]
        self.pump.sending()
        return {exporter.export(data).name for exporter in self._exporters} == {"SUCCESS"}

    def _build(self, name: str) -> Any:
        if name == "console":
            module, kind = _CONSOLE[self._signal]
            return getattr(import_module(f"opentelemetry.sdk.{module}.export"), kind)(
                out=sys.stderr
            )
        share_repeated_attributes()
        module, kind = _OTLP[self._signal]
        wire = "grpc" if self._target.protocol == "grpc" else "http"
        exporter = getattr(
            import_module(f"opentelemetry.exporter.otlp.proto.{wire}.{module}"), kind
        )
        if wire == "http":
            return exporter(endpoint=self._target.endpoint)
        # Left to read the variable, this exporter would refuse the standard value `none`.
        kinds = import_module("grpc").Compression
        compression = kinds.Gzip if self._target.compression == "gzip" else kinds.NoCompression
        return exporter(endpoint=self._target.endpoint, compression=compression)

    def _announce(self, delivered: bool) -> None:
        if delivered:
            diagnostics.say(f"the export of {self._signal} works again.", "info")
        else:
            diagnostics.say(
                f"{self._signal} could not be exported to {self.trouble()}, and are dropped "
                "until that mends. Run `mcp-otel check` to find the cause."
            )


if hasattr(os, "register_at_fork"):

    def _unlock_in_child() -> None:
        importing._at_fork_reinit()  # type: ignore[attr-defined]

    os.register_at_fork(
        before=importing.acquire, after_in_parent=importing.release, after_in_child=_unlock_in_child
    )
