"""Make our providers the global ones without taking the place from the application.

The API's setters work once per process, so calling them would turn away a provider that the
application sets later. These private names are covered by the tests of that case.
"""

from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.metrics import _internal as metrics_state

from mcp_otel.telemetry import spans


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
        # Of exactly this class, by which FastAPI and others tell that they may still set one.
        standby: Any = trace.ProxyTracerProvider()
        standby.get_tracer = _FollowingTracer
        trace._TRACER_PROVIDER = standby


def offer_metrics(provider: metrics.MeterProvider) -> None:
    """Export other libraries' metrics with ours, until the application sets a provider."""
    # Leaving the proxy in place lets it move every meter on to the application's provider.
    proxy = metrics_state._PROXY_METER_PROVIDER
    proxy.on_set_meter_provider(provider)
