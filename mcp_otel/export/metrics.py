"""Our meter provider. It sends deltas, the only kind that many short processes can add up."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider, ObservableCounter
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation

from mcp_otel.core import names
from mcp_otel.export import standby
from mcp_otel.export.resource import resource
from mcp_otel.export.variables import AGGREGATION, TEMPORALITY, valid
from mcp_otel.runtime.pump import after_fork
from mcp_otel.telemetry import metrics

_DELTA_KINDS: dict[str, tuple[type, ...]] = {
    "delta": (Counter, Histogram, ObservableCounter),
    "lowmemory": (Counter, Histogram),
    "cumulative": (),
}


@cache
def build() -> tuple[MeterProvider, InMemoryMetricReader]:
    """Build the provider and put it to use."""
    exponential = valid(AGGREGATION) == "base2_exponential_bucket_histogram"
    reader = InMemoryMetricReader(
        dict.fromkeys(_DELTA_KINDS[valid(TEMPORALITY) or "delta"], AggregationTemporality.DELTA),
        {Histogram: ExponentialBucketHistogramAggregation()} if exponential else None,
    )
    provider = metrics.own_provider = MeterProvider([reader], resource(), shutdown_on_exit=False)
    if not metrics.application_provider():
        standby.offer_metrics(provider)
    return provider, reader


def collect() -> tuple[Any, int]:
    """Return what was measured since the last time, and the number of points in it."""
    provider, reader = build()
    metrics.hand_over(metrics.application_provider() or provider)
    data = reader.get_metrics_data()
    return data, sum(1 for _ in _points(data))


def keep_losses(data: Any) -> None:
    """Count the drops in a batch that failed once more, so that they arrive in the end."""
    for metric, point in _points(data):
        if (
            metric.name == names.DROPPED.name
            and metric.data.aggregation_temporality is AggregationTemporality.DELTA
        ):
            labels = tuple(point.attributes[label] for label in names.DROPPED.labels)
            metrics.count(names.DROPPED, labels, point.value)


def _points(data: Any) -> Iterator[tuple[Any, Any]]:
    for by_resource in data.resource_metrics if data else ():
        for by_scope in by_resource.scope_metrics:
            for metric in by_scope.metrics:
                yield from ((metric, point) for point in metric.data.data_points)


def _start_afresh() -> None:
    """What the parent measured and has not sent yet is in the old provider."""
    build.cache_clear()
    build()


after_fork(_start_afresh)
