"""Start the export of each signal that has a target, loading as little as it can up front."""

import threading
from contextlib import suppress
from importlib import import_module
from time import monotonic, sleep
from typing import Any

from opentelemetry.trace import NoOpTracerProvider, TracerProvider

from mcp_otel.core.record import Record
from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.process.log_suppression import suppress_logs
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.process.threads import background_thread
from mcp_otel.telemetry import in_flight, records
from mcp_otel.telemetry.export import global_providers, logs, variables
from mcp_otel.telemetry.export.metric_export import MetricExport
from mcp_otel.telemetry.export.sdk_loader import SdkLoader, warn_on_failure
from mcp_otel.telemetry.export.signal_exporter import LOGS, METRICS, SPANS, SignalExporter
from mcp_otel.telemetry.export.targets import Target, target

_QUIET_S = 0.02
_MAX_WAIT_FOR_QUIET_S = 1.0
_MAX_IMPORT_S = 5.0


class Export(ProcessState):
    """Starts each signal's exporter, and loads them all in the first pause between requests."""

    stage = Stage.MEASUREMENTS

    def __init__(self) -> None:
        self._sdk, self._metrics = runtime.state(SdkLoader), runtime.state(MetricExport)
        self._exporters: list[SignalExporter[Any]] = []
        self._put_span: Any = None
        self._tracer_provider: TracerProvider | None = None
        self._warm_up_thread: threading.Thread | None = None
        self._is_warm = self._is_exiting = False

    def start(self) -> None:
        """Read the standard variables, and give each signal that is exported its exporter."""
        runtime.sinks.tracer_provider = self._get_tracer_provider
        starts = {SPANS: self._start_traces, LOGS: self._start_logs, METRICS: self._metrics.start}
        targets = {signal: target(signal.otlp) for signal in starts}
        problems = [problem for each in targets.values() for problem in each.problems]
        for problem in (*variables.problems(), *problems, *variables.unhonoured()):
            warn_once(problem)
        for signal, start in starts.items():
            if targets[signal].exporters:
                with warn_on_failure(f"{signal.label} are not exported"):
                    self._sdk.load("resource").resource()  # Detectors cannot start threads at exit.
                    if exporter := start(targets[signal]):
                        self._exporters.append(exporter)
        runtime.outputs += self._exporters

    def is_own(self, provider: object) -> bool:
        """Whether a tracer provider is the one that was built here."""
        return provider is self._tracer_provider

    @guarded
    def warm_up(self) -> None:
        """Load the exporters in the background, so that the exit does not have to."""
        if self._exporters and not self._is_warm:
            self._is_warm = True
            self._metrics.bypass_instruments()
            thread = background_thread("mcp-otel", self._load_when_quiet)
            thread.start()
            self._warm_up_thread = thread

    def finish(self) -> None:
        """Wait for the warm-up, as Python can hang if it stops a daemon thread in an import."""
        self._is_exiting = True
        if self._warm_up_thread:
            self._warm_up_thread.join(_MAX_IMPORT_S)

    def forked(self) -> None:
        self._tracer_provider = self._warm_up_thread = None
        self._is_warm = self._is_exiting = False

    def _start_traces(self, to: Target) -> SignalExporter[Any]:
        self._sdk.load("traces")
        linger_s = variables.interval_s("OTEL_BSP_SCHEDULE_DELAY", 1)
        exporter = SignalExporter[Any](
            SPANS, to, lambda spans: (spans, len(spans)), linger_s=linger_s
        )
        self._put_span = exporter.put
        global_providers.offer_traces()
        return exporter

    def _start_logs(self, to: Target) -> SignalExporter[Any]:
        # Importing the logs SDK starts threads, so it cannot be left until the process exits.
        with self._sdk.importing():
            limit = logs.limiter()
            if "console" in to.exporters:
                import_module(f"opentelemetry.sdk.{records.spelling()}")
        linger_s = variables.interval_s("OTEL_BLRP_SCHEDULE_DELAY", 1)
        exporter = SignalExporter[Record](
            LOGS, to, lambda batch: (limit(batch), len(batch)), linger_s=linger_s
        )
        runtime.sinks.records = exporter.put
        return exporter

    def _get_tracer_provider(self) -> TracerProvider:
        if self._tracer_provider is None:
            with self._sdk.importing(), warn_on_failure("there are no spans or trace ids"):
                if self._tracer_provider is None:
                    self._tracer_provider = self._sdk.load("traces").build(self._put_span)
            self._tracer_provider = self._tracer_provider or NoOpTracerProvider()
        return self._tracer_provider

    def _load_when_quiet(self) -> None:
        deadline = monotonic() + _MAX_WAIT_FOR_QUIET_S
        while in_flight.idle_for_s() < _QUIET_S and monotonic() < deadline:
            if self._is_exiting:  # Each exporter loads what it needs for its last delivery.
                return
            sleep(_QUIET_S)
        self._metrics.ensure_provider()
        # A forked worker that has become a server now gets every library's metrics.
        global_providers.offer_metrics()
        for exporter in self._exporters:
            with suppress_logs(), suppress(Exception):  # The first export will say what is wrong.
                exporter.load()
