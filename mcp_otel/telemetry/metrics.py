"""Counters and histograms.

A count is added to a plain tally and handed to the meter provider in bulk, because the SDK
takes about 20 µs for each measurement and a request makes several.
"""

import threading
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from opentelemetry.context import Context
from opentelemetry.metrics import Meter, MeterProvider, get_meter_provider

from mcp_otel.names import SCOPE, Metric
from mcp_otel.pump import after_fork
from mcp_otel.telemetry.providers import is_placeholder, per_provider

LabelValues = tuple[str | None, ...]
"""In the order of `Metric.labels`; None leaves a label out."""

own_provider: MeterProvider | None = None
"""The provider that `export` built, which calls `hand_over` before it collects."""

_lock = threading.RLock()
_tallies: dict[tuple[Metric, LabelValues], float] = {}
_early: deque[tuple[Metric, LabelValues, float, Context | None]] = deque(maxlen=256)


def count(metric: Metric, labels: LabelValues, amount: float = 1) -> None:
    """Add to a counter."""
    key = metric, labels
    with _lock:
        _tallies[key] = _tallies.get(key, 0) + amount


def observe(
    metric: Metric, labels: LabelValues, value: float, context: Context | None = None
) -> None:
    """Record a value in a histogram. The span in `context` may become an exemplar."""
    if provider := application_provider() or own_provider:
        _instruments(provider)(metric).record(value, _attributes(metric, labels), context)
    else:
        _early.append((metric, labels, value, context))


def application_provider() -> MeterProvider | None:
    """Return the meter provider that the application has set, if any."""
    provider = get_meter_provider()
    return None if provider is own_provider or is_placeholder(provider) else provider


def settle() -> None:
    """Bring the application's provider up to date, as it may collect at any moment."""
    if provider := application_provider():
        hand_over(provider)


def hand_over(provider: MeterProvider) -> None:
    """Move the tallies, and what was observed before there was a provider, to `provider`."""
    global _tallies
    with _lock:
        tallies, _tallies = _tallies, {}
        early = [_early.popleft() for _ in range(len(_early))]
    for (metric, labels), amount in tallies.items():
        _instruments(provider)(metric).add(amount, _attributes(metric, labels))
    for metric, labels, value, context in early:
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
    _early.clear()


after_fork(_forget_parent)
