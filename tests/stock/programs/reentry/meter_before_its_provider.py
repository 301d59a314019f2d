"""Instruments are made at import, and the application sets its provider later."""

from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from suite import instrument, note

STOCK = {"notes": ["rows pages"]}

instrument()
rows = metrics.get_meter("first").create_counter("rows")
pages = metrics.get_meter("second").create_histogram("pages")

reader = InMemoryMetricReader()
metrics.set_meter_provider(MeterProvider([reader]))
rows.add(1)
pages.record(1)
scopes = reader.get_metrics_data().resource_metrics[0].scope_metrics
note(*(metric.name for scope in scopes for metric in scope.metrics))
