"""Make our providers the global ones without taking the place from the application.

The API's setters work once per process, so calling them would turn away a provider that the
application sets later.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from opentelemetry import metrics, trace

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.providers import application_meters


class _FollowingTracer(trace.Tracer):
    """Traces with whichever provider is in force at the time."""

    def __init__(self, *scope: Any, **more: Any) -> None:
        self._scope, self._more = scope, more
        self._provider: trace.TracerProvider | None = None

    def _current(self) -> trace.Tracer:
        if (provider := spans.provider()) is not self._provider:
            self._tracer = provider.get_tracer(*self._scope, **self._more)
            self._provider = provider
        return self._tracer

    def start_span(self, *args: Any, **kwargs: Any) -> trace.Span:
        return self._current().start_span(*args, **kwargs)

    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        return self._current().start_as_current_span(*args, **kwargs)


def offer_traces() -> None:
    """Export other libraries' spans with ours, until the application sets a provider."""
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        # FastAPI and others test for exactly this class to tell that they may set a provider.
        provider: Any = trace.ProxyTracerProvider()
        provider.get_tracer = _FollowingTracer
        patches.apply(patch_table.GLOBAL_TRACES, _TRACER_PROVIDER=lambda _: provider)


def when_a_meter_is_wanted(start: Callable[[], None]) -> None:
    """Call `start` before another library measures anything. Most servers have none that does."""
    proxy: Any = metrics.get_meter_provider()

    def starting(stock: Any) -> Any:
        def get_meter(*args: Any, **kwargs: Any) -> Any:
            meter = stock(*args, **kwargs)
            start()
            _back_instruments(meter)
            return meter

        return get_meter

    if application_meters():
        return
    if not patches.apply(patch_table.WANTED_METERS, proxy, get_meter=starting) or proxy._meters:
        start()


def offer_metrics() -> None:
    """Export other libraries' metrics with ours, until the application sets a provider."""
    if not application_meters():
        for meter in list(getattr(metrics.get_meter_provider(), "_meters", ())):
            _back_instruments(meter)


def _back_instruments(meter: Any) -> None:
    """Back a proxy meter's instruments with ours, and do not tell the meter.

    A meter that was told would hand out our provider's own instruments, which move on neither to
    the application's provider nor to that of a forked child.
    """
    if not application_meters() and patches.check(patch_table.GLOBAL_METRICS, meter):
        if not isinstance(instruments := meter._instruments, _BackedInstruments):
            instruments = _BackedInstruments(instruments)
            instruments.scope = meter.name, meter.version, meter.schema_url
            meter._instruments = instruments
        for instrument in instruments:
            # A worker that ran the callbacks it inherited would report its parent's values again.
            if not (runtime.is_worker and hasattr(instrument, "_callbacks")):
                instruments.back(instrument)


class _BackedInstruments(list[Any]):
    """A proxy meter's list of instruments, which backs each new one with our provider's."""

    scope: tuple[str, str | None, str | None]

    def append(self, instrument: Any) -> None:
        super().append(instrument)
        self.back(instrument)

    def back(self, instrument: Any) -> None:
        if provider := runtime.sinks.meter_provider:
            with suppress(Exception):  # The SDK refuses some names that a proxy takes.
                instrument.on_meter_set(provider.get_meter(*self.scope))
