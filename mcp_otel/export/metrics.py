"""Our meter provider. It sends deltas, the only kind that many short processes can add up."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider, ObservableCounter
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    InMemoryMetricReader,
    MetricReader,
)
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation

from mcp_otel.core import names
from mcp_otel.export import standby
from mcp_otel.export.resource import resource
from mcp_otel.export.variables import AGGREGATION, TEMPORALITY
from mcp_otel.runtime.owner import runtime
from mcp_otel.telemetry import metrics

_DELTA_KINDS: dict[str, tuple[type, ...]] = {
    "delta": (Counter, Histogram, ObservableCounter),
    "lowmemory": (Counter, Histogram),
    "cumulative": (),
}


def pushing_reader() -> InMemoryMetricReader:
    """Return a reader for an outlet, as the standard variables describe it."""
    exponential = os.environ.get(AGGREGATION) == "base2_exponential_bucket_histogram"
    kinds = _DELTA_KINDS[os.environ.get(TEMPORALITY) or "delta"]
    return InMemoryMetricReader(
        dict.fromkeys(kinds, AggregationTemporality.DELTA),
        {Histogram: ExponentialBucketHistogramAggregation()} if exponential else None,
    )


def build(readers: Sequence[MetricReader]) -> None:
    """Build the provider and put it to use."""
    provider = MeterProvider(readers, resource(), shutdown_on_exit=False)
    runtime.sinks.meter_provider = provider
    standby.offer_metrics(provider)


def collect(reader: InMemoryMetricReader) -> tuple[Any, int]:
    """Return what was measured since the last time, and the number of points in it."""
    metrics.hand_over()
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
