"""Counters and histograms.

Measurements are kept in plain containers and handed to the meter provider in bulk, because the
SDK takes about 20 µs for each, and several times that when the code is not in the CPU's cache.
"""

import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from opentelemetry.context import Context
from opentelemetry.metrics import Meter, MeterProvider, get_meter_provider
from opentelemetry.metrics import _internal as _api_state

from mcp_otel.core.names import SCOPE, Metric
from mcp_otel.runtime.pump import after_fork
from mcp_otel.telemetry.providers import per_provider

LabelValues = tuple[str | None, ...]
"""In the order of `Metric.labels`; None leaves a label out."""

own_provider: MeterProvider | None = None
"""The provider that `export` built, which calls `hand_over` before it collects."""

_FROM_ENVIRONMENT = "OTEL_PYTHON_METER_PROVIDER" in os.environ
_BULK = 128
_lock = threading.RLock()
_tallies: dict[tuple[Metric, LabelValues], float] = {}
_observed: deque[tuple[Metric, LabelValues, float, Context | None]] = deque(maxlen=2 * _BULK)


def count(metric: Metric, labels: LabelValues, amount: float = 1) -> None:
    """Add to a counter."""
    key = metric, labels
    with _lock:
        _tallies[key] = _tallies.get(key, 0) + amount


def observe(
    metric: Metric, labels: LabelValues, value: float, context: Context | None = None
) -> None:
    """Record a value in a histogram. The span in `context` may become an exemplar."""
    _observed.append((metric, labels, value, context))
    if len(_observed) >= _BULK and (provider := application_provider() or own_provider):
        hand_over(provider)


def application_provider() -> MeterProvider | None:
    """Return the meter provider that the application has set, if any."""
    # Until a provider is set, the public getter looks at the environment on every call.
    return _api_state._METER_PROVIDER or (get_meter_provider() if _FROM_ENVIRONMENT else None)


def settle() -> None:
    """Bring the application's provider up to date, as it may collect at any moment."""
    if provider := application_provider():
        hand_over(provider)


def hand_over(provider: MeterProvider) -> None:
    """Move all that was measured to `provider`."""
    global _tallies
    with _lock:
        tallies, _tallies = _tallies, {}
        observed = [_observed.popleft() for _ in range(len(_observed))]
    for (metric, labels), amount in tallies.items():
        _instruments(provider)(metric).add(amount, _attributes(metric, labels))
    for metric, labels, value, context in observed:
        _instruments(provider)(metric).record(value, _attributes(metric, labels), context)


@per_provider
def _instruments(provider: MeterProvider) -> Callable[[Metric], Any]:
    return cache(partial(_create, provider.get_meter(SCOPE)))


def _create(meter: Meter, metric: Metric) -> Any:
    if not metric.buckets:
        return meter.create_counter(metric.name, metric.unit, metric.description)
    return meter.create_histogram(
        metric.name,
        metric.unit,
        metric.description,
        explicit_bucket_boundaries_advisory=metric.buckets,
    )


def _attributes(metric: Metric, labels: LabelValues) -> dict[str, str]:
    return {key: value for key, value in zip(metric.labels, labels, strict=True) if value}


def _forget_parent() -> None:
    global _lock, _tallies
    _lock, _tallies = threading.RLock(), {}
    _observed.clear()


after_fork(_forget_parent)
