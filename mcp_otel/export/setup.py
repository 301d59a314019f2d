"""Start the export of each signal that has a target, loading as little as it can up front."""

from functools import cache
from importlib import import_module
from itertools import chain
from typing import Any

from opentelemetry.trace import TracerProvider

from mcp_otel.export import standby, variables
from mcp_otel.export.outlet import Outlet, importing
from mcp_otel.export.targets import SIGNALS, read, target
from mcp_otel.runtime.diagnostics import say_once
from mcp_otel.runtime.pump import after_fork
from mcp_otel.telemetry import metrics, records, spans

_exports_metrics = False


@cache
def _load(module: str) -> Any:
    with importing:
        return import_module(f"mcp_otel.export.{module}")


def _tracer_provider() -> TracerProvider:
    provider: TracerProvider = _load("traces").provider()
    return provider


def start() -> None:
    """Read the standard variables and start one thread for each signal that is exported."""
    global _exports_metrics
    spans.own_provider = _tracer_provider
    mistyped = variables.problems()
    variables.tidy()
    traces_to, logs_to, metrics_to = targets = [target(signal) for signal in SIGNALS]
    for problem in chain(mistyped, *(it.problems for it in targets)):
        say_once(problem)
    if not any(it.exporters for it in targets):
        return

    # These start threads as they load, which is no longer allowed once the process is exiting.
    # The exporters and the metrics SDK do not, so they wait until there is something to send.
    _load("resource").resource()
    after_fork(_load("resource").resource)
    logs = _load("logs")

    if traces_to.exporters:
        linger_s = _interval_s("OTEL_BSP_SCHEDULE_DELAY", 1)
        outlet = Outlet[Any]("spans", traces_to, lambda it: (it, len(it)), linger_s=linger_s)
        _load("traces").put = outlet.put
        standby.offer_traces()
    if logs_to.exporters:
        linger_s = _interval_s("OTEL_BLRP_SCHEDULE_DELAY", 1)
        put = Outlet("logs", logs_to, logs.prepare, linger_s=linger_s).put
        records.own_export = lambda record, size: put(record, size + logs.RECORD_OVERHEAD)
    if metrics_to.exporters:
        _exports_metrics = True
        ticking = Outlet[None](
            "metrics",
            metrics_to,
            _collect_metrics,
            tick_s=_interval_s("OTEL_METRIC_EXPORT_INTERVAL", 10),
            on_failure=lambda data: _load("metrics").keep_losses(data),
        )
        after_fork(ticking.pump.start)


def start_measuring() -> None:
    """Have the meter provider ready. The handshake need not wait for it, but other work does."""
    if _exports_metrics and metrics.own_provider is None:
        with importing:
            _load("metrics").build()


def _interval_s(variable: str, default_s: int) -> float:
    return max(int(read(variable) or default_s * 1000), 1) / 1000


def _collect_metrics(_: list[None]) -> Any:
    start_measuring()
    return _load("metrics").collect()
