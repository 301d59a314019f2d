"""Our meter provider. It sends deltas, the only kind that many short processes can add up."""

from collections.abc import Iterator, Sequence
from typing import Any

from opentelemetry.sdk.metrics import (
    AlwaysOffExemplarFilter,
    AlwaysOnExemplarFilter,
    Counter,
    Exemplar,
    Histogram,
    MeterProvider,
    ObservableCounter,
    TraceBasedExemplarFilter,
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
from mcp_otel.telemetry.export.variables import AGGREGATION, EXEMPLAR_FILTER, TEMPORALITY, valid

_DELTA_KINDS: dict[str, tuple[type, ...]] = {
    "delta": (Counter, Histogram, ObservableCounter),
    "lowmemory": (Counter, Histogram),
    "cumulative": (),
}
_EXEMPLAR_FILTERS = {"always_on": AlwaysOnExemplarFilter, "always_off": AlwaysOffExemplarFilter}


def pushing_reader() -> InMemoryMetricReader:
    """Return the reader whose metrics are pushed, as the standard variables describe it."""
    exponential = valid(AGGREGATION) == "base2_exponential_bucket_histogram"
    kinds = _DELTA_KINDS[valid(TEMPORALITY) or "delta"]
    return InMemoryMetricReader(
        dict.fromkeys(kinds, AggregationTemporality.DELTA),
        {Histogram: ExponentialBucketHistogramAggregation()} if exponential else None,
    )


def build(readers: Sequence[MetricReader]) -> None:
    """Build the provider and put it to use."""
    exemplar_filter = _EXEMPLAR_FILTERS.get(valid(EXEMPLAR_FILTER), TraceBasedExemplarFilter)()
    provider = MeterProvider(readers, resource(), exemplar_filter, shutdown_on_exit=False)
    runtime.sinks.meter_provider = provider
    global_providers.offer_metrics()


def collect(reader: InMemoryMetricReader | None, deltas: Deltas | None) -> tuple[Any, int]:
    """Return what was measured since the last time, and the number of points in it."""
    metrics.hand_over()
    theirs = reader and reader.get_metrics_data()
    scopes = [*theirs.resource_metrics[0].scope_metrics] if theirs else []
    if ours := deltas and _take_metrics(deltas):
        scopes.append(export.ScopeMetrics(SCOPE, ours, ""))
    # All scopes share one entry, because the encoder keeps only the last entry of a resource.
    data = export.MetricsData([export.ResourceMetrics(resource(), scopes, resource().schema_url)])
    return data, sum(1 for _ in _points(data))


def keep_losses(data: Any) -> None:
    """Count a lost batch's `mcp_otel.dropped` points again, so that they still arrive."""
    for metric, point in _points(data):
        if (
            metric.name == names.DROPPED.name
            and metric.data.aggregation_temporality is AggregationTemporality.DELTA
        ):
            labels = tuple(point.attributes[label] for label in names.DROPPED.labels)
            metrics.count(names.DROPPED, labels, point.value)


def _take_metrics(deltas: Deltas) -> list[export.Metric]:
    totals, *times = deltas.take()
    found = []
    for metric, series in totals.series.items():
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
    counts = [amount.buckets.get(index, 0) for index in range(len(metric.buckets) + 1)]
    return export.HistogramDataPoint(
        *(attributes, start_ns, end_ns, amount.count, amount.sum),
        *(counts, metric.buckets, amount.min, amount.max, exemplars),
    )


def _points(data: Any) -> Iterator[tuple[Any, Any]]:
    for by_resource in data.resource_metrics if data else ():
        for by_scope in by_resource.scope_metrics:
            for metric in by_scope.metrics:
                yield from ((metric, point) for point in metric.data.data_points)
