"""Decide how metrics are collected, and build the meter provider only once it is needed."""

from typing import Any

from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry.export import global_providers, variables
from mcp_otel.telemetry.export.aggregation import Deltas
from mcp_otel.telemetry.export.sdk_loader import SdkLoader, warn_on_failure
from mcp_otel.telemetry.export.signal_exporter import METRICS, SignalExporter
from mcp_otel.telemetry.export.targets import Target


class MetricExport(ProcessState):
    """This process's metrics, which are pushed to an endpoint, scraped by Prometheus, or both."""

    stage = Stage.MEASUREMENTS

    def __init__(self) -> None:
        self._sdk = runtime.state(SdkLoader)
        self._is_pushed = self._is_scraped = False
        self._is_building = self._has_provider = False
        self._collection: Any = None
        self._deltas = Deltas()
        self._scrape_server: Any = None

    def start(self, target: Target) -> SignalExporter[None] | None:
        """Begin to measure. Return the exporter, unless the metrics are only scraped."""
        pushed = tuple(kind for kind in target.exporters if kind != "prometheus")
        self._is_pushed, self._is_scraped = bool(pushed), "prometheus" in target.exporters
        global_providers.when_a_meter_is_wanted(self.ensure_provider)
        if self._is_scraped and not runtime.is_worker:
            self.ensure_provider()  # A scrape may come before any request.
        if not pushed:
            return None
        return SignalExporter(
            METRICS,
            target._replace(exporters=pushed),
            self._collect,
            tick_s=variables.metric_interval_s(),
            on_loss=lambda batch: self._collection.keep_losses(batch),
        )

    def ensure_provider(self) -> None:
        """Build the meter provider, if metrics are exported and there is none yet."""
        if (self._is_pushed or self._is_scraped) and not self._has_provider:
            self.bypass_instruments()
            with self._sdk.importing(), warn_on_failure("metrics are not exported"):
                if not self._is_building:  # The SDK asks for a meter while it builds the provider.
                    self._is_building = True
                    try:
                        self._build_provider()
                    finally:
                        self._has_provider = True

    def bypass_instruments(self) -> None:
        """Add up our own measurements without the SDK, if the settings are the default ones.

        Call this at the first request, because the application may set the variables until then.
        It is too late once there is a provider, whose totals would compete with ours.
        """
        is_only_pushed = self._is_pushed and not self._is_scraped
        is_open = not (self._is_building or self._has_provider)
        if is_only_pushed and is_open and variables.are_metrics_default():
            runtime.sinks.measurements = self._deltas.add

    def forked(self) -> None:
        if self._scrape_server:
            self._scrape_server.socket.close()
        self._scrape_server, self._is_scraped = None, False
        self._deltas = Deltas()
        if runtime.sinks.measurements:
            runtime.sinks.measurements = self._deltas.add
        if self._has_provider:  # The old provider holds what the parent has yet to send.
            self._build_provider()

    def _build_provider(self) -> None:
        metrics, readers = self._sdk.load("metrics"), []
        if self._is_pushed:
            self._collection = metrics.Collection(self._deltas)
            readers.append(self._collection.reader)
        if self._is_scraped and (served := self._sdk.load("prometheus").serve()):
            scrape_reader, self._scrape_server = served
            readers.append(scrape_reader)
        metrics.build(readers)

    def _collect(self, _: list[None]) -> Any:
        self.ensure_provider()
        return self._collection.collect() if self._collection else (None, 0)
