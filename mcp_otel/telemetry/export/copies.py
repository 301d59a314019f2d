"""Give a sink a copy of all telemetry, whether it is exported by us, by the application or not.

A sink gets measurements only when `metrics.hand_over` runs, so it should call that before it
writes them out.
"""

from typing import Any

from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import TelemetrySink
from mcp_otel.telemetry.export import global_providers
from mcp_otel.telemetry.export.sdk_loader import SdkLoader
from mcp_otel.telemetry.export.setup import Export


def add(sink: TelemetrySink) -> None:
    """Start to copy to a sink. Call this before the first request."""
    if not runtime.sinks.telemetry_sinks:
        resource()  # Its detectors cannot start their threads once the process is exiting.
        runtime.sinks.on_tracer_provider.append(_copy_spans_of)
        global_providers.offer_traces()
    runtime.sinks.telemetry_sinks.append(sink)


def resource() -> Any:
    """Return the resource that describes this process."""
    return runtime.state(SdkLoader).load("resource").resource()


def _copy_spans_of(provider: Any) -> None:
    if not runtime.state(Export).is_own(provider) and hasattr(provider, "add_span_processor"):
        traces = runtime.state(SdkLoader).load("traces")
        provider.add_span_processor(traces.RedactingProcessor(None))
