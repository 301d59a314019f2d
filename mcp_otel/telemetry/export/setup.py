"""Start the export of each signal that has a target, loading as little as it can up front."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from importlib import import_module
from time import monotonic, sleep
from typing import Any

from opentelemetry.trace import NoOpTracerProvider, TracerProvider

from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.process.log_suppression import suppress_logs
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry import in_flight
from mcp_otel.telemetry.export import global_providers, variables
from mcp_otel.telemetry.export.aggregation import Deltas
from mcp_otel.telemetry.export.pacing import Paced
from mcp_otel.telemetry.export.signal_exporter import LOGS, METRICS, SPANS, SignalExporter
from mcp_otel.telemetry.export.targets import Target, target

_QUIET_S = 0.02
MAX_WAIT_FOR_QUIET_S = 1.0
MAX_IMPORT_S = 5.0


class Export(ProcessState):
    """Our providers, for the signals that the application has not set up itself."""

    stage = Stage.MEASUREMENTS

    def __init__(self) -> None:
        # The SDK's modules import each other in circles, and a fork must not cut that short.
        self._importing = threading.RLock()
        self._loader: threading.Thread | None = None
        self._is_ending = False
        self._modules: dict[str, Any] = {}
        self._outlets: list[SignalExporter[Any]] = []
        self._put_span: Any = None
        self._tracer_provider: TracerProvider | None = None
        self._metrics_to: tuple[str, ...] = ()
        self._reader: Any = None
        self._deltas: Deltas | None = None
        self._scrape_server: Any = None
        self._is_measuring = self._is_building = self._is_warm = False

    def start(self) -> None:
        """Read the standard variables, and give each signal that is exported its outlet."""
        runtime.sinks.tracer_provider = self._traces
        targets = [target(signal.otlp) for signal in (SPANS, LOGS, METRICS)]
        problems = [problem for each in targets for problem in each.problems]
        for problem in (*variables.problems(), *problems, *variables.unhonoured()):
            warn_once(problem)
        starts = (self._start_traces, self._start_logs, self._start_metrics)
        for signal, start, each in zip((SPANS, LOGS, METRICS), starts, targets, strict=True):
            if each.exporters:
                with _costing(f"{signal.label} are not exported"):
                    # It starts threads, which is no longer allowed once the process is exiting.
                    self.load("resource").resource()
                    start(each)
        runtime.outputs += self._outlets

    @contextmanager
    def importing(self) -> Iterator[None]:
        """For loading and building the SDK's parts, which read the environment as they do."""
        with self._importing, variables.tidied():
            yield

    def load(self, module: str) -> Any:
        """Import one of this package's modules that need the SDK."""
        if module not in self._modules:
            with self.importing():
                self._modules[module] = import_module(f"{__package__}.{module}")
        return self._modules[module]

    def is_own(self, provider: object) -> bool:
        """Whether a tracer provider is the one that was built here."""
        return provider is self._tracer_provider

    def start_measuring(self) -> None:
        """Have the meter provider ready."""
        if self._metrics_to and not self._is_measuring:
            with self.importing(), _costing("metrics are not exported"):
                if not (self._is_measuring or self._is_building):  # The SDK asks for meters too.
                    try:
                        self._is_building = True
                        self._build_meter_provider()
                    finally:
                        self._is_measuring = True

    @guarded
    def warm_up(self) -> None:
        """Load the exporters in the first pause between requests, so that no exit has to."""
        if self._outlets and not self._is_warm:
            self._is_warm = True
            self._start_deltas()
            load = (self._load_when_quiet,)
            loader = threading.Thread(target=Context().run, args=load, name="mcp-otel", daemon=True)
            loader.start()
            self._loader = loader

    def finish(self) -> None:
        """Python can hang at exit if it stops a daemon thread in the middle of an import."""
        self._is_ending = True
        if self._loader:
            self._loader.join(MAX_IMPORT_S)

    def before_fork(self) -> None:
        self._importing.acquire()

    def after_fork_in_parent(self) -> None:
        with suppress(RuntimeError):  # This part was made during the fork.
            self._importing.release()

    def forked(self) -> None:
        self._importing = threading.RLock()
        self._tracer_provider, self._is_warm = None, False
        self._loader, self._is_ending = None, False
        if self._scrape_server:
            self._scrape_server.socket.close()
            self._scrape_server = None
        self._metrics_to = tuple(kind for kind in self._metrics_to if kind != "prometheus")
        if self._deltas:
            self._deltas = Deltas()
            runtime.sinks.measurements = self._deltas.add
        if self._is_measuring:  # What the parent measured and has not sent is in the old provider.
            self._build_meter_provider()

    def _start_traces(self, to: Target) -> None:
        self.load("traces")
        linger_s = variables.milliseconds("OTEL_BSP_SCHEDULE_DELAY", 1)
        outlet = SignalExporter[Any](
            SPANS, to, lambda spans: (Paced(spans), len(spans)), self.importing, linger_s=linger_s
        )
        self._outlets.append(outlet)
        self._put_span = outlet.put
        global_providers.offer_traces()

    def _start_logs(self, to: Target) -> None:
        from mcp_otel.telemetry import api_records

        linger_s = variables.milliseconds("OTEL_BLRP_SCHEDULE_DELAY", 1)
        prepare = self.load("logs").prepare  # Not later: importing the logs SDK starts threads.
        outlet = SignalExporter(LOGS, to, prepare, self.importing, linger_s=linger_s)
        self._outlets.append(outlet)
        runtime.sinks.records = outlet.put
        api_records.install()

    def _start_metrics(self, to: Target) -> None:
        self._metrics_to = to.exporters
        global_providers.when_a_meter_is_wanted(self.start_measuring)
        if "prometheus" in to.exporters and not runtime.is_worker:
            self.start_measuring()  # A scrape may come before any request.
        if pushed := tuple(kind for kind in to.exporters if kind != "prometheus"):
            outlet = SignalExporter[None](
                METRICS,
                to._replace(exporters=pushed),
                self._collect_metrics,
                self.importing,
                tick_s=variables.milliseconds("OTEL_METRIC_EXPORT_INTERVAL", 10),
                on_loss=lambda data: self.load("metrics").keep_losses(data),
            )
            self._outlets.append(outlet)

    def _start_deltas(self) -> None:
        """Not before the first request, as the application may set the variables until then."""
        is_pushed = self._metrics_to and "prometheus" not in self._metrics_to
        if is_pushed and not self._deltas and variables.are_metrics_default():
            self._deltas = Deltas()
            runtime.sinks.measurements = self._deltas.add

    def _traces(self) -> TracerProvider:
        if self._tracer_provider is None:
            with self.importing(), _costing("there are no spans or trace ids"):
                self._tracer_provider = self._tracer_provider or self.load("traces").build(
                    self._put_span
                )
            self._tracer_provider = self._tracer_provider or NoOpTracerProvider()
        return self._tracer_provider

    def _build_meter_provider(self) -> None:
        metrics, readers = self.load("metrics"), []
        if self._metrics_to != ("prometheus",):
            with self.importing():
                self._reader = metrics.pushing_reader()
            readers.append(self._reader)
        if "prometheus" in self._metrics_to and (served := self.load("prometheus").serve()):
            readers.append(served[0])
            self._scrape_server = served[1]
        metrics.build(readers)

    def _collect_metrics(self, _: list[None]) -> Any:
        self.start_measuring()
        return (
            self.load("metrics").collect(self._reader, self._deltas) if self._reader else (None, 0)
        )

    def _load_when_quiet(self) -> None:
        deadline = monotonic() + MAX_WAIT_FOR_QUIET_S
        while in_flight.idle_for_s() < _QUIET_S and monotonic() < deadline:
            if self._is_ending:  # Each outlet loads what it needs for the last delivery.
                return
            sleep(_QUIET_S)
        self.start_measuring()
        # A forked worker that has become a server now gets every library's metrics.
        global_providers.offer_metrics()
        for outlet in self._outlets:
            with suppress_logs(), suppress(Exception):  # The first export will say what is wrong.
                outlet.load()


@contextmanager
def _costing(loss: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn_once(
            f"the OpenTelemetry SDK cannot be set up ({type(error).__name__}: {error}), so {loss}. "
            "Check its installation, or use a newer mcp-otel."
        )
