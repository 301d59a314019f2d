"""Give a copier all telemetry: with no endpoint, beside one, and with the application's providers.

A copier gets measurements whenever `metrics.hand_over` runs, so it should call that itself before
it writes them out.
"""

from typing import Any

from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import TelemetrySink
from mcp_otel.telemetry import api_records
from mcp_otel.telemetry.export import global_providers
from mcp_otel.telemetry.export.setup import Export


def add(copier: TelemetrySink) -> None:
    """Start to copy. Call it before the first request."""
    if not runtime.sinks.telemetry_sinks:
        resource()  # It starts threads, which is no longer allowed once the process is exiting.
        runtime.sinks.on_tracer_provider.append(_copy_spans_of)
        global_providers.offer_traces()
        api_records.install()
    runtime.sinks.telemetry_sinks.append(copier)


def resource() -> Any:
    """Return the resource that describes this process."""
    return runtime.state(Export).load("resource").resource()


def _copy_spans_of(provider: Any) -> None:
    export = runtime.state(Export)
    if not export.is_own(provider) and hasattr(provider, "add_span_processor"):
        provider.add_span_processor(export.load("traces").Redacting(None))
