"""Our meter provider. It sends deltas, the only kind that many short processes can add up."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from opentelemetry.sdk.metrics import (
    Counter,
    Exemplar,
    Histogram,
    MeterProvider,
    ObservableCounter,
    export,
)
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    InMemoryMetricReader,
    MetricReader,
)
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation

from mcp_otel.core import names
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.export import global_providers
from mcp_otel.telemetry.export.aggregation import Deltas
from mcp_otel.telemetry.export.resource import SCOPE, resource
from mcp_otel.telemetry.export.variables import AGGREGATION, TEMPORALITY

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
    global_providers.offer_metrics()


def collect(reader: InMemoryMetricReader | None, deltas: Deltas | None) -> tuple[Any, int]:
    """Return what was measured since the last time, and the number of points in it."""
    metrics.hand_over()
    theirs = reader and reader.get_metrics_data()
    scopes = [*theirs.resource_metrics[0].scope_metrics] if theirs else []
    if ours := deltas and _taken(deltas):
        scopes.append(export.ScopeMetrics(SCOPE, ours, ""))
    # In one, as the encoder keeps only the last entry of a resource.
    data = export.MetricsData([export.ResourceMetrics(resource(), scopes, resource().schema_url)])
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


def _taken(deltas: Deltas) -> list[export.Metric]:
    all_series, *times = deltas.take()
    found = []
    for metric, series in all_series.items():
        points = [_point(metric, labels, amount, *times) for labels, amount in series.items()]
        delta = AggregationTemporality.DELTA
        data = (
            export.Histogram(points, delta) if metric.buckets else export.Sum(points, delta, True)
        )
        found.append(export.Metric(metric.name, metric.description, metric.unit, data))
    return found


def _point(
    metric: names.Metric, labels: metrics.LabelValues, amount: Any, start_ns: int, end_ns: int
) -> Any:
    attributes = metrics.attributes_of(metric, labels)
    if not metric.buckets:
        return export.NumberDataPoint(attributes, start_ns, end_ns, amount)
    exemplars = [
        Exemplar({}, value, at_ns, span.span_id, span.trace_id)
        for value, at_ns, span in amount.exemplars.values()
    ]
    return export.HistogramDataPoint(
        *(attributes, start_ns, end_ns, sum(amount.counts), amount.total),
        *(amount.counts, metric.buckets, amount.low, amount.high, exemplars),
    )


def _points(data: Any) -> Iterator[tuple[Any, Any]]:
    for by_resource in data.resource_metrics if data else ():
        for by_scope in by_resource.scope_metrics:
            for metric in by_scope.metrics:
                yield from ((metric, point) for point in metric.data.data_points)
