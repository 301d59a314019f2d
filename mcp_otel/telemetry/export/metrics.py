"""Our meter provider, and what each export takes from it and from our own totals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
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
from opentelemetry.sdk.resources import Resource

from mcp_otel.core import names
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.export import aggregation, global_providers, variables
from mcp_otel.telemetry.export.aggregation import Deltas, Point, Totals
from mcp_otel.telemetry.export.pairs import MARK, Pairs
from mcp_otel.telemetry.export.resource import SCOPE, resource
from mcp_otel.telemetry.export.variables import AGGREGATION, EXEMPLAR_FILTER, valid

_DELTA_KINDS: dict[str, tuple[type, ...]] = {
    "delta": (Counter, Histogram, ObservableCounter),
    "lowmemory": (Counter, Histogram),
    "cumulative": (),
}
_EXEMPLAR_FILTERS = {"always_on": AlwaysOnExemplarFilter, "always_off": AlwaysOffExemplarFilter}
_EMPTY = aggregation.Histogram()
_Series = dict[metrics.LabelValues, Any]


def build(readers: Sequence[MetricReader]) -> None:
    """Build the provider and put it to use."""
    exemplar_filter = _EXEMPLAR_FILTERS.get(valid(EXEMPLAR_FILTER), TraceBasedExemplarFilter)()
    provider = MeterProvider(readers, resource(), exemplar_filter, shutdown_on_exit=False)
    runtime.sinks.meter_provider = provider
    global_providers.offer_metrics()


class Collection:
    """The metrics that are pushed, as the standard variables describe them."""

    def __init__(self, deltas: Deltas) -> None:
        exponential = valid(AGGREGATION) == "base2_exponential_bucket_histogram"
        delta_kinds = _DELTA_KINDS[variables.temporality()]
        self.reader = InMemoryMetricReader(
            dict.fromkeys(delta_kinds, AggregationTemporality.DELTA),
            {Histogram: ExponentialBucketHistogramAggregation()} if exponential else None,
        )
        self._deltas, self._totals = deltas, Totals(0)
        self._pairs = None if delta_kinds else Pairs()
        self._uptime_s = 0.0

    def collect(self) -> tuple[Any, int]:
        """Return what there is to send, and the number of points in it."""
        metrics.hand_over()
        theirs = self.reader.get_metrics_data()
        scopes = [*theirs.resource_metrics[0].scope_metrics] if theirs else []
        recent, start_ns, end_ns = self._deltas.take()
        about = resource()
        if pairs := self._pairs:
            self._totals.absorb(recent)
            # The dashboards take a process's uptime as proof that all its totals were sent.
            pairs.begin(repeats=self._has_uptime_grown(theirs))
            scopes = [_paired_scope(scope, pairs) for scope in scopes]
            ours = [_paired_metric(*each, pairs) for each in self._totals.series.items()]
            about = Resource({**about.attributes, MARK: True}, about.schema_url)
        else:
            ours = [_delta_metric(*each, start_ns, end_ns) for each in recent.series.items()]
        scopes.append(export.ScopeMetrics(SCOPE, [m for m in ours if m.data.data_points], ""))
        scopes = [scope for scope in scopes if scope.metrics]
        data = export.MetricsData([export.ResourceMetrics(about, scopes, about.schema_url)])
        return data, sum(1 for _ in _points(data))

    def keep_losses(self, data: Any) -> None:
        """See to it that a lost batch's `mcp_otel.dropped` points still arrive."""
        if self._pairs:
            self._pairs.send_again(names.DROPPED.name)
            return
        for metric, point in _points(data):
            if metric.name == names.DROPPED.name:
                labels = tuple(point.attributes[label] for label in names.DROPPED.labels)
                metrics.count(names.DROPPED, labels, point.value)

    def _has_uptime_grown(self, theirs: Any) -> bool:
        before_s, self._uptime_s = self._uptime_s, sum(self._totals.series[names.UPTIME].values())
        self._uptime_s += sum(p.value for m, p in _points(theirs) if m.name == names.UPTIME.name)
        return self._uptime_s > before_s


def _delta_metric(metric: names.Metric, series: _Series, start_ns: int, end_ns: int) -> Any:
    points = [
        _point(metric, labels, Point(start_ns, end_ns, amount)) for labels, amount in series.items()
    ]
    return _metric(metric, points, AggregationTemporality.DELTA)


def _paired_metric(metric: names.Metric, series: _Series, pairs: Pairs) -> Any:
    points: list[Any] = []
    for labels, total in series.items():
        size, zero = (total.count, _EMPTY) if metric.buckets else (total, 0)
        paired = pairs.points((metric.name, labels), size, total, zero)
        points += (_point(metric, labels, point) for point in paired)
    return _metric(metric, points, AggregationTemporality.CUMULATIVE)


def _metric(metric: names.Metric, points: list[Any], temporality: AggregationTemporality) -> Any:
    kind: Any = export.Histogram if metric.buckets else partial(export.Sum, is_monotonic=True)
    return export.Metric(metric.name, metric.description, metric.unit, kind(points, temporality))


def _point(metric: names.Metric, labels: metrics.LabelValues, point: Point) -> Any:
    attributes, amount = metrics.attributes_of(metric, labels), point.amount
    if not metric.buckets:
        return export.NumberDataPoint(attributes, point.start_ns, point.end_ns, amount)
    exemplars = [
        Exemplar({}, value, at_ns, span.span_id, span.trace_id)
        for value, at_ns, span in amount.exemplars.values()
        if point.has_exemplars
    ]
    counts = [amount.buckets.get(index, 0) for index in range(len(metric.buckets) + 1)]
    least, most = (amount.min, amount.max) if amount.count else (0, 0)
    return export.HistogramDataPoint(
        *(attributes, point.start_ns, point.end_ns, amount.count, amount.sum),
        *(counts, metric.buckets, least, most, exemplars),
    )


def _paired_scope(scope: Any, pairs: Pairs) -> Any:
    """Pair the totals of the SDK's instruments. Gauges and up-down counters stay as they are."""
    found = []
    for metric in scope.metrics:
        data = metric.data
        if isinstance(data, export.Gauge) or not getattr(data, "is_monotonic", True):
            found.append(metric)
            continue
        points: list[Any] = []
        for total in data.data_points:
            key = metric.name, (scope.scope, metric.unit, repr(total.attributes))
            size = total.value if isinstance(data, export.Sum) else total.count
            points += map(_their_point, pairs.points(key, size, total, _zero(total)))
        if points:
            found.append(replace(metric, data=replace(data, data_points=points)))
    return replace(scope, metrics=found)


def _their_point(point: Point) -> Any:
    times = {"start_time_unix_nano": point.start_ns, "time_unix_nano": point.end_ns}
    exemplars = point.amount.exemplars if point.has_exemplars else []
    return replace(point.amount, **times, exemplars=exemplars)


def _zero(point: Any) -> Any:
    if isinstance(point, export.NumberDataPoint):
        return replace(point, value=0)
    empty = replace(point, count=0, sum=0, min=0, max=0)
    if isinstance(point, export.HistogramDataPoint):
        return replace(empty, bucket_counts=[0] * len(point.bucket_counts))
    none = export.Buckets(0, [])
    return replace(empty, zero_count=0, positive=none, negative=none)


def _points(data: Any) -> Iterator[tuple[Any, Any]]:
    for by_resource in data.resource_metrics if data else ():
        for by_scope in by_resource.scope_metrics:
            for metric in by_scope.metrics:
                yield from ((metric, point) for point in metric.data.data_points)
